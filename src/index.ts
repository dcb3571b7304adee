export type { Span } from "./otlp/decode.js";
export type { Refused, Report } from "./pipeline/report.js";
