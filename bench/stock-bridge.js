// The yardstick: a bridge as one would first write it on the OpenTelemetry SDK. It checks digests, order and forbidden
// keys, and has no saved state, no retries and no guards on values.
//   node bench/stock-bridge.js JOURNAL URL         exports the journal
//   node bench/stock-bridge.js JOURNAL URL live    looks at it once a second, and sends what has ended
//   node bench/stock-bridge.js JOURNAL             only reads, hashes and parses it: the floor
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";

const [path, url, live] = process.argv.slice(2);
const db = new Database(path, { readonly: true });
const page = db.prepare(
  "SELECT body, digest FROM touba_trace_events WHERE segment_id = ? AND sequence_index >= ? ORDER BY sequence_index LIMIT 1000",
);

function* eventsOf({ id, start_index: start, event_count: count }, first = start) {
  for (let from = first; from < start + count; from += 1000) {
    for (const { body, digest } of page.all(id, from)) {
      if (hash("sha256", body) !== digest) throw new Error("a row does not match its digest");
      yield JSON.parse(body);
    }
  }
}

const mapping = JSON.parse(readFileSync(new URL("../mappings/touba.json", import.meta.url), "utf8"));
const isExported = ([, type]) => typeof type === "string" && type !== "text" && type !== "omit";
const FIELDS = new Map(
  Object.entries(mapping.events).map(([kind, { fields }]) => [
    kind,
    Object.entries(fields)
      .filter(isExported)
      .map(([key]) => [key, mapping.prefix + key]),
  ]),
);
const FORBIDDEN = /^(?:secret_values?|raw_payload|payload_raw)$/;

function holdsForbidden(value) {
  if (typeof value !== "object" || value === null) return false;
  return Object.keys(value).some((key) => FORBIDDEN.test(key) || holdsForbidden(value[key]));
}

/** One segment's spans, from a stack for each parallel branch. */
class StockSegment {
  #stacks = new Map();

  constructor(api, tracer, run, firstIndex) {
    Object.assign(this, { api, tracer, run, nextIndex: firstIndex });
    this.#stacks.set(undefined, []);
  }

  push({ kind, payload = {}, air_ref: air, observed_at: observed, sequence_index: index, run_id: runId }) {
    const time = new Date(observed);
    const isValid = index === this.nextIndex++ && runId === this.run.run_id && time.toISOString() === observed;
    if (!isValid || holdsForbidden(payload)) throw new Error("an event is invalid");
    const attributes = { "touba.event.sequence_index": index, "touba.air.node_id": air?.node_id };
    for (const [key, name] of FIELDS.get(kind)) if (payload[key] != null) attributes[name] = payload[key];
    const stack = this.#stackOf(payload);
    const begin = (ref, node) => stack.push({ ref, node, span: this.#start(ref, stack.at(-1), time, attributes) });
    const endFrom = (depth) => depth >= 0 && stack.splice(depth).forEach(({ span }) => this.#end(span, time, payload));
    const callSite = () => stack.findLastIndex(({ node }) => node && node === air?.node_id);

    if (kind === "run_started") begin(this.run.entry_ref);
    else if (kind === "call_started") begin(payload.target_ref, air?.node_id);
    else if (kind === "call_completed") endFrom(callSite());
    else if (kind === "run_completed") {
      for (const { span, borrowed } of [...this.#stacks.values()].flat()) if (!borrowed) this.#end(span, time, payload);
    } else if (kind === "scope_entered") {
      if (stack.at(-1).ref !== air.owner_ref) begin(air.owner_ref);
    } else if (kind !== "scope_exited") {
      if (kind === "agent_decision_requested") begin("chat:");
      stack.at(-1).span.addEvent(kind, attributes, time);
      if (kind === "agent_capability_selected") begin(payload.selected_ref);
      else if (kind === "parallel_branch_completed") endFrom(1);
      else if (kind === "failure_detected") endFrom(callSite());
      else if (kind === "agent_decision_provider_returned") endFrom(stack.length - 1);
      else if (kind === "agent_capability_result_returned")
        endFrom(stack.findLastIndex(({ ref, borrowed }) => !borrowed && ref === payload.selected_ref));
    }
  }

  #stackOf({ branch_id: branch, parent_branch_id: outer }) {
    if (!this.#stacks.has(branch))
      this.#stacks.set(branch, [{ ...this.#stacks.get(outer ?? undefined).at(-1), node: undefined, borrowed: true }]);
    return this.#stacks.get(branch);
  }

  #start(ref, parent, startTime, attributes) {
    const { trace, ROOT_CONTEXT } = this.api;
    const type = ref.slice(0, ref.indexOf(":"));
    const { operation } = mapping.refs[type] ?? {};
    const context = parent ? trace.setSpan(ROOT_CONTEXT, parent.span) : ROOT_CONTEXT;
    const own = {
      ...attributes,
      "gen_ai.operation.name": operation,
      "touba.run.id": this.run.run_id,
      "touba.target.ref": ref,
    };
    return this.tracer.startSpan(
      `${operation ?? type} ${ref.slice(ref.lastIndexOf("/") + 1)}`,
      { startTime, attributes: own },
      context,
    );
  }

  #end(span, time, { runtime_error_code: code }) {
    if (code) span.setStatus({ code: 2 }).setAttribute("error.type", code);
    span.end(time);
  }
}

function openExport() {
  const require = createRequire(import.meta.url);
  const api = require("@opentelemetry/api");
  const exporter = new (require("@opentelemetry/exporter-trace-otlp-proto").OTLPTraceExporter)({
    url: `${url}/v1/traces`,
  });
  const batch = [];
  const collector = { onStart() {}, onEnd: (span) => batch.push(span), async forceFlush() {}, async shutdown() {} };
  const tracer = new (require("@opentelemetry/sdk-trace-base").BasicTracerProvider)({
    spanProcessors: [collector],
  }).getTracer("stock");
  const flush = () =>
    new Promise((resolve, reject) =>
      exporter.export(batch.splice(0), (result) => (result.error ? reject(result.error) : resolve())),
    );
  const begin = (segment) => new StockSegment(api, tracer, JSON.parse(segment.header).run, segment.start_index);
  return { begin, batch, flush, exporter };
}

async function exportAll(segments) {
  const { begin, batch, flush, exporter } = openExport();
  for (const segment of segments) {
    const projector = begin(segment);
    for (const event of eventsOf(segment)) {
      projector.push(event);
      if (batch.length >= 512) await flush();
    }
  }
  if (batch.length) await flush();
  await exporter.shutdown();
}

async function follow() {
  const { begin, batch, flush } = openExport();
  const newRows = db.prepare("SELECT rowid, * FROM touba_trace_segments WHERE rowid > ?");
  const rowAt = db.prepare("SELECT * FROM touba_trace_segments WHERE rowid = ?");
  const projectors = new Map();
  let lastRowid = 0;
  const poll = db.transaction(() => {
    for (const row of newRows.all(lastRowid)) projectors.set((lastRowid = row.rowid), begin(row));
    for (const [rowid, projector] of projectors) {
      const row = rowAt.get(rowid);
      for (const event of eventsOf(row, projector.nextIndex)) projector.push(event);
      if (row.closed) projectors.delete(rowid);
    }
  });
  while (true) {
    poll();
    if (batch.length) await flush();
    await sleep(1000);
  }
}

const segments = db.prepare("SELECT * FROM touba_trace_segments").all();
if (live) await follow();
else if (url) await exportAll(segments);
else for (const segment of segments) for (const _ of eventsOf(segment));
