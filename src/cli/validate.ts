import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { Conversion } from "../ingest/conversion.js";
import { refusalMessage } from "../ingest/messages.js";
import { isValid, type Refused, refusedOf, reportOf } from "../ingest/report.js";
import { printable } from "../text.js";
import { RunCount } from "./run-count.js";
import { progressLine, remarksOf, requireInputs } from "./tally-report.js";
import { print, withProgress } from "./terminal.js";

export async function run(layers: Layers, inputs: string[]): Promise<number> {
  requireInputs("validate", inputs);
  const options = { takesOpenRuns: true, journal: layers.flag("journal")?.text };
  const conversion = new Conversion(await readSettings(layers), options);
  const { tally } = conversion;
  const runs = new RunCount();
  const refusals: Refused[] = [];
  await withProgress(
    () => progressLine(conversion),
    async () => {
      await conversion.read(inputs, (converted) => {
        if (converted.kind !== "refused") return runs.add(converted);
        if (layers.flags.json) refusals.push(refusedOf(converted.source, converted.refusal));
        else print(printable(refusalMessage(converted.source, converted.refusal)));
      });
    },
  );
  if (layers.flags.json) print(JSON.stringify(reportOf(tally, refusals), null, 2));
  else
    for (const line of [...remarksOf(tally), `${runs.text()} valid, ${tally.refused} refused`]) print(printable(line));
  return Number(!isValid(tally));
}
