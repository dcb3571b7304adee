// The library's public types. They must not import, even indirectly, the types of a package that users do not install.
import type { Context } from "@opentelemetry/api";
import type { Resource } from "@opentelemetry/resources";
import type { SpanExporter, SpanProcessor } from "@opentelemetry/sdk-trace-base";
import type { FlagName } from "../config/setting.js";
import type { DESTINATION, GENERAL, READING, RESOURCE, WATCHING } from "../config/table.js";
import type { LogEntry } from "../log.js";
import type { Span } from "../otlp/decode.js";
import type { Report } from "../ingest/report.js";

/** The path of a file, a journal or a folder, the URL of a run, or a parsed value such as an SDK result. */
export type Input = string | object;

type CamelCase<Name> = Name extends `${infer First}-${infer Rest}` ? `${First}${Capitalize<CamelCase<Rest>>}` : Name;

type OptionValue<S> = S extends { choices: readonly (infer Choice)[] }
  ? Choice
  : S extends { type: "paths" }
    ? string[]
    : S extends { type: "count" }
      ? number
      : S extends { value: string }
        ? string
        : boolean;

/** A group's flags as options. Like the flags, they beat the environment, which beats the config file. */
type OptionsOf<G> = { [Name in FlagName<G> as CamelCase<Name>]?: OptionValue<G[Name]> };

interface Settings extends OptionsOf<typeof GENERAL & typeof READING> {
  /** Takes the log, which otherwise goes to standard error. */
  onLog?: (entry: LogEntry) => void;
}

interface Sending extends Omit<OptionsOf<typeof DESTINATION & typeof RESOURCE>, "header"> {
  headers?: Record<string, string>;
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
  /** The same for your tracer provider's processor, which is flushed as often as its queue needs. */
  spanProcessor?: SpanProcessor;
  /** Stands in place of the configured resource. `serviceName` is laid over it. */
  resource?: Resource;
}

/** Nothing listens unless `listen` is configured. */
export interface WatchOptions extends Settings, Sending, OptionsOf<typeof WATCHING> {}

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
