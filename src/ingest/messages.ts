import { type Notice, type Refusal, VALUE_LEFT_OUT } from "../model/items.js";
import { counted } from "../text.js";

/** Names the file, the run, the path and the code, and never a value. */
export function refusalMessage(source: string, { runId, segmentId, offset, code, path, message }: Refusal): string {
  const run = runId ? `run ${runId}: ` : "";
  const place =
    segmentId && /^[0-9a-f-]{36}$/.test(segmentId)
      ? `segment ${segmentId}: `
      : offset
        ? `value at byte ${offset}: `
        : "";
  return `${source}: ${run}${place}${code}${path === "$" ? ":" : ` at ${path}:`} ${message}`;
}

export function noticeMessage(source: string, { code, path, message, count, field, run }: Notice): string {
  if (run !== undefined) {
    const what =
      code === VALUE_LEFT_OUT
        ? `left out ${counted(count, "value")} of ${field}`
        : `dropped ${counted(count, "routine event")}`;
    return `${source}: ${code}: ${what}${count > 1 ? ", the first" : ""} in ${run}: ${message}`;
  }
  return `${source}: ${code} at ${path}: ${message}${count > 1 ? ` (${count} times in all)` : ""}`;
}
