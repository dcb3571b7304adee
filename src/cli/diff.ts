import { existsSync } from "node:fs";
import { differencesOf } from "../analysis/diff/differences.js";
import { segmentSteps, type Step } from "../analysis/diff/steps.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { UsageError } from "../errors.js";
import type { ReadSettings } from "../ingest/settings.js";
import { recordMappings } from "../mapping/record-mappings.js";
import { counted, printable } from "../text.js";
import { type Compared, diffJson, diffText } from "./diff/report.js";
import { InputRuns } from "./input-runs.js";
import { screenOf } from "./inspect/screen.js";
import { NamedRuns } from "./named-runs.js";
import { print, tell } from "./terminal.js";

type Side = Compared & { segments: Step[] };

/**
 * The run that each id names in one input. With `isOptional`, an input of one run needs no id, and gives that run.
 * A gate must not pass on a part of a run, so a refusal that could be of the chosen one is an error.
 */
async function sidesIn(
  input: string,
  ids: (string | undefined)[],
  isOptional: boolean,
  settings: ReadSettings,
  journal: string | undefined,
): Promise<Side[]> {
  const reader = new InputRuns(settings, journal);
  const [every, ...named] = [undefined, ...ids].map((id) => new NamedRuns(id, reader)) as [NamedRuns, ...NamedRuns[]];
  try {
    const wanted = { ids: ids.filter((id) => id !== undefined) };
    await reader.read([input], wanted, (each) => [every, ...named].forEach((runs) => runs.add(each)));
    const { refusedIds, hasOthers } = reader;
    for (const line of reader.remarks) tell(printable(line));
    return ids.map((id, nth) => {
      const isNamed = id !== undefined && (named[nth]!.count > 0 || !isOptional || hasOthers || every.count !== 1);
      const several = `diff: ${input} holds ${counted(every.count, "run")}. Choose one with --run`;
      const chosen = isNamed ? named[nth]!.one() : every.one(several);
      const { traceId, runId } = chosen?.segments[0] ?? {};
      if (refusedIds.size && (!isNamed || refusedIds.has(runId) || refusedIds.has(undefined)))
        throw new UsageError(`diff: nothing was compared, because ${input} was refused, or a part of it`);
      if (!chosen) throw new UsageError(`diff: ${input} holds no run${isNamed ? ` that ${id} names` : ""}`);
      const segments = chosen.segments.map((each) => segmentSteps(each.blocks(), settings.mappings[each.format]!));
      return { input, trace_id: traceId!, run_id: runId ?? null, isNamed, segments };
    });
  } finally {
    reader.close();
  }
}

export async function run(layers: Layers, inputs: string[]): Promise<number> {
  const ids = (layers.flags.run as string[] | undefined) ?? [];
  if (ids.length > 2 || !(inputs.length === 2 || (inputs.length === 1 && ids.length === 2)))
    throw new UsageError("diff needs two inputs, or one and --run twice. See `touba-otel diff --help`");
  const [first, second = first] = inputs as [string, string?];
  if (first === "-" && second === "-" && ids.length < 2) throw new UsageError("diff: only one input can be -");
  const id = inputs.find((input) => /^(?:run-[\w-]+|[\da-f]{4,32})$/.test(input) && !existsSync(input));
  if (id) throw new UsageError(`diff: there is no file ${id}. To name runs, write: diff INPUT --run ID --run ID`);
  const given = await readSettings(layers);
  // Grants are governance events too, which only these mappings keep at level `summary`.
  const settings = { ...given, mappings: recordMappings(given.mappings) };
  const read = (input: string, ...own: (string | undefined)[]): Promise<Side[]> =>
    sidesIn(input, own, ids.length < 2, settings, layers.flag("journal")?.text);
  const [a, b] = (
    first === second && ids.length === 2
      ? await read(first, ...ids)
      : [...(await read(first, ids[0])), ...(await read(second, ids.at(-1)))]
  ) as [Side, Side];
  if (ids.length && !a.isNamed && !b.isNamed) throw new UsageError(`--run: ${ids[0]} names no run in either input`);
  const differences = [...differencesOf(a.segments, b.segments)];
  // `print` outlasts a reader that has gone, as `head` does, so the exit code still tells.
  print(layers.flags.json ? diffJson(a, b, differences) : diffText(a, b, differences, screenOf(layers)));
  return Number(differences.length > 0);
}
