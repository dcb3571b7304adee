import type { Notice, Refusal } from "../model/items.js";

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

export function noticeMessage(source: string, { code, path, message, count }: Notice): string {
  return `${source}: ${code} at ${path}: ${message}${count > 1 ? ` (${count} times in all)` : ""}`;
}
