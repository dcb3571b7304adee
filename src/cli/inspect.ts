import { matches } from "../analysis/run-filter.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { parseCount } from "../config/values.js";
import { isDatabase } from "../formats/touba/journal/index.js";
import { printable } from "../text.js";
import { type InputRun, InputRuns } from "./input-runs.js";
import { Inspection, type View } from "./inspect/inspection.js";
import { screenOf } from "./inspect/screen.js";
import { NamedRuns } from "./named-runs.js";
import { filterOf } from "./run-filter.js";
import { requireInputs } from "./tally-report.js";
import { printLines, tell } from "./terminal.js";

const DEFAULT_MAX_SPANS = 200;

const isInJournal = ({ segments: [first] }: InputRun): boolean => first!.hasJournalRow && isDatabase(first!.source);

export async function run(layers: Layers, inputs: string[]): Promise<number> {
  requireInputs("inspect", inputs);
  const [id, maxSpans, filter] = [layers.flag("run")?.text, layers.flag("max-spans"), filterOf(layers)];
  const settings = { ...(await readSettings(layers)), messages: layers.flags["show-messages"] === true };
  // `since` goes by a run's end, as for every command that reads, so that an old run which has just failed is found.
  const isChosen = (each: InputRun): boolean =>
    each.end >= (settings.since?.millis ?? -Infinity) &&
    matches(each, { ...filter, since: undefined }) &&
    !(layers.flags.failed && each.error === undefined);
  const options = {
    cost: layers.flags.cost === true,
    maxSpans: maxSpans ? parseCount(maxSpans.text, maxSpans.where) : DEFAULT_MAX_SPANS,
  };
  const inspection = new Inspection(options, screenOf(layers));
  const reader = new InputRuns(settings, layers.flag("journal")?.text);
  const named = new NamedRuns(id, reader);
  let view: View = layers.flags.json ? "json" : "story";
  // A run in a file is told in full if it is the only one, which is not known until a second comes.
  let lone: InputRun | undefined;
  try {
    await reader.read(inputs, { ids: id === undefined ? [] : [id], sinceMillis: settings.since?.millis }, (each) => {
      if (id !== undefined) return named.add(each);
      if (!isChosen(each)) return;
      if (view === "story") {
        if (!lone && !isInJournal(each)) return void (lone = reader.keep(each));
        view = "list";
        if (lone) inspection.add(lone, view);
      }
      inspection.add(each, view);
    });
    for (const each of lone && view === "story" ? [lone] : named.all().filter(isChosen)) inspection.add(each, view);
  } finally {
    reader.close();
  }
  await printLines(inspection.end(view));
  const { tally } = reader.conversion;
  for (const line of reader.remarks) tell(printable(line));
  if ((tally.runs || reader.hasOthers) && !inspection.count) tell("no run matches");
  return Number(tally.refused > 0 || (id !== undefined && !inspection.count));
}
