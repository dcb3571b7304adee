import { fieldKeysOf, governanceEventsOf } from "../analysis/record.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { oneOf, parseSince } from "../config/values.js";
import { writeToStandardOutput } from "../delivery/file-client.js";
import { UsageError } from "../errors.js";
import { Conversion } from "../ingest/conversion.js";
import { refusalMessage } from "../ingest/messages.js";
import { governanceKinds, recordMappings } from "../mapping/record-mappings.js";
import type { Mappings } from "../model/mappings.js";
import { counted, printable } from "../text.js";
import { ROW_FORMATS } from "./events/formats.js";
import { SHORT_ID_LENGTH } from "./inspect/views.js";
import { remarksOf, requireInputs } from "./tally-report.js";
import { tell } from "./terminal.js";

const ROWS_PER_WRITE = 1000;

/** A mistyped kind is an error, since an empty record would say that nothing of the sort took place. */
function kindsOf(layers: Layers, mappings: Mappings): Set<string> {
  const known = Object.values(mappings).flatMap(governanceKinds);
  const wanted = (layers.flags.kind as string[] | undefined)?.flatMap((list) => list.split(",")) ?? known;
  const unknown = wanted.find((kind) => !known.includes(kind));
  if (unknown !== undefined)
    throw new UsageError(`--kind: "${unknown}" is no kind of governance event. The kinds are ${known.join(", ")}`);
  return new Set(wanted);
}

async function show(lines: string[]): Promise<void> {
  if (lines.length) await writeToStandardOutput(Buffer.from(`${lines.join("\n")}\n`));
}

export async function run(layers: Layers, inputs: string[]): Promise<number> {
  requireInputs("events", inputs);
  const settings = await readSettings(layers);
  const mappings = recordMappings(settings.mappings);
  const kinds = kindsOf(layers, mappings);
  const formatName = oneOf(["table", "jsonl", "csv"] as const)(layers.flag("format")?.text ?? "table", "--format");
  const format = ROW_FORMATS[formatName](fieldKeysOf(mappings, kinds));
  const [wanted, end] = [layers.flag("run")?.text, layers.flag("until")];
  const since = settings.since?.millis ?? -Infinity;
  const until = end ? parseSince(end.text, end.where).millis : Infinity;
  if (until <= since) throw new UsageError("--until must be later than --since");

  const options = { takesOpenRuns: true, journal: layers.flag("journal")?.text };
  const conversion = new Conversion({ ...settings, mappings }, options);
  let [rows, isRunFound] = [0, false];
  await show(format.header);
  await conversion.read(inputs, async (converted) => {
    if (converted.kind === "refused") return tell(printable(refusalMessage(converted.source, converted.refusal)));
    const { run: segment, traceId, blocks } = converted;
    const isNamed = (id: string): boolean =>
      id === segment.summary.runId || (id.length >= SHORT_ID_LENGTH && traceId.startsWith(id));
    if (wanted !== undefined && !isNamed(wanted)) return;
    isRunFound = true;
    const record = governanceEventsOf(segment.summary, blocks, mappings[segment.format]!);
    const events = record.events.filter(({ kind, millis }) => kinds.has(kind) && millis >= since && millis < until);
    rows += events.length;
    for (let from = 0; from < events.length; from += ROWS_PER_WRITE)
      await show(events.slice(from, from + ROWS_PER_WRITE).map((event) => format.line(event, record)));
  });

  const { tally } = conversion;
  const isRunMissing = wanted !== undefined && !isRunFound;
  for (const line of remarksOf(tally)) tell(printable(line));
  const refused = tally.refused ? `; ${tally.refused} refused, whose events are missing` : "";
  tell(`${isRunMissing ? "no run matches" : counted(rows, "event")}${refused}`);
  return Number(tally.refused > 0 || isRunMissing);
}
