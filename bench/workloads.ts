import { appendFileSync, closeSync, fsyncSync, mkdirSync, mkdtempSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeJournal } from "../test/support/journal.js";
import { type GenerateOptions, generateRuns, type Segment } from "../test/support/standin/index.js";
import { SCRATCH, SEED } from "./measure.js";

export interface Workload {
  folder: string;
  journal: string;
  /** A folder with a file for each segment. */
  files: string;
  firstFile: string;
  segments: number;
  events: number;
}

function writeDocument(path: string, { header, events }: Segment) {
  writeFileSync(path, `${JSON.stringify(header).slice(0, -1)},"events":[`);
  for (let from = 0; from < events.length; from += 5000) {
    appendFileSync(path, (from ? "," : "") + JSON.stringify(events.slice(from, from + 5000)).slice(1, -1));
  }
  appendFileSync(path, "]}\n");
}

/** Seeded runs, until there are `minEvents` or `maxSegments`, as a journal and, unless told not to, as files. */
export function makeWorkload(
  minEvents: number,
  options: GenerateOptions,
  { withFiles = true, maxSegments = Infinity } = {},
): Workload {
  const folder = mkdtempSync(join(SCRATCH, "workload-"));
  const files = join(folder, "files");
  const workload = {
    folder,
    journal: join(folder, "journal", "traces.sqlite"),
    files,
    firstFile: join(files, "0.trace.json"),
    segments: 0,
    events: 0,
  };
  mkdirSync(files);
  function* segments() {
    for (const segment of generateRuns(SEED, Infinity, options)) {
      if (withFiles) writeDocument(join(files, `${workload.segments}.trace.json`), segment);
      yield segment;
      workload.events += segment.events.length;
      if (++workload.segments >= maxSegments || workload.events >= minEvents) return;
    }
  }
  // Otherwise the first contender that syncs anything would pay for writing the journal out.
  const descriptor = openSync(writeJournal(workload.journal, segments()), "r");
  fsyncSync(descriptor);
  closeSync(descriptor);
  return workload;
}
