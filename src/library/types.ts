// What users of the library see. Nothing here may lead to the types of a package that they do not get.
import type { Context } from "@opentelemetry/api";
import type { SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { LogEntry } from "../log.js";
import type { Span } from "../otlp/decode.js";
import type { Report } from "../ingest/report.js";

/** The path of a file, a journal or a folder, the URL of a run, or a parsed value such as an SDK result. */
export type Input = string | object;

/** Like the flags of the same names, these beat the environment, which beats the config file. */
interface Settings {
  config?: string;
  level?: "summary" | "full";
  strict?: boolean;
  mappings?: string[];
  /** A duration such as `24h`, a date or an instant. */
  since?: string;
  /** A duration such as `1h`. */
  abandonAfter?: string;
  /** Takes the log, which otherwise goes to standard error. */
  onLog?: (entry: LogEntry) => void;
}

interface Sending {
  endpoint?: string;
  protocol?: "http/protobuf" | "http/json" | "grpc";
  headers?: Record<string, string>;
  serviceName?: string;
}

export interface ReadOptions extends Settings {
  /** The journal that trace references point into. */
  journal?: string;
  /** Stops the reading; the call then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface ConvertOptions extends ReadOptions {
  /** Runs become children of this context's span, in its trace. Without a span in it, they are traces of their own. */
  context?: Context;
}

export interface Converted extends Omit<Report, "spans"> {
  spans: Span[];
}

export interface ExportOptions extends ConvertOptions, Sending {
  /** Takes the spans in place of the configured endpoint. It stays yours: it is never shut down. */
  exporter?: SpanExporter;
}

export interface WatchOptions extends Settings, Sending {
  /** A file to append OTLP JSON Lines to. */
  out?: string;
  stateDir?: string;
  /** `HOST:PORT` for health, metrics, the API and the console. Nothing listens unless it is configured. */
  listen?: string;
  /** How often to read and send under steady traffic: `1s` by default, and `0s` for at once. */
  flushInterval?: string;
  /** How long `stop` goes on delivering, such as `20s`. */
  drainTimeout?: string;
}

/** The main fields of `touba-otel status --json`. */
export interface WatchStatus {
  /** Running, with no problem. */
  ok: boolean;
  running: boolean;
  url: string | null;
  problems: { code: string; message: string }[];
  open_runs: number;
  quarantined_runs: number;
  destinations: { name: string; sent_spans: number; queued_spans: number; parked_spans: number }[];
}

export interface Watcher {
  /** Once the watcher has ended, its last status. */
  status(): WatchStatus;
  /** Reads once more, delivers for up to the drain timeout, and closes. Rejects if a fault ended the watcher. */
  stop(): Promise<WatchStatus>;
}
