// Turns the lines of events.jsonl into events.
import { isNonBlank, isObject, type JsonObject } from "../../json.js";
import { KIB } from "../../limits.js";

export interface LogEvent {
  traceId: string;
  /** Its name, without the transport. */
  kind: string;
  transport: "mcp" | "api" | undefined;
  time: number;
  fields: JsonObject;
}

interface Line {
  events: LogEvent[];
  isBroken: boolean;
}

const TIMESTAMP = /^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:?\d\d)$/i;
/** WebCodex's own reader takes no larger event. */
const MAX_EVENT_LENGTH = 64 * KIB;
const MAX_STARTS_TRIED = 128;

function timeOf(text: unknown): number {
  const parts = typeof text === "string" ? TIMESTAMP.exec(text) : null;
  return parts ? Date.parse(parts[1]! + parts[3]!) + 1000 * Number(parts[2] ?? 0) : NaN;
}

export function eventOf(fields: unknown): LogEvent | undefined {
  if (!isObject(fields)) return undefined;
  const { server_trace_id: traceId, event: name } = fields;
  if (!isNonBlank(traceId) || !isNonBlank(name)) return undefined;
  const time = timeOf(fields.timestamp);
  const transport = name.startsWith("mcp_") ? "mcp" : name.startsWith("api_") ? "api" : undefined;
  return time >= 0
    ? { traceId, kind: transport ? name.slice("mcp_".length) : name, transport, time, fields }
    : undefined;
}

function parseEvent(text: string): LogEvent | undefined {
  try {
    return eventOf(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/**
 * A write that failed leaves no line end, so the next event follows it on the same line. That one is looked for only
 * in a whole line: a line that is being written may end in an object from a tool's arguments.
 */
export function eventsOnLine(line: string, isWhole: boolean): Line {
  if (!line.trim()) return { events: [], isBroken: false };
  const event = parseEvent(line);
  if (event) return { events: [event], isBroken: false };
  let start = line.length;
  for (let tries = isWhole ? MAX_STARTS_TRIED : 0; tries > 0; tries--) {
    start = line.lastIndexOf('{"', start - 1);
    if (start <= 0 || line.length - start > MAX_EVENT_LENGTH) break;
    const last = parseEvent(line.slice(start));
    if (!last) continue;
    const first = parseEvent(line.slice(0, start));
    return { events: first ? [first, last] : [last], isBroken: !first };
  }
  return { events: [], isBroken: true };
}
