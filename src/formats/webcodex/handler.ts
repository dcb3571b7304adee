import { stringOrNone } from "../../json.js";
import type { Values } from "../mapped-spans.js";
import type { LogEvent } from "./events.js";

const ENDINGS = new Set(["tool_handler_returned", "tool_handler_finished", "tool_handler_incomplete_drop"]);
const WITH_RESULT = new Set(["tool_dispatch_finished", "tool_response_serialized", "tool_handler_returned"]);
const HARMLESS_CATEGORIES = new Set<unknown>([
  "received",
  "ok",
  "started",
  "success",
  "notification",
  "artifact_export_stream",
  "handler_scope_finished",
  "handler_dropped_after_response",
]);
/** The root's attributes, and the fields whose last value they take. */
const ATTRIBUTES = Object.entries({
  "gen_ai.tool.name": "tool_name",
  "http.response.status_code": "http_status",
  "session.id": "client_window_key",
  "webcodex.client.window_source": "client_window_source",
  "webcodex.duration_ms": "duration_ms",
  "webcodex.protocol_success": "protocol_success",
  "webcodex.response.bytes": "estimated_json_bytes",
  "webcodex.server.git_commit": "server_git_commit",
  "webcodex.server.version": "server_version",
  "webcodex.tool_success": "tool_success",
  "webcodex.trace_mode": "trace_mode",
});

/** What the lifecycle events, any of which may be missing, tell of a request. */
export class Handler {
  readonly values: Values = {};
  /** Undefined until an event tells which. */
  isToolCall: boolean | undefined;
  /** False when all that is left of a trace was written after its response. */
  wasSeenAtWork = false;
  hasEnded = false;
  /** Undefined until an event tells which. */
  succeeded: boolean | undefined;
  /** The first failure's category is the most exact: `insufficient_scope` is followed by a mere `forbidden`. */
  #firstFailure: string | undefined;

  /** The `error.type` of a failed call. An MCP tool fails with the category `ok`. */
  get failure(): string | undefined {
    if (this.succeeded !== false) return undefined;
    return this.#firstFailure ?? (this.values["webcodex.tool_success"] === false ? "tool_error" : "protocol_error");
  }

  add({ kind, transport, fields }: LogEvent): void {
    const { method, tool_name: tool, category, http_status: httpStatus } = fields;
    for (const [key, field] of ATTRIBUTES) this.values[key] = fields[field] ?? this.values[key];
    this.values["webcodex.transport"] = transport;
    if (transport === "api" || method === "tools/call" || typeof tool === "string") this.isToolCall = true;
    else if (ENDINGS.has(kind) || (typeof method === "string" && method !== "POST /mcp")) this.isToolCall ??= false;

    const isAfterResponse = kind === "tool_handler_finished" || category === "handler_dropped_after_response";
    if (!isAfterResponse) this.wasSeenAtWork = true;
    if (ENDINGS.has(kind)) this.hasEnded = true;
    const failure = HARMLESS_CATEGORIES.has(category) ? undefined : stringOrNone(category);
    // Categories are an open set: one that the request got past was no failure.
    if (kind === "tool_dispatch_started" || this.succeeded) this.#firstFailure = undefined;
    if (kind !== "tool_dispatch_started") this.#firstFailure ??= failure;

    const { tool_success: byTool, protocol_success: byProtocol } = fields;
    if (kind === "tool_dispatch_failed" || (kind === "tool_handler_incomplete_drop" && !isAfterResponse))
      this.succeeded = false;
    else if (typeof byTool === "boolean") this.succeeded = byTool;
    else if (byProtocol === false) this.succeeded = false;
    else if (WITH_RESULT.has(kind)) {
      const isHttpError = typeof httpStatus !== "object" && Number(httpStatus) >= 400;
      this.succeeded ??= byProtocol === true || (failure === undefined && !isHttpError);
    }
  }
}
