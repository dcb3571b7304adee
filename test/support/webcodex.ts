// WebCodex request traces, written as its server writes them. It knows nothing of `src`.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PRIVATE, Random } from "./standin/index.js";

export const WINDOW_KEY = "5e".repeat(32);

interface RequestOptions {
  transport?: "mcp" | "api";
  /** The JSON-RPC method. */
  method?: string;
  tool?: string | null;
  mode?: "metadata" | "full";
  start?: number;
}

/** Each event comes 10 ms after the one before. Every free value is `PRIVATE`. */
export class RequestLog {
  readonly id: string;
  readonly lines: string[] = [];
  readonly start: number;
  now: number;
  readonly #options: Required<Omit<RequestOptions, "start">>;

  constructor(id: string, { start = Date.UTC(2026, 8, 1), ...options }: RequestOptions = {}) {
    this.id = id;
    this.start = this.now = start;
    this.#options = { transport: "mcp", method: "tools/call", tool: "run_shell", mode: "metadata", ...options };
  }

  get text(): string {
    return this.lines.join("");
  }

  event(event: string, fields = {}): this {
    const all = {
      event,
      timestamp: new Date(this.now).toISOString().replace("Z", "000000+00:00"),
      server_trace_id: this.id,
      server_version: "0.5.0",
      server_git_commit: null,
      server_git_dirty: null,
      ...fields,
    };
    const sorted = Object.entries(all).toSorted(([a], [b]) => (a < b ? -1 : 1));
    this.lines.push(`${JSON.stringify(Object.fromEntries(sorted))}\n`);
    this.now += 10;
    return this;
  }

  lifecycle(suffix: string, category: string, fields = {}): this {
    const { transport, method, tool, mode } = this.#options;
    const isParsed = suffix !== "request_received";
    return this.event(`${transport}_tool_${suffix}`, {
      trace_mode: mode,
      method: transport === "api" ? "POST /api/tools/call" : isParsed ? method : "POST /mcp",
      tool_name: isParsed && method === "tools/call" ? tool : null,
      jsonrpc_id: isParsed ? "number:1" : "-",
      client_window_key: isParsed ? WINDOW_KEY : null,
      client_window_source: isParsed ? "mcp" : null,
      app_call_id: isParsed ? PRIVATE : null,
      duration_ms: this.now - this.start,
      http_status: null,
      estimated_json_bytes: null,
      protocol_success: null,
      tool_success: null,
      category,
      ...fields,
    });
  }

  parsed(): this {
    return this.lifecycle("request_received", "received").lifecycle("request_parsed", "ok");
  }

  dispatched(): this {
    return this.parsed().lifecycle("dispatch_started", "started").diagnostic();
  }

  diagnostic(value: unknown = { arguments: { command: PRIVATE } }): this {
    return this.event("tool_trace_diagnostic", {
      phase: "kernel_arguments",
      tool_name: this.#options.tool,
      diagnostic: { max_bytes: 8192, omitted_bodies: 0, truncated: false, value, version: 1 },
    });
  }

  payload(phase: string): this {
    return this.event("tool_trace_payload_captured", {
      phase,
      payload_path: `payloads/${PRIVATE}-${phase}.json.zst`,
      payload_bytes: 90,
      compressed_bytes: 70,
      payload_sha256: "ab".repeat(32),
      encoding: "json+zstd",
    });
  }

  enqueued(request: string, job: string | null = null): this {
    return this.runner("request_enqueued", request, {
      runner_job_id: job,
      runner_request_kind: job ? "start_job" : "shell",
      runner_client_id: PRIVATE,
      runner_agent_instance_id: PRIVATE,
      runner_transport: "websocket",
    });
  }

  runner(suffix: string, request: string, fields = {}): this {
    return this.event(`tool_runner_${suffix}`, { runner_request_id: request, ...fields });
  }

  returned(succeeds = true): this {
    const verdict = { protocol_success: true, tool_success: succeeds };
    const isRejected = !succeeds && this.#options.transport === "api";
    const answer = { ...verdict, http_status: isRejected ? 400 : 200, estimated_json_bytes: 300 };
    return this.lifecycle("dispatch_finished", succeeds ? "success" : "tool_error", verdict)
      .lifecycle("response_serialized", isRejected ? "tool_error" : "ok", answer)
      .lifecycle("handler_returned", isRejected ? "tool_error" : "ok", answer);
  }

  finished(): this {
    return this.event("tool_phase_latency", {
      phase: "audit_finalize",
      outcome: "completed",
      elapsed_ms: 1.5,
    }).lifecycle("handler_finished", "handler_scope_finished");
  }

  /** Makes the trace's folder under `root`, and returns the path of its events. */
  write(root: string, text = this.text): string {
    const folder = join(root, this.id);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, ".webcodex-tool-trace"), "");
    writeFileSync(join(folder, "events.jsonl"), text);
    return join(folder, "events.jsonl");
  }
}

/** Whole requests, one a second from `start`. About one in ten is not a tool call, and has no spans. */
export function* generateRequests(seed: number, count: number, start = Date.UTC(2026, 8, 1)) {
  const random = new Random(seed);
  for (let index = 0; index < count; index++) {
    const at = { start: start + 1000 * index };
    if (random.chance(0.1)) {
      const log = new RequestLog(random.uuid(), { ...at, method: random.pick(["ping", "tools/list"]) }).parsed();
      yield { log: log.lifecycle("handler_returned", "ok", { protocol_success: true }), spans: 0 };
      continue;
    }
    const mode = random.pick(["metadata", "full"] as const);
    const transport = random.pick(["mcp", "api"] as const);
    const tool = random.pick(["run_shell", "read_files", "apply_patch"]);
    const log = new RequestLog(random.uuid(), { ...at, mode, transport, tool }).dispatched();
    const requests = random.list(0, 3, () => random.uuid());
    for (const request of requests) {
      log.enqueued(request).runner("request_dequeued", request, { queue_wait_ms: 3 });
      if (mode === "full") log.payload("runner_result");
      else log.runner("result_accepted", request, { runner_job_id: null });
    }
    const job = random.chance(0.2) ? { request: random.uuid(), id: random.uuid() } : undefined;
    if (job) log.enqueued(job.request, job.id);
    log.returned(random.chance(0.9)).finished();
    if (job) log.runner("job_terminal_accepted", job.request, { runner_job_id: job.id });
    yield { log, spans: 1 + requests.length + (job ? 2 : 0) };
  }
}

/** Writes a trace root of `count` folders, and returns how many traces and spans it must give. */
export function writeRoot(root: string, seed: number, count: number): { traces: number; spans: number } {
  const total = { traces: 0, spans: 0 };
  for (const { log, spans } of generateRequests(seed, count)) {
    log.write(root);
    total.traces += Math.sign(spans);
    total.spans += spans;
  }
  return total;
}
