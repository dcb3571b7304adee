import { closeSync, fstatSync, ftruncateSync, mkdirSync, openSync, readSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { causeOf } from "../errors.js";
import { MAX_REQUEST_BYTES } from "../limits.js";
import { ACCEPTED, type Answer, type Client } from "./destination.js";

export function writeToStandardOutput(data: Buffer | string): Promise<void> {
  return new Promise((resolve, reject) => process.stdout.write(data, (error) => (error ? reject(error) : resolve())));
}

const LINE_START = '{"resourceSpans":';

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
  if (LINE_START.startsWith(line.toString("latin1", 0, LINE_START.length)))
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

/** Adds each request to a file as one line. A write that fails is tried again, as in an outage. */
export function appendingClient(path: string): Client {
  return {
    async post(parts): Promise<Answer> {
      try {
        await (path === "-" ? writeToStandardOutput(Buffer.concat(parts)) : appendLine(path, Buffer.concat(parts)));
        return ACCEPTED;
      } catch (error) {
        return { kind: "retry", reason: causeOf(error) };
      }
    },
    close: () => undefined,
  };
}
