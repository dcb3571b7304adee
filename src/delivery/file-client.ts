import { closeSync, fstatSync, ftruncateSync, mkdirSync, openSync, readSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { causeOf, OperatorError } from "../errors.js";
import { MAX_REQUEST_BYTES } from "../limits.js";
import { ACCEPTED, type Answer, type Client } from "./destination.js";
import { isPipe, LINE_STARTS, Pipe, type Written } from "./pipe.js";

export function writeToStandardOutput(data: Buffer | string): Promise<void> {
  return new Promise((resolve, reject) => process.stdout.write(data, (error) => (error ? reject(error) : resolve())));
}

const STALLED_MILLIS = 5000;
/** At a stop, a reader that keeps up may finish its line. */
const STOPPING_MILLIS = 1000;

const PIPE_TROUBLES = {
  stalled: "the pipe's reader has stopped reading",
  "no reader": "no process has the pipe open for reading",
  gone: "the pipe's reader has gone",
};

/** A line of ours that a kill or a full disk cut short is removed, since it is about to be written again. */
function mendLastLine(descriptor: number): void {
  const { size } = fstatSync(descriptor);
  const tailOf = (length: number): Buffer => {
    const tail = Buffer.alloc(Math.min(length, size));
    readSync(descriptor, tail, 0, tail.length, size - tail.length);
    return tail;
  };
  if (!size || tailOf(1)[0] === 10) return;
  const tail = tailOf(MAX_REQUEST_BYTES);
  const line = tail.subarray(tail.lastIndexOf(10) + 1);
  if (LINE_STARTS.some((start) => start.startsWith(line.toString("latin1", 0, start.length))))
    ftruncateSync(descriptor, size - line.length);
  else writeFileSync(descriptor, "\n");
}

/** Opens the file for each line, so that it can be rotated. */
function appendLine(path: string, line: Buffer): void {
  mkdirSync(dirname(path), { recursive: true });
  const descriptor = openSync(path, "a+");
  try {
    mendLastLine(descriptor);
    writeFileSync(descriptor, line);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Adds each request to a file or a pipe as one line. A write that fails is tried again, as in an outage.
 * A pipe that can never be read again is an error if it is the only destination, since no work is left then.
 */
export function appendingClient(path: string, isOnlyDestination = false): Client {
  const pipe = new Pipe(path);
  let isPiped = false;
  let stopsAt = Infinity;
  const givesUp = (stalledMillis: number): boolean => stalledMillis > STALLED_MILLIS || performance.now() > stopsAt;
  const write = async (line: Buffer): Promise<Written> => {
    // A reader may remove its pipe and make it anew. A file must not take its place meanwhile.
    if ((isPiped ||= isPipe(path))) return pipe.write(line, givesUp);
    await (path === "-" ? writeToStandardOutput(line) : appendLine(path, line));
    return "whole";
  };
  return {
    async post(parts): Promise<Answer> {
      let written: Written;
      try {
        written = await write(Buffer.concat(parts));
      } catch (error) {
        return { kind: "retry", reason: causeOf(error) };
      }
      if (written === "gone" && isOnlyDestination)
        throw new OperatorError(
          "OutputClosed",
          `cannot write ${path === "-" ? "standard output" : path}: ${PIPE_TROUBLES.gone}. The spans that are left stay queued for the next start`,
        );
      return written === "whole" ? ACCEPTED : { kind: "retry", reason: PIPE_TROUBLES[written] };
    },
    isMidRequest: () => pipe.isMidWrite,
    interrupt: () => void (stopsAt = Math.min(stopsAt, performance.now() + STOPPING_MILLIS)),
    close: () => pipe.close(),
  };
}
