// Writes lines into a pipe without ever blocking, so that its reader can hold up neither other work nor the exit.
import { closeSync, constants, fstatSync, openSync, readSync, type Stats, statSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../errors.js";
import { KIB, MIB } from "../limits.js";

/** How our lines begin: those of spans, and those of log records. */
export const LINE_STARTS = ['{"resourceSpans":', '{"resourceLogs":'];

/** One byte short of a page, so that even a full pipe has room for the newline that ends an abandoned line. */
const CHUNK_BYTES = 4 * KIB - 1;
const MAX_POLL_MILLIS = 50;
const INHERITED = /^\/(?:dev\/std(?:out|err)|(?:dev|proc\/self)\/fd\/\d+)$/;
const STANDARD_STREAMS: [RegExp, () => number][] = [
  // Node makes a standard stream non-blocking when it is first asked for.
  [/^-$|^\/dev\/stdout$|\/fd\/1$/, () => process.stdout.fd],
  [/^\/dev\/stderr$|\/fd\/2$/, () => process.stderr.fd],
];

/** `no reader` is a named pipe that one may yet open. `gone` is a pipe that nothing can ever read again. */
export type Written = "whole" | "stalled" | "no reader" | "gone";

export function isPipe(path: string): boolean {
  try {
    const stats: Stats = path === "-" ? fstatSync(1) : statSync(path);
    return stats.isFIFO() || stats.isSocket();
  } catch {
    return false;
  }
}

/** What is still in a named pipe. */
function unreadBytes(path: string): Buffer {
  const buffer = Buffer.allocUnsafe(MIB);
  let [size, descriptor] = [0, -1];
  try {
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    size = readSync(descriptor, buffer);
  } catch {
    // It is empty, or not ours to read.
  }
  if (descriptor >= 0) closeSync(descriptor);
  return buffer.subarray(0, size);
}

function wholeLinesIn(bytes: Buffer): Buffer {
  const lines = bytes.toString("latin1").split(/(?<=\n)/);
  const whole = lines.filter((line) => LINE_STARTS.some((start) => line.startsWith(start)) && line.endsWith("}\n"));
  return Buffer.from(whole.join(""), "latin1");
}

export class Pipe {
  readonly #path: string;
  readonly #isNamed: boolean;
  readonly #standard: (() => number) | undefined;
  #descriptor: number | undefined;
  /** The line that is under way, and what is left to write up to its end. */
  #pending: { line: Buffer; rest: Buffer } | undefined;
  #isMidLine = false;
  /** Lines that a reader left behind, which are owed to the next one. */
  #unread: Buffer = Buffer.alloc(0);

  constructor(path: string) {
    this.#path = path;
    this.#isNamed = path !== "-" && !INHERITED.test(path);
    this.#standard = this.#isNamed ? undefined : STANDARD_STREAMS.find(([names]) => names.test(path))?.[1];
  }

  get isMidWrite(): boolean {
    return this.#pending !== undefined;
  }

  /** It is called again with the same line after `stalled`, and goes on where it was. */
  async write(line: Buffer, givesUp: (stalledMillis: number) => boolean): Promise<Written> {
    try {
      this.#descriptor ??= this.#standard?.() ?? openSync(this.#path, constants.O_WRONLY | constants.O_NONBLOCK);
      if (!this.#pending?.line.equals(line)) {
        const rest = Buffer.concat([Buffer.from(this.#isMidLine ? "\n" : ""), this.#unread, line]);
        [this.#pending, this.#unread] = [{ line, rest }, Buffer.alloc(0)];
      }
      for (let movedAt = performance.now(); this.#pending?.rest.length;) {
        if (this.#writeChunk(this.#pending)) movedAt = performance.now();
        else if (givesUp(performance.now() - movedAt)) return "stalled";
        else await sleep(Math.min(performance.now() - movedAt, MAX_POLL_MILLIS));
      }
      this.#pending = undefined;
      return "whole";
    } catch (error) {
      if (!/^(?:EPIPE|ENXIO|ECONNRESET)$/.test(codeOf(error))) throw error;
      if (!this.#isNamed) return "gone";
      if (this.#descriptor !== undefined) this.#saveUnreadLines();
      return "no reader";
    }
  }

  /** A line that was cut short is ended, so that it cannot spoil the first line of the next writer. */
  close(): void {
    if (this.#descriptor === undefined) return;
    try {
      if (this.#isMidLine) writeSync(this.#descriptor, "\n");
    } catch {
      // The reader has gone.
    }
    if (!this.#standard) closeSync(this.#descriptor);
    [this.#descriptor, this.#pending, this.#isMidLine] = [undefined, undefined, false];
  }

  /** Saves the lines that a reader left, which count as delivered. Closing then empties the pipe for the next reader. */
  #saveUnreadLines(): void {
    const { line, rest } = this.#pending!;
    const owed = rest.subarray(0, Math.max(0, rest.length - line.length));
    this.#unread = wholeLinesIn(Buffer.concat([unreadBytes(this.#path), owed]));
    this.close();
  }

  /** False if the pipe is full. */
  #writeChunk(pending: { rest: Buffer }): boolean {
    try {
      const size = writeSync(this.#descriptor!, pending.rest.subarray(0, CHUNK_BYTES));
      this.#isMidLine = pending.rest[size - 1] !== 10;
      pending.rest = pending.rest.subarray(size);
      return true;
    } catch (error) {
      if (codeOf(error) === "EAGAIN") return false;
      throw error;
    }
  }
}
