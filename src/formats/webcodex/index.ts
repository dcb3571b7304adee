import { hash } from "node:crypto";
import mapping from "../../../mappings/webcodex.json" with { type: "json" };
import type { JsonObject } from "../../json.js";
import { rulesOf } from "../../mapping/rules.js";
import type { Mapping } from "../../model/mappings.js";
import type { Origin, ReadOptions, Refusal, Step } from "../../model/items.js";
import { RUN_KEYS } from "../../model/run-keys.js";
import { Notices, Violation } from "../violation.js";
import type { Format } from "../format.js";
import { eventOf, eventsOnLine } from "./events.js";
import { RequestTrace, traceIdOf } from "./request-trace.js";

const isEventLog = (name: string): boolean => name === "events.jsonl" || name === "events.jsonl.gz";
const MARKER_FILE = ".webcodex-tool-trace";
const PAYLOAD_FOLDER = "payloads";
const PAYLOAD_FILE = /\.json\.zst(?:\.tmp)?$/;
/** WebCodex sorts keys, so a diagnostic of 8 KiB can push those that identify an event out of the text's head. */
const LONG_DIAGNOSTIC = /(?:^|\n)\{(?:"client_window_key":[^,]+,)?"diagnostic":\{"max_bytes":/;

function filesIn(names: string[]): string[] | undefined {
  if (names.includes(MARKER_FILE)) return names.filter(isEventLog);
  // A copy may have lost its hidden marker.
  if (names.some(isEventLog) && names.includes(PAYLOAD_FOLDER)) return names.filter((name) => name !== PAYLOAD_FOLDER);
  return names.every((name) => PAYLOAD_FILE.test(name)) ? [] : undefined;
}

/** It takes a whole line that is an event, since another format's trace may quote WebCodex's events. */
function recognises(head: string): boolean {
  const lines = head.includes("server_trace_id") ? head.split("\n") : [];
  const holdsEvent = (line: string, index: number): boolean =>
    line.startsWith("{") && eventsOnLine(line, index < lines.length - 1).events.length > 0;
  return lines.some(holdsEvent) || (head.includes("max_bytes") && LONG_DIAGNOSTIC.test(head));
}

/** A file is one trace, or several that were joined with `cat`. */
function* readTraces(lines: string[], options: ReadOptions): Generator<Step> {
  const rules = rulesOf(options.mappings.webcodex!);
  const notices = new Notices(options.strict);
  const traces = new Map<string, RequestTrace>();
  let current: RequestTrace | undefined;
  let brokenLines = 0;
  for (const [index, line] of lines.entries()) {
    const path = `$[${index}]`;
    const isWhole = index < lines.length - 1;
    const { events, isBroken } = eventsOnLine(line, isWhole);
    if (isBroken && isWhole) {
      notices.tolerate("EventLineBroken", path, `line ${index + 1} is not a whole event`);
      brokenLines++;
    } else if (isBroken) notices.note("EventLineIncomplete", path, "the last line is cut short, or being written");
    for (const event of events) {
      let trace = traces.get(event.traceId);
      if (!trace && (!current || event.kind === "tool_request_received"))
        traces.set(event.traceId, (trace = new RequestTrace(event, rules, options.level, notices)));
      if (!trace) {
        notices.tolerate("EventOfAnotherTrace", path, `line ${index + 1} has another trace's id`);
        continue;
      }
      current = trace;
      trace.brokenLines += brokenLines;
      brokenLines = 0;
      trace.add(event, path);
    }
  }
  if (brokenLines && !current) throw new Violation("EventLineBroken", "$", "has no line that is a whole event");
  if (!current) yield { kind: "skipped", reason: "WebCodex trace whose first event is being written" };
  for (const trace of traces.values()) yield trace.reading();
}

const runOf = (id: string, { mappings }: ReadOptions): Pick<Refusal, "runId" | "runKey"> => ({
  runId: rulesOf(mappings.webcodex!).attribute("touba.run.id").allow(id),
  runKey: RUN_KEYS.family(traceIdOf(id)),
});

/** A fault refuses the whole log. Its digest is of the line at fault, or else the first, and stays as the log grows. */
function* read(lines: string[], options: ReadOptions): Generator<Step> {
  try {
    yield* readTraces(lines, options);
  } catch (error) {
    if (!(error instanceof Violation)) throw error;
    const ids = new Set(lines.flatMap((line) => eventsOnLine(line, true).events.map(({ traceId }) => traceId)));
    const digest = hash("sha256", lines[Number(/^\$\[(\d+)/.exec(error.path)?.[1] ?? 0)]!);
    yield { ...error.toRefusal(), ...(ids.size === 1 && runOf([...ids][0]!, options)), digest };
  }
}

/** Refuses an event that comes as a JSON value of its own, as it does when `jq` has reformatted its log. */
function readValue(value: JsonObject, _origin: Origin, options: ReadOptions): Step[] | undefined {
  const id = eventOf(value)?.traceId;
  if (id === undefined) return undefined;
  const identity = traceIdOf(id);
  const message =
    "is a WebCodex event outside its log; give events.jsonl as it was written, with an event on each line";
  const refusal = new Violation("EventLogInvalid", "$", message).toRefusal();
  return [{ ...refusal, ...runOf(id, options), identity, digest: identity, isRepeated: true }];
}

export const webcodex: Format = {
  mapping: mapping as Mapping,
  marker: /"server_trace_id":\s*"[0-9a-f-]{36}",[^\n]*\n/,
  readValue,
  filesIn,
  log: { recognises, read },
};
