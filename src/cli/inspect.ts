import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { parseCount } from "../config/values.js";
import { writeToStandardOutput } from "../delivery/file-client.js";
import { Inspection } from "./inspect/inspection.js";
import { Screen } from "./inspect/screen.js";
import { Conversion } from "../ingest/conversion.js";
import { refusalMessage } from "../ingest/messages.js";
import { printable } from "../text.js";
import { remarksOf, requireInputs } from "./tally-report.js";
import { tell } from "./terminal.js";

const DEFAULT_MAX_SPANS = 200;
/** Wide enough for every column of the list. */
const PIPE_WIDTH = 160;

function screenOf(layers: Layers): Screen {
  const { isTTY, columns } = process.stdout;
  const width = (isTTY && columns) || Math.floor(Number(layers.variable("COLUMNS")?.text));
  return new Screen(
    width > 0 ? width : PIPE_WIDTH,
    isTTY && !layers.variable("NO_COLOR") && process.stdout.hasColors(),
  );
}

async function show(lines: string[]): Promise<void> {
  if (lines.length) await writeToStandardOutput(Buffer.from(`${lines.join("\n")}\n`));
}

export async function run(layers: Layers, inputs: string[]): Promise<number> {
  requireInputs("inspect", inputs);
  const maxSpans = layers.flag("max-spans");
  const options = {
    run: layers.flag("run")?.text,
    failed: layers.flags.failed === true,
    cost: layers.flags.cost === true,
    maxSpans: maxSpans ? parseCount(maxSpans.text, maxSpans.where) : DEFAULT_MAX_SPANS,
  };
  const inspection = new Inspection(options, screenOf(layers));
  const journal = layers.flag("journal")?.text;
  const conversion = new Conversion(await readSettings(layers), { takesOpenRuns: true, journal });
  await conversion.read(inputs, async (converted) => {
    if (converted.kind === "refused") tell(printable(refusalMessage(converted.source, converted.refusal)));
    else await show(inspection.add(converted));
  });
  await show(inspection.end());
  const { tally } = conversion;
  for (const line of remarksOf(tally)) tell(printable(line));
  if (tally.runs && !inspection.shown) tell("no run matches");
  return Number(tally.refused > 0 || (options.run !== undefined && !inspection.shown));
}
