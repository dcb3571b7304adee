// Finds the runs of a journal that `--run` or `--since` cannot choose, so that they need not be read. A run id is left out
// with all its segments or not at all, and where there is any doubt it is read.
import { FIT, fitOf } from "../analysis/run-ids.js";
import { discover } from "../formats/discovery.js";
import { JournalTrouble, listSegments } from "../formats/touba/journal/index.js";
import { isPath } from "../ingest/conversion.js";
import type { FileEntry } from "../sources/file-entry.js";

/** Other files are read twice, so they must be few, and small beside the journals. */
const MAX_FILES = 100;
const MAX_FILE_SHARE = 0.1;

export interface Wanted {
  /** Each names a run, as `--run` does. */
  ids?: string[];
  sinceMillis?: number | undefined;
}

const bytesOf = (files: FileEntry[]): number => files.reduce((sum, { size }) => sum + size, 0);

/** Undefined unless the inputs are mostly journals. */
function pathsIn(inputs: string[]): { journals: string[]; files: string[] } | undefined {
  const [journals, files]: [FileEntry[], FileEntry[]] = [[], []];
  for (const found of discover(inputs)) {
    if (found.kind === "journal") journals.push(found.file);
    else if (found.kind === "file") files.push(found.file);
    else if (found.kind !== "folder") return undefined;
    if (files.length > MAX_FILES) return undefined;
  }
  if (bytesOf(files) >= MAX_FILE_SHARE * bytesOf(journals)) return undefined;
  return { journals: journals.map(({ path }) => path), files: files.map(({ path }) => path) };
}

async function unwantedIn(journals: string[], { ids = [], sinceMillis = -Infinity }: Wanted): Promise<Set<string>> {
  const hasTraceIds = ids.some((id) => /^[\da-f]+$/i.test(id));
  const isNamed = (each: string): boolean => ids.some((id) => fitOf(id, each) !== FIT.none);
  const [all, wanted, families] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const path of journals)
    for await (const { runId, end, traceIds } of listSegments(path, hasTraceIds)) {
      all.add(runId);
      // With ids, the time does not count: an old run must still make an id ambiguous.
      if (ids.length ? isNamed(runId) || traceIds?.some(isNamed) : !(end < sinceMillis)) wanted.add(runId);
      // Segments that begin alike get their trace ids only when they are read.
      if (hasTraceIds && (!traceIds || families.has(traceIds[0]!))) wanted.add(runId);
      if (traceIds) families.add(traceIds[0]!);
    }
  // `diff` takes an input's only run, whatever the id.
  return new Set(all.size > 1 ? [...all].filter((runId) => !wanted.has(runId)) : []);
}

/** `runIdsIn` reads files. A run in one of them may go on in a journal, so it is never left out. */
export async function unwantedRunIds(
  inputs: string[],
  wanted: Wanted,
  runIdsIn: (files: string[]) => Promise<(string | undefined)[]>,
): Promise<Set<string>> {
  const paths = (wanted.ids?.length || wanted.sinceMillis !== undefined) && inputs.every(isPath) && pathsIn(inputs);
  if (!paths) return new Set();
  try {
    const unwanted = await unwantedIn(paths.journals, wanted);
    for (const runId of paths.files.length && unwanted.size ? await runIdsIn(paths.files) : []) {
      if (runId === undefined) return new Set();
      unwanted.delete(runId);
    }
    return unwanted;
  } catch (error) {
    // Reading the journal reports it.
    if (error instanceof JournalTrouble) return new Set();
    throw error;
  }
}
