// Every setting, declared once. From an entry `some-name` follow the flag `--some-name` with its help, the variable
// `TOUBA_OTEL_SOME_NAME`, the config file's key `some_name` with its schema, and the library's option `someName`.
// An entry with a `field` is parsed into that field of the settings; the others are resolved by code of their own.
import { PROTOCOLS } from "../delivery/destination.js";
import { LOG_LEVELS } from "../log.js";
import type { Group } from "./setting.js";
import * as values from "./values.js";

const MAX_THREADS = 64;
const LEVELS = ["summary", "full"] as const;
export const BACKENDS = ["mlflow", "phoenix", "langfuse", "datadog", "tempo", "jaeger", "honeycomb"] as const;
const COMPRESSIONS = ["gzip", "none"] as const;
const SWITCH = { parse: values.parseSwitch, default: "false" } as const;
const TIME = { value: "TIME", parse: values.parseDuration } as const;
const SIZE = { value: "SIZE", parse: values.parseSize } as const;
const FILE = { value: "FILE", type: "path" } as const;

/** For every command. */
export const GENERAL = {
  config: { ...FILE, key: false, help: "Read settings from a YAML or JSON file" },
} as const satisfies Group;

/** For whatever reads traces. */
export const READING = {
  level: {
    value: "LEVEL",
    choices: LEVELS,
    parse: values.oneOf(LEVELS),
    default: "summary",
    field: "level",
    help: "summary keeps governance events; full keeps every event",
  },
  mappings: { value: "FILE", type: "paths", help: "Extend the built-in mappings" },
  strict: { ...SWITCH, field: "strict", help: "Refuse unknown kinds and keys, and what would fail Touba's audit" },
  since: {
    value: "WHEN",
    parse: values.parseSince,
    field: "since",
    help: "Leave out runs that ended before this: 24h, 2027-01-31 or an instant",
  },
  threads: {
    value: "N",
    type: "count",
    parse: (text: string, where: string) => Math.min(values.parseCount(text, where), MAX_THREADS),
    field: "threads",
    help: "Threads for a backlog (default: the CPU limit, up to 4)",
  },
  "abandon-after": {
    ...TIME,
    default: "1h",
    field: "abandonAfterMillis",
    help: "Send a silent run's open spans as incomplete after this",
  },
} as const satisfies Group;

/** Keys of each destination in the config file. The flags and variables are for the one named `otlp`. */
export const DESTINATION = {
  endpoint: {
    value: "URL",
    type: "secret",
    variable: "ENDPOINT",
    help: "An OTLP base URL, or one that ends in /v1/traces",
  },
  file: { ...FILE, flag: false, help: "Append OTLP JSON Lines to this file, in place of an endpoint" },
  // A bad variable for the protocol can be ignored, because it changes neither the host nor whether TLS is used.
  protocol: {
    value: "NAME",
    choices: PROTOCOLS,
    parse: values.oneOfAnyCase(PROTOCOLS),
    default: "http/protobuf",
    field: "protocol",
    variable: "PROTOCOL",
    help: "http/protobuf, http/json or grpc",
  },
  header: {
    value: "NAME=VALUE",
    type: "secrets",
    variable: "HEADERS",
    key: "headers",
    help: "Send this header; OTEL_EXPORTER_OTLP_HEADERS keeps keys out of ps",
  },
  compression: {
    value: "NAME",
    choices: COMPRESSIONS,
    parse: (text: string, where: string) => values.oneOfAnyCase(COMPRESSIONS)(text, where) === "gzip",
    default: "none",
    field: "gzip",
    variable: "COMPRESSION",
    help: "gzip or none",
  },
  "request-timeout": {
    value: "TIME",
    default: "10s",
    flag: false,
    variable: "TIMEOUT",
    key: "timeout",
    help: "How long one request may take",
  },
  insecure: { flag: false, variable: "INSECURE", key: false, help: "Use no TLS for a gRPC endpoint without a scheme" },
  "ca-file": { ...FILE, variable: "CERTIFICATE", key: "tls.ca_file", help: "Certificates to trust, as PEM" },
  "cert-file": { ...FILE, variable: "CLIENT_CERTIFICATE", key: "tls.cert_file", help: "A client certificate, as PEM" },
  "key-file": { ...FILE, variable: "CLIENT_KEY", key: "tls.key_file", help: "The client certificate's key, as PEM" },
} as const satisfies Group;

