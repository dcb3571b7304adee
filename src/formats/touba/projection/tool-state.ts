// What a tool's own events say of it: whether it waits for an approval, how long it may take, and how it ended.
import type { CheckedEvent } from "../rules/event-rules.js";
import type { Frame } from "./frame.js";
import { startTimer } from "./timeouts.js";

export function noteApproval(tool: Frame, { kind, payload }: CheckedEvent): void {
  tool.awaitsApproval = kind !== "human_approval_resumed" && payload.decision !== "approved";
}

/** Bindings, secrets and memory are checked before an approval too, so they do not show that the tool runs. */
export function noteToolEvent(tool: Frame, { kind, payload }: CheckedEvent, now: number): void {
  if (kind === "tool_binding_authorized") startTimer(tool, payload.timeout_ms, now);
  if (kind === "tool_approval_authorized") tool.awaitsApproval = false;
  if (kind !== "tool_execution_status") return;
  const { status, phase, runtime_error_code: code } = payload;
  const hasFailed = status === "refused";
  startTimer(tool, hasFailed || phase === "post_validation" ? undefined : tool.timeout, now);
  tool.awaitsApproval = false;
  tool.succeeded = phase === "post_validation" && status === "accepted";
  tool.error = hasFailed ? (code ?? null) : undefined;
  tool.lane.hasFailed = hasFailed;
}
