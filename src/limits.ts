export const KIB = 1024;
export const MIB = 1024 * KIB;

/** Past one of these, input is refused. Each is above what Touba writes by default; docs/guarantees.md lists them. */
export const LIMITS = {
  eventBytes: 16 * MIB,
  /** Everything in one JSON value but its events. */
  envelopeBytes: 64 * MIB,
  jsonDepth: 256,
  spanDepth: 2000,
  openSpans: 100_000,
} as const;

/** Past one of these, a value or a routine event is left out and counted. Governance events go on in a child span. */
export const SPAN_LIMITS = {
  valueLength: 512,
  listItems: 32,
  events: 128,
  /** With what is added at a span's end, these two keep it under 64 KiB. */
  attributeBytes: 8 * KIB,
  eventBytes: 48 * KIB,
  /** The fields of one event, so that it always fits a span of its own. */
  fieldBytes: 44 * KIB,
} as const;

/** The diagnostics channel that is told of each JSON value with megabytes beside its events. */
export const LARGE_VALUE_CHANNEL = "touba-otel:large-value";
/** The diagnostics channel that is told when a backlog's reading has begun, and its workers have loaded their code. */
export const BACKLOG_CHANNEL = "touba-otel:backlog";

export const MAX_REQUEST_BYTES = MIB;

/** The longest that a timer can wait. */
export const MAX_TIMER_MILLIS = 2 ** 31 - 1;
