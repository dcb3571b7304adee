// The outputs of `convert` that take JSON Lines.
import { setTimeout as sleep } from "node:timers/promises";
import type { Delivered } from "../delivery/dispatch.js";
import { writeToStandardOutput } from "../delivery/file-client.js";
import { Lines, type WriteLine } from "../delivery/lines.js";
import type { Batch } from "../delivery/outbox.js";
import { Pipe, type Written } from "../delivery/pipe.js";
import { ReplacingFile } from "../delivery/replacing-file.js";
import { causeOf, codeOf, OperatorError } from "../errors.js";
import type { LogsToJson, ResourceAttributes } from "../otlp/request.js";
import { clearProgress, tell } from "./terminal.js";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const READER_POLL_MILLIS = 50;

export interface Output {
  add(batch: Batch): Promise<void>;
  /** Without `keep`, a file is left as it was. */
  finish(keep: boolean): Promise<Delivered[]>;
  close(): void | Promise<void>;
}

export function linesOutput(label: string, resource: ResourceAttributes, write: WriteLine, logs?: LogsToJson): Output {
  const lines = new Lines(resource, write, logs);
  return {
    add: (batch) => lines.add(batch),
    finish: async () => (await lines.finish(), [{ label, bytes: lines.bytes, undelivered: 0, gaveUp: false }]),
    close: () => undefined,
  };
}

export function fileOutput(path: string, resource: ResourceAttributes): Output {
  const file = new ReplacingFile(path);
  const lines = linesOutput(`to ${path}`, resource, (line) => file.write(line));
  const close = (): void => {
    for (const signal of STOP_SIGNALS) process.off(signal, removeAndExit);
    file.close();
  };
  const removeAndExit = (signal: NodeJS.Signals): void => {
    close();
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) process.on(signal, removeAndExit);
  const finish = async (keep: boolean): Promise<Delivered[]> => {
    const results = await lines.finish(keep);
    if (!keep) return results.map((result) => ({ ...result, label: `written (${path} is left as it was)` }));
    file.commit();
    return results;
  };
  return { add: lines.add, finish, close };
}

/** Like any command, it waits for a named pipe's first reader. If the reader leaves, other outputs go on. */
export function pipeOutput(path: string, resource: ResourceAttributes, isOnlyOutput: boolean): Output {
  const pipe = new Pipe(path);
  const failure = (cause: string): OperatorError =>
    new OperatorError("OutputUnwritable", `cannot write ${path}: ${cause}`);
  const write = (line: Buffer): Promise<Written> =>
    pipe.write(line, () => false).catch((error: unknown) => Promise.reject(failure(causeOf(error))));
  let isOpen = false;
  const open = async (): Promise<void> => {
    for (let polls = 0; !isOpen && (await write(Buffer.alloc(0))) === "no reader"; polls++) {
      if (polls === 20) tell(`waiting for a process to read ${path}`);
      await sleep(READER_POLL_MILLIS);
    }
    isOpen = true;
  };
  let [bytes, undelivered] = [0, 0];
  const lines = linesOutput(`to ${path}`, resource, async (line, spans) => {
    await open();
    if (!undelivered && (await write(line)) === "whole") return void (bytes += line.length);
    const gone = failure("its reader has gone");
    if (isOnlyOutput) throw gone;
    if (!undelivered) tell(gone.message);
    undelivered += spans;
  });
  const finish = async (keep: boolean): Promise<Delivered[]> => {
    // Even with nothing to write it is opened, so that its reader sees the end.
    await open();
    return (await lines.finish(keep)).map((result) => ({ ...result, bytes, undelivered }));
  };
  return { add: lines.add, finish, close: () => pipe.close() };
}

/** A reader that has gone ends the conversion, unless spans are still wanted elsewhere. */
export function standardOutput(resource: ResourceAttributes, isOnlyOutput: boolean): Output {
  let unreadBytes = 0;
  const lines = linesOutput("to standard output", resource, async (line) => {
    if (process.stdout.isTTY) clearProgress();
    try {
      await writeToStandardOutput(line);
    } catch (error) {
      if (codeOf(error) !== "EPIPE")
        throw new OperatorError("OutputUnwritable", `cannot write standard output: ${causeOf(error)}`);
      if (isOnlyOutput) throw error;
      unreadBytes += line.length;
    }
  });
  const finish = async (keep: boolean): Promise<Delivered[]> =>
    (await lines.finish(keep)).map((result) => ({ ...result, bytes: result.bytes - unreadBytes }));
  return { ...lines, finish };
}
