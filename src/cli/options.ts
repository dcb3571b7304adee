export interface Option {
  /** The placeholder of its value; a switch has none. */
  value?: string;
  multiple?: boolean;
  help: string;
}

export const OPTIONS = {
  config: { value: "FILE", help: "Read settings from a YAML or JSON file" },
  level: { value: "LEVEL", help: "summary (default) keeps governance events; full keeps every event" },
  mappings: { value: "FILE", multiple: true, help: "Extend the built-in mappings" },
  strict: { help: "Refuse unknown kinds and keys, and what would fail Touba's audit" },
  since: { value: "WHEN", help: "Leave out runs that ended before this: 24h, 2027-01-31 or an instant" },
  threads: { value: "N", help: "Threads for a backlog (default: the CPU limit, up to 4)" },
  "abandon-after": { value: "TIME", help: "Send a silent run's open spans as incomplete after this (default 1h)" },
  journal: { value: "FILE", help: "The journal that trace references point into" },

  endpoint: { value: "URL", help: "An OTLP base URL, or one that ends in /v1/traces" },
  protocol: { value: "NAME", help: "http/protobuf (default), http/json or grpc" },
  header: {
    value: "NAME=VALUE",
    multiple: true,
    help: "Send this header; OTEL_EXPORTER_OTLP_HEADERS keeps keys out of ps",
  },
  compression: { value: "NAME", help: "gzip or none (default)" },
  "ca-file": { value: "FILE", help: "Certificates to trust, as PEM" },
  "cert-file": { value: "FILE", help: "A client certificate, as PEM" },
  "key-file": { value: "FILE", help: "Its key, as PEM" },
  "service-name": { value: "NAME", help: "The resource's service.name (default touba)" },
  out: { value: "FILE", help: "Write OTLP JSON Lines to this file" },
  send: { help: "Send to the destination in the environment or the config file" },
  "dry-run": { help: "Give only the summary" },
  parent: { value: "TRACEPARENT", help: "Put the runs into this caller's trace" },

  once: { help: "Deliver what is there now, then exit" },
  "state-dir": {
    value: "DIR",
    help: "Progress and undelivered spans (default: the project's, in ~/.local/state/touba-otel)",
  },
  listen: {
    value: "HOST:PORT",
    help: "Health, metrics, API and console (default 127.0.0.1:8792, or a free port), or off",
  },
  "flush-interval": {
    value: "TIME",
    help: "Read and send this often under steady traffic (default 1s; 0s sends at once)",
  },
  "drain-timeout": { value: "TIME", help: "How long to go on delivering after SIGTERM (default 20s)" },
  "abandon-on-exit": { help: "At exit, send the open spans of unfinished runs as incomplete" },
  retention: { value: "TIME", help: "How long runs can be looked up: none, session or a duration (default 7d)" },
  "max-store-size": { value: "SIZE", help: "Evict delivered runs, then wait, at this size (default 1GiB)" },
  "journal-limit": { value: "SIZE", help: "Touba's limit on a journal, if it was changed (default 512MiB)" },
  "log-level": { value: "LEVEL", help: "debug, info (default), warn, error or none" },

  json: { help: "Report as JSON" },
  wait: { help: "Return once all that is in the sources now has been delivered" },
  timeout: { value: "TIME", help: "Stop waiting after this, and exit 1" },
  parked: { help: "Only the parked spans" },
  quarantined: { help: "Only the quarantined runs" },
  resend: { help: "Send one destination the retained runs that ended since --since, a second time" },
  missing: { help: "With --resend, only what went to an earlier URL of that destination" },
  destination: { value: "NAME", help: "Only this destination" },
  run: { value: "ID", help: "Only this run" },
  discard: { help: "Drop them for good" },

  failed: { help: "Only the runs that failed" },
  cost: { help: "Also sum the cost by agent and currency" },
  "max-spans": { value: "N", help: "Spans in a waterfall, and as many more with errors or approvals (default 200)" },

  trace: { value: "FILE", help: "A bare trace document, or a journal" },
  air: { value: "FILE", help: "The AIR that was run" },
  source: { value: "FILE", multiple: true, help: "A .tb source; give each of the program's" },
  manifest: { value: "FILE", help: "The runtime manifest" },
  "audit-manifest": { value: "FILE", help: "An earlier audit manifest, whose digests the files must match" },
  "retention-class": {
    value: "NAME",
    help: "local_debug (default), project_audit, security_review or regulated_export",
  },
  "redaction-policy": { value: "NAME", help: "A label for the manifest; every rule always applies" },
  export: { value: "FILE", help: "If the status is ok, write the report with all the artifacts" },
  "report-out": { value: "FILE", help: "Write the report, to a name that ends in .trace-audit-report.json" },
  "timeline-out": { value: "FILE", help: "If the status is ok, write a timeline to *.trace-timeline.json" },
  output: { value: "FORMAT", help: "text (default) or json" },
} satisfies Record<string, Option>;

export type OptionName = keyof typeof OPTIONS;

export const READING: OptionName[] = ["level", "mappings", "strict", "since", "threads", "abandon-after"];
export const SENDING: OptionName[] = [
  "endpoint",
  "protocol",
  "header",
  "compression",
  "ca-file",
  "cert-file",
  "key-file",
  "service-name",
];
export const WATCHING: OptionName[] = [
  "out",
  "state-dir",
  "listen",
  "flush-interval",
  "drain-timeout",
  "abandon-on-exit",
  "retention",
  "max-store-size",
  "journal-limit",
  "log-level",
];
export const AUDITING: OptionName[] = [
  "trace",
  "air",
  "source",
  "manifest",
  "audit-manifest",
  "retention-class",
  "redaction-policy",
  "export",
  "report-out",
  "timeline-out",
  "output",
];
