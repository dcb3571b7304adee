// Shapes that are not a whole trace: references into a journal, and pages. Each is checked here, and then handed on as
// a fragment, which `Assembler` completes.
import { isList, isNonBlank, isObject, type JsonObject } from "../../../json.js";
import { rulesOf } from "../../../mapping/rules.js";
import type { Origin, ReadOptions, Step } from "../../../model/items.js";
import { Violation } from "../../violation.js";
import { isUuid, PREFIXED_DIGEST } from "../rules/header-rules.js";
import type { Reference, ToubaFragment } from "./referenced-segment.js";
import { checkChain, WITHHELD_SEGMENT } from "../server-export.js";
import { STATUSES } from "../rules/vocabulary.js";

export const REFERENCE_VERSION = "touba-trace-reference-v1";
const MAX_REFERENCE_BYTES = 32_768;
const MAX_PAGE_EVENTS = 1000;

type Rule = [expected: string, holds: (value: unknown) => boolean];

const atLeast = (least: number): Rule => [
  `a whole number, ${least} or more`,
  (value) => Number.isSafeInteger(value) && (value as number) >= least,
];
const TEXT: Rule = ["a non-blank string", isNonBlank];
const OBJECT: Rule = ["an object", isObject];
const DIGEST: Rule = [
  "sha256: and 64 lower-case hex digits",
  (value) => typeof value === "string" && PREFIXED_DIGEST.test(value),
];

const REFERENCE_RULES: Record<string, Rule> = {
  schema_version: [REFERENCE_VERSION, (value) => value === REFERENCE_VERSION],
  segment_id: ["a lower-case UUID", isUuid],
  run_id: TEXT,
  start_index: atLeast(0),
  event_count: atLeast(2),
  header_digest: DIGEST,
  trace_digest: DIGEST,
  terminal: OBJECT,
};
const TERMINAL_RULES: Record<string, Rule> = {
  event_id: TEXT,
  digest: DIGEST,
  status: [`one of ${[...STATUSES].join(", ")}`, (value) => STATUSES.has(value)],
  reason: TEXT,
};
const PAGE_RULES: Record<string, Rule> = {
  schema_version: TEXT,
  reference: OBJECT,
  header: OBJECT,
  events: ["an array", isList],
  next: atLeast(0),
  done: ["true or false", (value) => typeof value === "boolean"],
};

function checkExactly(value: unknown, rules: Record<string, Rule>, code: string, path: string): JsonObject {
  if (!isObject(value)) throw new Violation(code, path, "must be an object");
  for (const [key, [expected, holds]] of Object.entries(rules))
    if (!holds(value[key])) throw new Violation(code, `${path}.${key}`, `must be ${expected}`);
  if (Object.keys(value).some((key) => !Object.hasOwn(rules, key)))
    throw new Violation(code, `${path}.*`, "is a key that does not belong here");
  return value;
}

function checkReference(value: unknown, path: string): Reference {
  const code = "TraceReferenceInvalid";
  const reference = checkExactly(value, REFERENCE_RULES, code, path) as unknown as Reference;
  const { run_id: runId, segment_id: segmentId, terminal } = reference;
  checkExactly(terminal, TERMINAL_RULES, code, `${path}.terminal`);
  const end = reference.start_index + reference.event_count;
  if (![`event:${runId}:${end}`, `event:${runId}:${segmentId}:${end}`].includes(terminal.event_id))
    throw new Violation(code, `${path}.terminal.event_id`, "must be the id of the segment's last event");
  if (Buffer.byteLength(JSON.stringify(reference)) > MAX_REFERENCE_BYTES)
    throw new Violation(code, path, `must be at most ${MAX_REFERENCE_BYTES} bytes`);
  return reference;
}

function fragmentOf(
  code: string,
  path: string,
  message: string,
  content: ToubaFragment["content"],
  options: ReadOptions,
): ToubaFragment {
  const { run_id: id, segment_id: identity } = content.reference;
  const runId = rulesOf(options.mappings.touba!).attribute("touba.run.id").allow(id);
  return { kind: "fragment", code, path, message, runId, identity, content };
}

export function* readReference(value: unknown, path: string, origin: Origin, options: ReadOptions): Generator<Step> {
  yield fragmentOf(
    "TraceReferenceUnresolved",
    path,
    "only points into a journal, which is not read from here; watch or convert the journal, or send the trace itself",
    { reference: checkReference(value, path), origin },
    options,
  );
}

export function* readServerIndex(value: JsonObject, origin: Origin, options: ReadOptions): Generator<Step> {
  for (const [index, { reference }] of checkChain(value, "reference").entries()) {
    if (isObject(reference)) yield* readReference(reference, `$.segments[${index}].reference`, origin, options);
    else yield { kind: "skipped", reason: WITHHELD_SEGMENT };
  }
}

export function* readPage(value: JsonObject, origin: Origin, options: ReadOptions): Generator<Step> {
  const invalid = (path: string, message: string): Violation => new Violation("TracePageInvalid", path, message);
  const { header, events, next, done } = checkExactly(value, PAGE_RULES, "TracePageInvalid", "$");
  const reference = checkReference(value.reference, "$.reference");
  const indexes: unknown[] = [];
  const bodies: string[] = [];
  for (const event of events as Iterable<unknown>) {
    if (bodies.push(JSON.stringify(event)) > MAX_PAGE_EVENTS)
      throw invalid("$.events", `must hold at most ${MAX_PAGE_EVENTS} events`);
    indexes.push(isObject(event) && event.sequence_index);
  }
  const first = (next as number) + 1 - bodies.length;
  const last = reference.start_index + reference.event_count - 1;
  if (first < reference.start_index || (next as number) > last)
    throw invalid("$.next", "puts the page's events outside its segment");
  const stray = indexes.findIndex((index, position) => index !== first + position);
  if (stray >= 0)
    throw invalid(`$.events[${stray}].sequence_index`, "must be one of consecutive indexes that end at next");
  if (done !== (next === last)) throw invalid("$.done", "must be true exactly when next is the segment's last index");
  if (!done && !bodies.length) throw invalid("$.events", "must not be empty in a page that is not the last");
  const page = { header: JSON.stringify(header), first, bodies };
  yield fragmentOf(
    "TracePagesIncomplete",
    "$.reference",
    "is only a page of its segment",
    { reference, origin, page },
    options,
  );
}
