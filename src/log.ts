import { printable } from "./text.js";

export const LOG_LEVELS = ["debug", "info", "warn", "error", "none"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export type LogFields = Record<string, string | number | boolean | undefined>;

export interface LogEntry extends LogFields {
  time: string;
  level: Exclude<LogLevel, "none">;
  /** A stable name for what happened. */
  event: string;
  message: string;
}

export type LogSink = (entry: LogEntry) => void;

const WINDOW_MILLIS = 60_000;
const LINES_PER_WINDOW = 10;

export const jsonLine = (entry: LogEntry): string =>
  JSON.stringify(entry, (_, value: unknown) => (typeof value === "string" ? printable(value) : value));

export function readableLine({ time, level, message, suppressed }: LogEntry): string {
  const more = suppressed ? ` (and ${suppressed} more like it)` : "";
  return `${new Date(time).toTimeString().slice(0, 8)} ${level.padEnd(5)} ${printable(message)}${more}`;
}

/** Readable on a terminal, JSON elsewhere. */
export const toStandardError: LogSink = (entry) =>
  void process.stderr.write(`${(process.stderr.isTTY ? readableLine : jsonLine)(entry)}\n`);

/** Each event is logged a few times a minute at most; the next line that gets through says how many did not. */
export class Log {
  readonly #threshold: number;
  readonly #sink: LogSink;
  readonly #windows = new Map<string, { openedAt: number; lines: number; suppressed: number }>();

  constructor(level: LogLevel, sink: LogSink) {
    this.#threshold = LOG_LEVELS.indexOf(level);
    this.#sink = sink;
  }

  write(level: LogEntry["level"], event: string, message: string, fields: LogFields = {}): void {
    if (LOG_LEVELS.indexOf(level) < this.#threshold) return;
    const now = performance.now();
    const key = `${event} ${fields.code} ${fields.destination}`;
    let window = this.#windows.get(key);
    if (!window || now - window.openedAt > WINDOW_MILLIS) {
      this.#windows.set(key, (window = { openedAt: now, lines: 0, suppressed: window?.suppressed ?? 0 }));
    }
    if (window.lines++ >= LINES_PER_WINDOW) return void window.suppressed++;
    this.#sink({
      time: new Date().toISOString(),
      level,
      event,
      message,
      ...fields,
      suppressed: window.suppressed || undefined,
    });
    window.suppressed = 0;
  }
}
