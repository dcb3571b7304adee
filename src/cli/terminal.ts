import { printable } from "../text.js";

const PROGRESS_MILLIS = 250;
const LINES_PER_WRITE = 1000;
const CLEAR_LINE = "\r\u001b[K";

let progressShown = false;

export function clearProgress(): void {
  if (progressShown) process.stderr.write(CLEAR_LINE);
  progressShown = false;
}

/** Data, on standard output. */
export function print(text: string): void {
  clearProgress();
  process.stdout.write(`${text}\n`);
}

/** Much data: it waits for a slow reader, and rejects once that has gone. */
export async function printLines(lines: string[]): Promise<void> {
  const { writeToStandardOutput } = await import("../delivery/file-client.js");
  for (let from = 0; from < lines.length; from += LINES_PER_WRITE)
    await writeToStandardOutput(Buffer.from(`${lines.slice(from, from + LINES_PER_WRITE).join("\n")}\n`));
}

/** A message, on standard error. Names of files can hold anything, so it is made printable. */
export function tell(message: string): void {
  clearProgress();
  process.stderr.write(`${message.split("\n").map(printable).join("\n")}\n`);
}

/** Keeps one line up to date while `work` runs, on a terminal only. */
export async function withProgress<T>(line: () => string, work: () => Promise<T>): Promise<T> {
  const show = (): void => {
    progressShown = true;
    process.stderr.write(CLEAR_LINE + line().slice(0, (process.stderr.columns || 80) - 1));
  };
  const timer = process.stderr.isTTY ? setInterval(show, PROGRESS_MILLIS) : undefined;
  try {
    return await work();
  } finally {
    clearInterval(timer);
    clearProgress();
  }
}
