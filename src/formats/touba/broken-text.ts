import { type JsonObject, objectOrEmpty } from "../../json.js";
import { KIB, MIB } from "../../limits.js";
import type { Bytes } from "../../sources/bytes.js";
import { familyOf, isCounter } from "./identity.js";
import { runKeyOf } from "./refused-run.js";

const HEAD_BYTES = 16 * KIB;
const VERSION_KEY = '"trace_protocol_version"';

/** The document as it would be if it ended after its first event. */
function beginningOf(head: string): JsonObject | undefined {
  const events = head.search(/"events"\s*:\s*\[/);
  if (events < 0) return undefined;
  for (let end = head.indexOf("}", events); end >= 0; end = head.indexOf("}", end + 1)) {
    try {
      return objectOrEmpty(JSON.parse(`${head.slice(0, end + 1)}]}`));
    } catch {
      // That brace lies inside the event.
    }
  }
  return undefined;
}

function holdsVersionKey(bytes: Bytes, start: number, end: number): boolean {
  for (let from = start; from < end; from += MIB)
    if (bytes.read(from, Math.min(end, from + MIB + VERSION_KEY.length)).includes(VERSION_KEY)) return true;
  return false;
}

/** The run key of a trace document that is cut short or is no JSON, if its beginning is sound and it hides no other trace. */
export function runKeyOfText(bytes: Bytes, start: number, end: number): string | undefined {
  const head = bytes.read(start, Math.min(end, start + HEAD_BYTES));
  const { events, ...header } = beginningOf(new TextDecoder().decode(head)) ?? {};
  const runId = objectOrEmpty(header.run).run_id;
  if (!Array.isArray(events) || typeof runId !== "string") return undefined;
  if (holdsVersionKey(bytes, start + head.indexOf(VERSION_KEY) + 1, end)) return undefined;
  const isTimed = objectOrEmpty(events[0]).observed_at !== undefined;
  return runKeyOf(undefined, {}, { family: familyOf(header, events[0]), isCounter: isCounter(runId), isTimed });
}
