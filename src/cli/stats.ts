import { comparisonOf, versionsNamed } from "../analysis/comparison.js";
import { type Run, segmentFactsOf } from "../analysis/run.js";
import { RunJoiner } from "../analysis/run-joiner.js";
import { type RunTable, TABLE_RUNS, TableBuilder } from "../analysis/run-table.js";
import { allOf, newestStart, select, selectById } from "../analysis/selection.js";
import { statsOf } from "../analysis/stats.js";
import { type Comparison, GROUPINGS, type Stats } from "../analysis/stats-types.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { stateDirOf } from "../config/state-dir.js";
import { oneOf } from "../config/values.js";
import { UsageError } from "../errors.js";
import { Conversion } from "../ingest/conversion.js";
import { refusalMessage } from "../ingest/messages.js";
import { StateClient } from "../query/state-client.js";
import { storedTables } from "../query/stored-tables.js";
import { counted, instantOf, printable } from "../text.js";
import { screenOf } from "./inspect/screen.js";
import { filterOf } from "./run-filter.js";
import { comparisonText } from "./stats/comparison-text.js";
import { statsText } from "./stats/stats-text.js";
import { progressLine, remarksOf } from "./tally-report.js";
import { print, tell, withProgress } from "./terminal.js";

/** `newest` is when the last run began, whether or not it matches. */
type Answer = (tables: RunTable[]) => { found: Stats | Comparison; newest: number | undefined };

/** The flags are checked before anything is read. */
function questionOf(layers: Layers): Answer {
  const [filter, id] = [filterOf(layers), layers.flag("run")?.text];
  const by = oneOf(GROUPINGS)(layers.flag("by")?.text ?? "entry", "--by");
  const compared = layers.flag("compare")?.text.split(",") as [string, string] | undefined;
  if (compared && (compared.length !== 2 || !compared.every(Boolean)))
    throw new UsageError("--compare takes two versions. `touba-otel stats --by version` lists them");
  return (tables) => {
    const all = allOf(tables);
    const found = select(id === undefined ? all : selectById(all, id), filter);
    const newest = newestStart(all);
    if (!compared) return { found: statsOf(found, by, Infinity), newest };
    const versions = versionsNamed(found, compared);
    if (typeof versions === "string") throw new UsageError(`--compare: ${printable(versions)}`);
    return { found: comparisonOf(found, versions, by, Infinity), newest };
  };
}

/** Segments from before `--since` are read too: without them, a resume would count as a run that began later. */
async function tablesIn(layers: Layers, inputs: string[]): Promise<{ tables: RunTable[]; refused: number }> {
  const settings = { ...(await readSettings(layers)), since: undefined, logs: false };
  const conversion = new Conversion(settings, { takesOpenRuns: true, journal: layers.flag("journal")?.text });
  const silentSince = Date.now() - settings.abandonAfterMillis;
  const [joiner, tables] = [new RunJoiner(), [] as RunTable[]];
  let builder = new TableBuilder();
  const add = (run: Run | undefined): void => {
    if (!run || builder.add(run) < TABLE_RUNS) return;
    tables.push(builder.finish());
    builder = new TableBuilder();
  };
  await withProgress(
    () => progressLine(conversion),
    () =>
      conversion.read(inputs, (converted) => {
        if (converted.kind === "refused") return tell(printable(refusalMessage(converted.source, converted.refusal)));
        const { traceId, run: segment, source } = converted;
        add(joiner.add(segmentFactsOf(traceId, segment, silentSince), segment, source));
      }),
  );
  joiner.end().forEach(add);
  for (const line of remarksOf(conversion.tally)) tell(printable(line));
  return { tables: [...tables, builder.finish()], refused: conversion.tally.refused };
}

const fromStore = (layers: Layers, answer: Answer): Promise<ReturnType<Answer>> =>
  StateClient.with(
    stateDirOf(layers),
    ({ store: { db }, isDaemonRunning }) =>
      db.snapshot(() => answer(storedTables(db, { now: Date.now(), isSessionLive: isDaemonRunning }))),
    false,
  );

export async function run(layers: Layers, inputs: string[]): Promise<number> {
  const answer = questionOf(layers);
  if (inputs.length && layers.flag("state-dir")) throw new UsageError("stats: give inputs or --state-dir, not both");
  const { tables, refused = 0 } = inputs.length ? await tablesIn(layers, inputs) : {};
  const { found, newest } = tables ? answer(tables) : await fromStore(layers, answer);
  if (layers.flags.json) print(JSON.stringify(found, null, 2));
  else if ("versions" in found) print(comparisonText(found, screenOf(layers)).join("\n"));
  else if (found.total.count) print(statsText(found, screenOf(layers)).join("\n"));
  else if (newest !== undefined) tell(`no run matches; the newest began at ${instantOf(newest)}`);
  else tell(tables ? "the input holds no run" : "no run is retained");
  if (refused) tell(`${counted(refused, "refused run")} could not be counted`);
  return Number(refused > 0);
}
