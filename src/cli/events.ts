import { fieldKeysOf, governanceEventsOf } from "../analysis/record.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { oneOf, parseSince } from "../config/values.js";
import { UsageError } from "../errors.js";
import { Conversion } from "../ingest/conversion.js";
import { refusalMessage } from "../ingest/messages.js";
import { governanceKinds, recordMappings } from "../mapping/record-mappings.js";
import type { SegmentSummary } from "../model/items.js";
import type { Mappings } from "../model/mappings.js";
import { counted, printable } from "../text.js";
import { ROW_FORMATS } from "./events/formats.js";
import { nearest } from "./events/nearest.js";
import { buffersOf, InputRuns } from "./input-runs.js";
import { NamedRuns } from "./named-runs.js";
import { remarksOf, requireInputs } from "./tally-report.js";
import { printLines, tell } from "./terminal.js";

/** A mistyped kind is an error, since an empty record would say that nothing of the sort took place. */
function kindsOf(layers: Layers, mappings: Mappings): Set<string> {
  const known = Object.values(mappings).flatMap(governanceKinds);
  const wanted = (layers.flags.kind as string[] | undefined)?.flatMap((list) => list.split(",")) ?? known;
  const unknown = wanted.find((kind) => !known.includes(kind));
  if (unknown === undefined) return new Set(wanted);
  const near = nearest(unknown, new Set(known));
  const hint = near.length ? `The nearest are ${near.join(", ")}` : "Without --kind, each row names its kind";
  throw new UsageError(`--kind: "${unknown}" is no kind of governance event. ${hint}`);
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

  let rows = 0;
  const show = async (summary: SegmentSummary, name: string, blocks: Iterable<Buffer>): Promise<void> => {
    const record = governanceEventsOf(summary, blocks, mappings[name]!);
    const events = record.events.filter(({ kind, millis }) => kinds.has(kind) && millis >= since && millis < until);
    rows += events.length;
    await printLines(events.map((event) => format.line(event, record)));
  };
  const [reading, journal] = [{ ...settings, mappings }, layers.flag("journal")?.text];
  const reader = new InputRuns(reading, journal);
  const conversion =
    wanted === undefined ? new Conversion(reading, { takesOpenRuns: true, journal }) : reader.conversion;
  const named = new NamedRuns(wanted, reader);
  try {
    // Whether an id is ambiguous shows only at the end. Without one, each segment is shown as it comes.
    if (wanted !== undefined) await reader.read(inputs, { ids: [wanted] }, (each) => named.add(each));
    const segments = named.all().flatMap((each) => each.segments);
    await printLines(format.header);
    for (const segment of segments) await show(segment.summary, segment.format, segment.blocks());
    if (wanted === undefined)
      await conversion.read(inputs, (converted) =>
        converted.kind === "refused"
          ? tell(printable(refusalMessage(converted.source, converted.refusal)))
          : show(converted.run.summary, converted.run.format, buffersOf(converted.blocks)),
      );
  } finally {
    reader.close();
  }

  const { tally } = conversion;
  const isRunMissing = wanted !== undefined && !named.count;
  for (const line of wanted === undefined ? remarksOf(tally) : reader.remarks) tell(printable(line));
  const refused = tally.refused ? `; ${tally.refused} refused, whose events are missing` : "";
  tell(`${isRunMissing ? "no run matches" : counted(rows, "event")}${refused}`);
  return Number(tally.refused > 0 || isRunMissing);
}
