// The library. Each function loads what it needs at its first call, so importing this costs nothing and starts nothing.
import type { SpanContext } from "@opentelemetry/api";
import type {
  ConvertOptions,
  Converted,
  ExportOptions,
  Input,
  ReadOptions,
  Watcher,
  WatchOptions,
} from "./library/types.js";
import type { Report } from "./ingest/report.js";

export type {
  ConvertOptions,
  Converted,
  ExportOptions,
  Input,
  ReadOptions,
  Watcher,
  WatchOptions,
  WatchStatus,
} from "./library/types.js";
export type { LogEntry } from "./log.js";
export type { Span } from "./otlp/decode.js";
export type { Refused, Report } from "./ingest/report.js";

/** Checks traces against their format's rules. Bad input is in the report; only bad options reject. */
export async function validate(input: Input | Input[], options: ReadOptions = {}): Promise<Report> {
  return (await import("./library/read.js")).validate(input, options);
}

/** Turns traces into spans, as plain data in memory. */
export async function convert(input: Input | Input[], options: ConvertOptions = {}): Promise<Converted> {
  return (await import("./library/read.js")).convert(input, options);
}

/** Sends the spans of an SDK result, or of any other input. Rejects if they were not delivered. */
export async function exportRun(input: Input | Input[], options: ExportOptions = {}): Promise<Report> {
  return (await import("./library/export-run.js")).exportRun(input, options);
}

/** The context that the sidecar gives the root of the one run in `input`, for a link to it. It sends nothing. */
export async function spanContextOf(input: Input, options: ReadOptions = {}): Promise<SpanContext> {
  return (await import("./library/span-context.js")).spanContextOf(input, options);
}

/** Runs the daemon in this process, until it is stopped. Resolves once it holds its state folder. */
export async function watch(paths: string | string[], options: WatchOptions = {}): Promise<Watcher> {
  return (await import("./library/watch.js")).watch([paths].flat(), options);
}
