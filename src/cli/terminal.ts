import { printable } from "../text.js";

const PROGRESS_MILLIS = 250;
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
