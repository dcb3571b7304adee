// Cuts text into jobs: several small files, or several of the values in a large text.
import type { UnreadValue } from "../formats/trace-values.js";
import type { ReadOptions } from "../model/items.js";
import { type DoneWork, JOB_LIMITS, type JobWork, MAX_ITEM_BYTES, type Output } from "../model/source.js";
import { type FileTask, splitFile, splitGzipFile } from "./file-reading.js";
import type { Job } from "./jobs.js";

type Work = JobWork<Job> | DoneWork;

const MAX_TURN_MILLIS = 10;

/**
 * Takes the steps on this thread, a turn at a time, and hands on the values that they leave unread. `size` is that of
 * their text, and `progress` tells how much has been read of it since it was last asked.
 */
export function* stepJobs(
  source: string,
  steps: Iterable<Output["item"] | UnreadValue>,
  size: number = 0,
  progress: () => number = () => 0,
): Generator<Work> {
  let outputs: Output[] = [];
  let values: UnreadValue[] = [];
  let bytes = 0;
  let turnBegan = performance.now();
  function* flush(): Generator<Work> {
    const read = progress();
    if (!values.length) yield { outputs, bytes: read };
    else yield { job: { kind: "values", source, values }, bytes, left: size - values[0]!.start, place: "any" };
    [outputs, values, bytes, turnBegan] = [[], [], 0, performance.now()];
  }
  for (const step of steps) {
    if (step.kind === "unread") {
      if (outputs.length) yield* flush();
      values.push(step);
      bytes += step.text.length;
    } else if (step.kind !== "spans" || step.block.length) {
      if (values.length) yield* flush();
      outputs.push({ source, item: step });
    }
    if (bytes >= JOB_LIMITS.bytes || performance.now() - turnBegan >= MAX_TURN_MILLIS) yield* flush();
  }
  yield* flush();
}

function largeFileJobs(file: FileTask, options: ReadOptions): Generator<Work> {
  let read = 0;
  const steps = splitFile(file, options, (bytes) => (read += bytes));
  return stepJobs(file.path, steps, file.size, () => {
    // It is read twice: for its outline, then for what is in it.
    const progress = read / 2;
    read = 0;
    return progress;
  });
}

async function* gzipFileJobs(file: FileTask, options: ReadOptions): AsyncGenerator<Work> {
  const { steps, text } = await splitGzipFile(file, options);
  try {
    yield* stepJobs(file.path, steps, text?.size);
  } finally {
    text?.close();
  }
}

const isSmall = ({ size, isGzip }: FileTask): boolean => size <= MAX_ITEM_BYTES && !isGzip;

/** `bytesAfter` is a guess at the files that are still to come. */
export async function* fileJobs(files: FileTask[], options: ReadOptions, bytesAfter: number = 0): AsyncGenerator<Work> {
  let left = files.reduce((sum, file) => sum + (isSmall(file) ? file.size : 0), bytesAfter);
  for (let index = 0; index < files.length;) {
    const first = files[index++]!;
    if (!isSmall(first)) {
      yield* first.isGzip ? gzipFileJobs(first, options) : largeFileJobs(first, options);
      continue;
    }
    const some = [first];
    let bytes = first.size;
    for (let next; some.length < JOB_LIMITS.items && (next = files[index]); index++) {
      if (!isSmall(next) || bytes + next.size > JOB_LIMITS.bytes) break;
      bytes += next.size;
      some.push(next);
    }
    yield { job: { kind: "files", files: some }, bytes, left, place: "any" };
    left -= bytes;
  }
}
