import { EventChecker } from "../rules/event-rules.js";
import { checkAdmission, checkHeader, type Mode, PREFIXED_DIGEST } from "../rules/header-rules.js";
import { PROTOCOL } from "../rules/vocabulary.js";
import { Notices } from "../../violation.js";
import { isObject, type JsonObject, objectOrEmpty, stringOrNone } from "../../../json.js";
import type { AirIndex } from "./air.js";
import type { AuditContext } from "./context.js";
import type { Place } from "./diagnostics.js";

/** Strict notices that ignore leaks. A leak would end the checks at the first, and `AuditContext.scan` lists them all. */
class ContractOnly extends Notices {
  override tolerate(code: string, path: string, message: string): void {
    if (!code.startsWith("TraceAudit")) super.tolerate(code, path, message);
  }
}

/** Old resumes number their events from 0 again, and show only by these. */
const RESUME_KINDS: ReadonlySet<unknown> = new Set(["human_approval_checkpoint_loaded", "parallel_group_resumed"]);
const TOOL_APPROVAL = "graph:tool-approval:";

/** The runtime makes a graph for each tool that needs approval, and no AIR holds it. */
function isToolApproval(graph: unknown, node: unknown, { entries }: AirIndex): boolean {
  if (typeof graph !== "string" || !graph.startsWith(`${TOOL_APPROVAL}tool:`)) return false;
  return (
    entries.has(graph.slice(TOOL_APPROVAL.length)) &&
    (!node || (typeof node === "string" && node.includes(`${graph}:`)))
  );
}

/** Audits one segment, an event at a time. The contract gives only its first fault; the other checks go on past it. */
export class SegmentAudit {
  readonly #context: AuditContext;
  readonly #place: Place;
  readonly #air: AirIndex | undefined;
  #checker: EventChecker | undefined;
  #position = 0;
  #isResume = false;
  /** Undefined once a fault in the order has been reported. */
  #lastIndex: number | undefined = -1;

  constructor(context: AuditContext, input: unknown, mode: Mode, place: Place) {
    const { diagnostics, rules } = context;
    const { events, ...header } = objectOrEmpty(input);
    const run = objectOrEmpty(header.run);
    const isRefusal = run.admission === "refused";
    this.#context = context;
    this.#place = place;
    this.#air = isRefusal ? undefined : context.air;
    context.holds(() => {
      const notices = new ContractOnly(true);
      const checked = checkHeader(input, mode, rules, notices);
      if (isRefusal) checkAdmission(events as unknown[], checked, rules, notices);
      else this.#checker = new EventChecker(checked, mode, rules, notices);
    }, place);
    if (header.trace_protocol_version !== PROTOCOL)
      diagnostics.add(
        "TraceAuditManifestInvalid",
        `the trace must be a bare ${PROTOCOL} document, as --trace-out writes`,
        place,
      );
    if (isRefusal) diagnostics.add("AdmissionRefused", "the run was refused before it started", place, "warning");
    else this.#checkRun(run);
    context.scan(isObject(input) && Array.isArray(events) ? header : input, place);
  }

  push(event: unknown): void {
    const { kind, event_id: id, sequence_index: index, air_ref: airRef } = objectOrEmpty(event);
    const { artifact, run_id, segment_id } = this.#place;
    if (!this.#isResume && (this.#position ? RESUME_KINDS.has(kind) : typeof index === "number" && index > 0)) {
      this.#isResume = true;
      this.#context.runs.noteResume(run_id);
    }
    const place = { artifact, run_id, segment_id, path: `$.events[${this.#position++}]`, event_id: stringOrNone(id) };
    const checker = this.#checker;
    if (checker && !this.#context.holds(() => void checker.check(event), place)) this.#checker = undefined;
    if (this.#lastIndex !== undefined) {
      this.#lastIndex = Number.isInteger(index) && (index as number) > this.#lastIndex ? (index as number) : undefined;
      if (this.#lastIndex === undefined)
        this.#context.diagnostics.add("TraceSequenceInvalid", "indexes must rise", {
          ...place,
          field: "sequence_index",
        });
    }
    this.#checkAirRef(objectOrEmpty(airRef), place);
    this.#context.scan(event, place);
  }

  end(): void {
    this.#context.holds(() => this.#checker?.checkEnd(), this.#place);
  }

  #checkRun({ air_digest: digest, module_ref: module, entry_ref: entry }: JsonObject): void {
    const air = this.#air;
    const fail = (code: string, message: string, key: string, artifact: Place["artifact"] = "air"): void =>
      this.#context.diagnostics.add(code, message, { ...this.#place, artifact, field: `run.${key}` });
    if (typeof digest !== "string" || !PREFIXED_DIGEST.test(digest))
      fail("TraceAirCommitmentMissing", "the trace does not say which AIR it ran", "air_digest", "trace");
    else if (air && digest !== air.digest) fail("TraceAirDigestMismatch", "the trace is of another AIR", "air_digest");
    if (air && module !== air.moduleId) fail("TraceAirModuleMismatch", "the trace is of another module", "module_ref");
    if (air && entry && !air.entries.has(entry))
      fail("TraceAirEntryMissing", "the AIR lacks the run's entry", "entry_ref");
  }

  #checkAirRef({ flow_graph_ref: graph, node_id: node }: JsonObject, place: Place): void {
    if (!this.#air || !graph) return;
    const nodes = this.#air.graphs.get(graph);
    if (!nodes && isToolApproval(graph, node, this.#air)) return;
    if (nodes && (!node || nodes.has(node))) return;
    this.#context.diagnostics.add(
      "TraceAirRefMissing",
      `an event names a ${nodes ? "node" : "graph"} that the AIR lacks`,
      {
        ...place,
        artifact: "air",
        field: nodes ? "air_ref.node_id" : "air_ref.flow_graph_ref",
      },
    );
  }
}

/** Returns how many events it has. */
export function auditDocument(trace: unknown, context: AuditContext, place: Place): number {
  const segment = new SegmentAudit(context, trace, "document", place);
  const { events } = objectOrEmpty(trace);
  const list: unknown[] = Array.isArray(events) ? events : [];
  for (const event of list) segment.push(event);
  segment.end();
  return list.length;
}
