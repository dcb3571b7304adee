// Sources whose text is all there at once, and cannot be read a second time.
import { createReadStream } from "node:fs";
import { tmpdir } from "node:os";
import { causeOf, codeOf, OperatorError } from "../errors.js";
import { gzipText } from "../formats/gzip-text.js";
import { unfinishedRefusal } from "../formats/text-kinds.js";
import { beginsAsDatabase } from "../formats/touba/journal/index.js";
import { cutAnswer, fetchRun, isUrl, shownUrl } from "../formats/touba/project-server.js";
import { splitText } from "../formats/trace-text.js";
import { readParsed, type UnreadValue } from "../formats/trace-values.js";
import { MIB } from "../limits.js";
import type { Origin, ReadOptions, Refusal, Step } from "../model/items.js";
import type { Source, Work } from "../model/source.js";
import { type Bytes, Spool } from "../sources/bytes.js";
import { isGzip, MAX_INFLATED_BYTES } from "../sources/gzip.js";
import { stepJobs } from "./text-jobs.js";

/** The most that a request may hold without compression. */
const MAX_INFLATED_IN_MEMORY = 32 * MIB;

export const inputRefusal = ({ code, message }: { code: string; message: string }): Refusal => ({
  kind: "refused",
  code,
  path: "$",
  message,
});

/** Yields its work at the first poll, and nothing after. */
function oneShot(work: (signal: AbortSignal) => AsyncIterable<Work> | Iterable<Work>): Source {
  let isUsed = false;
  return {
    async *poll(_, signal): AsyncGenerator<Work> {
      if (isUsed) return;
      isUsed = true;
      yield* work(signal);
    },
    close: () => void (isUsed = true),
  };
}

/** The text will not grow, so a value that is cut short in it is refused. */
async function* textWork(
  name: string,
  bytes: Bytes,
  origin: Omit<Origin, "offset">,
  options: ReadOptions,
  maxInflated: number,
  ifCut?: Refusal,
): AsyncGenerator<Work> {
  const inflated = isGzip(bytes.read(0, 2)) ? await gzipText(bytes, true, maxInflated) : undefined;
  if (inflated && !(inflated instanceof Spool)) return yield* stepJobs(name, [inflated]);
  const text = inflated ?? bytes;
  function* steps(): Generator<Step | UnreadValue> {
    if ((yield* splitText(text, origin, options)).cut) yield ifCut ?? unfinishedRefusal(text);
  }
  try {
    yield* stepJobs(name, steps(), text.size);
  } finally {
    inflated?.close();
  }
}

/** Text in memory, such as a request's body. */
export const bytesSource = (name: string, bytes: Bytes, origin: Omit<Origin, "offset">, options: ReadOptions): Source =>
  oneShot(() => textWork(name, bytes, origin, options, MAX_INFLATED_IN_MEMORY));

/** A value that the caller has parsed. */
export const valueSource = (name: string, value: unknown, origin: Origin, options: ReadOptions): Source =>
  oneShot(() => stepJobs(name, readParsed(value, origin, options)));

/** Standard input as `-`, another pipe, or a project server's URL. It is spooled first, since its text is read twice. */
export const streamSource = (path: string, options: ReadOptions): Source =>
  oneShot(async function* (signal): AsyncGenerator<Work> {
    const source = path === "-" ? "standard input" : isUrl(path) ? shownUrl(path) : path;
    const refused = (code: string, message: string): Work => ({
      outputs: [{ source, item: inputRefusal({ code, message }) }],
      bytes: 0,
    });
    const spool = new Spool(tmpdir());
    try {
      try {
        const chunks = isUrl(path) ? fetchRun(path, signal) : path === "-" ? process.stdin : createReadStream(path);
        for await (const chunk of chunks) spool.add(chunk as Uint8Array);
      } catch (error) {
        if (error instanceof OperatorError) return yield refused(error.code, error.message);
        if (!codeOf(error)) throw error;
        return yield refused("InputUnreadable", `cannot be read: ${causeOf(error)}`);
      }
      if (beginsAsDatabase(spool))
        return yield refused(
          "InputUnreadable",
          "is a SQLite database, which cannot be read from a pipe; give its path",
        );
      const ifCut = isUrl(path) ? inputRefusal(cutAnswer()) : undefined;
      yield* textWork(
        source,
        spool,
        { source, modifiedAt: Date.now(), named: true },
        options,
        MAX_INFLATED_BYTES,
        ifCut,
      );
    } finally {
      spool.close();
    }
  });