/** What a destination gets. These are its keys too, and `processing.ts` resolves them. */
export const PROCESSING = {
  sample: { value: "SHARE", type: "share", help: "Send this share of ordinary runs, from 0 to 1" },
  keep: {
    value: "RULES",
    type: "rules",
    default: "failed,governed",
    help: "Runs sent whatever the sample: also slower_than=TIME, costlier_than=COST or none",
  },
  "max-trace-size": { value: "SIZE", help: "Leave spans out of a larger trace, ordinary ones first" },
  "destination-level": {
    value: "LEVEL",
    choices: LEVELS,
    flag: false,
    key: "level",
    help: "At most the general level",
  },
  signals: {
    value: "LIST",
    type: "list",
    default: "traces",
    help: "traces, logs or both; logs are the governance record",
  },
  backend: { value: "NAME", choices: BACKENDS, help: `Add what this backend reads: ${BACKENDS.join(", ")}` },
} as const satisfies Group;

/** What is sent with the spans, to every destination. */
export const RESOURCE = {
  "service-name": {
    value: "NAME",
    default: "touba",
    variable: "OTEL_SERVICE_NAME",
    help: "The resource's service.name",
  },
  "resource-attributes": {
    type: "pairs",
    flag: false,
    variable: "OTEL_RESOURCE_ATTRIBUTES",
    help: "More attributes of the resource",
  },
} as const satisfies Group;

/** For the daemon, and the commands that stand in for it. */
export const WATCHING = {
  paths: { type: "projects", flag: false, help: "Paths or globs that `watch` follows when it is given no path" },
  out: { ...FILE, key: false, help: "Write OTLP JSON Lines to this file" },
  "state-dir": {
    value: "DIR",
    type: "path",
    help: "Progress and undelivered spans (default: the project's, in ~/.local/state/touba-otel)",
  },
  listen: {
    value: "HOST:PORT",
    parse: values.parseListen,
    default: "127.0.0.1:8792",
    help: "Health, metrics, API and console, or off. A taken default gives way to a free port",
  },
  token: { type: "secret", flag: false, help: "The run API's bearer token" },
  "flush-interval": {
    ...TIME,
    default: "1s",
    field: "flushIntervalMillis",
    help: "Read and send this often under steady traffic; 0s sends at once",
  },
  "drain-timeout": {
    ...TIME,
    default: "20s",
    field: "drainTimeoutMillis",
    help: "How long to go on delivering after SIGTERM",
  },
  "abandon-on-exit": {
    ...SWITCH,
    field: "abandonOnExit",
    help: "At exit, send the open spans of unfinished runs as incomplete",
  },
  retention: {
    value: "TIME",
    parse: values.parseRetention,
    default: "7d",
    field: "retention",
    help: "How long runs can be looked up: none, session or a duration",
  },
  "max-store-size": {
    ...SIZE,
    default: "1GiB",
    field: "maxStoreBytes",
    help: "Evict delivered runs, then wait, at this size",
  },
  "journal-limit": {
    ...SIZE,
    default: "512MiB",
    field: "journalLimitBytes",
    help: "Touba's limit on a journal, if it was changed",
  },
  "log-level": {
    value: "LEVEL",
    choices: LOG_LEVELS,
    parse: values.parseLogLevel,
    default: "info",
    variable: "OTEL_LOG_LEVEL",
    help: "debug, info, warn, error or none",
  },
  // `prometheus` asks for no export: `/metrics` is always served.
  "metrics-exporter": {
    choices: ["otlp", "none"],
    parse: values.exporterAmong(["otlp", "none", "prometheus"]),
    default: "none",
    flag: false,
    variable: "OTEL_METRICS_EXPORTER",
    help: "otlp also pushes the metrics",
  },
} as const satisfies Group;

/** All but the settings of a destination. */
export const SETTINGS = { ...GENERAL, ...READING, ...RESOURCE, ...WATCHING };
