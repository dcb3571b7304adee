import { logsDestinations } from "../config/destinations.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { spansSwitchedOffBy } from "../config/switches.js";
import { checkOutputFile } from "../config/written-paths.js";
import type { Delivered } from "../delivery/dispatch.js";
import { leftOutTexts } from "../delivery/processing/description.js";
import { UsageError } from "../errors.js";
import { Conversion } from "../ingest/conversion.js";
import { refusalMessage } from "../ingest/messages.js";
import type { SpanReference } from "../model/items.js";
import { holdsLogRecords } from "../otlp/log-records.js";
import { counted, formatBytes, formatDuration, printable } from "../text.js";
import { openLogsOutput, openOutputs } from "./outputs.js";
import { RunCount } from "./run-count.js";
import { progressLine, remarksOf, requireInputs } from "./tally-report.js";
import { print, tell, withProgress } from "./terminal.js";

async function parentOf(layers: Layers): Promise<SpanReference | undefined> {
  const parent = layers.flag("parent");
  if (!parent) return undefined;
  const { parseTraceparent } = await import("../config/trace-context.js");
  return parseTraceparent(parent.text, parent.where, layers.flag("tracestate")?.text);
}

function resultText({ label, bytes, undelivered, gaveUp, leftOut }: Delivered, noun: string): string {
  const why = gaveUp ? ": gave up after a minute without progress" : "";
  const notes = [
    leftOut && leftOutTexts(leftOut).join(", "),
    undelivered && `${counted(undelivered, noun)} not delivered${why}`,
  ];
  return [formatBytes(bytes), label, ...notes.filter(Boolean).map((note) => `(${note})`)].join(" ");
}

export async function run(layers: Layers, inputs: string[]): Promise<number> {
  requireInputs("convert", inputs);
  layers.logSink = ({ message }) => tell(message);
  const forLogs = logsDestinations(layers, Boolean(layers.flags.send ?? layers.flag("endpoint")));
  const settings = { ...(await readSettings(layers)), logs: forLogs.length > 0 };
  const out = layers.flag("out")?.text;
  if (out !== undefined) checkOutputFile(out, "--out", inputs);
  const options = {
    caller: { parent: await parentOf(layers) },
    excluded: out === undefined ? [] : [out],
    journal: layers.flag("journal")?.text,
  };
  if (layers.flags.explain && !layers.flags["dry-run"]) throw new UsageError("--explain needs --dry-run");
  const explanation = layers.flags.explain
    ? new (await import("./explain/explanation.js")).Explanation(settings)
    : undefined;
  // An explanation sees only the events that this thread projects.
  const conversion = new Conversion(explanation ? { ...settings, threads: 1 } : settings, options);
  const { tally } = conversion;
  const runs = new RunCount();
  let logRecords = 0;
  const onDryLine = (line: Buffer): void => explanation?.sent.addLine(line);
  const spanOutputs = await openOutputs(layers, settings, onDryLine);
  const logOutputs = settings.logs ? [await openLogsOutput(layers, settings, forLogs, onDryLine)] : [];
  const outputs = [...spanOutputs, ...logOutputs];
  try {
    const results = await withProgress(
      () => progressLine(conversion),
      async () => {
        await conversion.read(inputs, async (converted) => {
          if (converted.kind === "refused") return tell(printable(refusalMessage(converted.source, converted.refusal)));
          runs.add(converted);
          for (const block of converted.blocks) {
            const isLogs = holdsLogRecords(block.block);
            if (isLogs) logRecords += block.count;
            for (const output of isLogs ? logOutputs : spanOutputs) await output.add(block);
          }
        });
        // When nothing could be converted, an earlier result is worth more than an empty file.
        return (await Promise.all(outputs.map((output) => output.finish(tally.runs > 0 || !tally.refused)))).flat();
      },
    );
    if (explanation) print(explanation.text(tally));
    for (const line of remarksOf(tally)) tell(printable(line));
    const written = results.map((result) => resultText(result, settings.logs ? "item" : "span"));
    const off = layers.flags.send && !layers.flag("endpoint") && spansSwitchedOffBy(layers);
    if (off) written.push(`nothing sent because of ${off}`);
    const refused = tally.refused ? `; ${tally.refused} refused` : "";
    const made = [counted(tally.spans, "span"), ...(settings.logs ? [counted(logRecords, "log record")] : [])];
    tell(`${[runs.text(), ...made, ...written].join(", ")}, in ${formatDuration(performance.now())}${refused}`);
    return Number(tally.refused > 0 || results.some(({ undelivered }) => undelivered));
  } finally {
    await Promise.all(outputs.map((output) => output.close()));
  }
}
