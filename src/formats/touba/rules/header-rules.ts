// Touba's rules for everything but ordinary events, in Touba's order.
import { isList, type JsonObject } from "../../../json.js";
import type { Rules } from "../../../mapping/rules.js";
import { type Notices, Violation } from "../../violation.js";
import { checkKeys, mismatch, requireObject, requireText, unsupported } from "./checks.js";
import {
  ADMISSION_EVENT_KEYS,
  AIR_KEYS,
  AIR_SCHEMA,
  PROFILE,
  PROTOCOL,
  ROOT_KEYS,
  RUN_HEADER_KEYS,
} from "./vocabulary.js";

/** A document holds its events. A stream's come separately, and it may stop before its end. */
export type Mode = "document" | "stream";

export interface RunHeader extends JsonObject {
  run_id: string;
  segment_id?: string;
}

const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const PREFIXED_DIGEST = /^sha256:[0-9a-f]{64}$/;
const ADMISSION_CODE = /^[A-Za-z]\w{0,79}$/;
const ADMISSION_PAYLOAD_KEYS = new Set(["code", "stage"]);
const TOO_OLD =
  "this trace is from before Touba 1.0; run the program again with a current Touba and export it with --trace-out";

export const isUuid = (value: unknown): value is string => typeof value === "string" && UUID.test(value);

export function checkHeader(input: unknown, mode: Mode, rules: Rules, notices: Notices): RunHeader {
  const header = requireObject(input, "$");
  if (header.trace_protocol_version !== PROTOCOL) {
    const isOld = header.trace_protocol_version === "trace-minimal-v0.1";
    throw unsupported("$.trace_protocol_version", isOld ? `${PROTOCOL}: ${TOO_OLD}` : PROTOCOL);
  }
  if (header.trace_capability_profile !== PROFILE) {
    const isOld = header.trace_capability_profile === undefined;
    throw unsupported("$.trace_capability_profile", isOld ? `${PROFILE}: ${TOO_OLD}` : PROFILE);
  }
  checkKeys(header, ROOT_KEYS, "$", rules, notices);
  const run = requireObject(header.run, "$.run");
  checkKeys(run, RUN_HEADER_KEYS, "$.run", rules, notices);
  if (run.segment_id !== undefined && !isUuid(run.segment_id)) {
    throw new Violation("TraceSegmentInvalid", "$.run.segment_id", "must be a lower-case UUID");
  }
  if (
    run.pure_function_detail !== undefined &&
    run.pure_function_detail !== "full" &&
    run.pure_function_detail !== "calls"
  ) {
    throw new Violation("TraceDetailInvalid", "$.run.pure_function_detail", "must be full or calls");
  }
  requireText(run.run_id, "$.run.run_id");
  if (mode === "stream" && (header.events !== undefined || run.admission !== undefined)) {
    throw new Violation("TraceStreamInvalid", "$", "a stream's header must hold neither events nor an admission");
  }
  if (run.admission !== undefined) checkAdmissionHeader(run);
  if (mode === "document" && !isList(header.events)) throw mismatch("$.events", "an array");
  if (run.admission === undefined) checkAir(run);
  return run as RunHeader;
}

function checkAir(run: JsonObject): void {
  if (typeof run.air_digest !== "string" || !PREFIXED_DIGEST.test(run.air_digest)) {
    const message =
      run.air_digest === undefined ? `is missing: ${TOO_OLD}` : "must be sha256: and 64 lower-case hex digits";
    throw new Violation("TraceAirCommitmentInvalid", "$.run.air_digest", message);
  }
  if (run.air_schema_version !== AIR_SCHEMA) throw unsupported("$.run.air_schema_version", AIR_SCHEMA);
  requireText(run.module_ref, "$.run.module_ref");
  requireText(run.entry_ref, "$.run.entry_ref");
}

function checkAdmissionHeader(run: JsonObject): void {
  if (run.admission !== "refused") throw unsupported("$.run.admission", "refused");
  for (const key of AIR_KEYS) if (run[key] !== null) throw unsupported(`$.run.${key}`, "null in an admission refusal");
}

/** Returns the refusal's one event. */
export function checkAdmission(events: Iterable<unknown>, run: RunHeader, rules: Rules, notices: Notices): JsonObject {
  const [first, second] = events;
  if (first === undefined || second !== undefined) {
    throw new Violation("TraceAdmissionInvalid", "$.events", "an admission refusal must have exactly one event");
  }
  const event = requireObject(first, "$.events[0]");
  checkKeys(event, ADMISSION_EVENT_KEYS, "$.events[0]", rules, notices);
  requireText(event.event_id, "$.events[0].event_id");
  if (event.run_id !== run.run_id) throw unsupported("$.events[0].run_id", "the header's run id");
  if (event.sequence_index !== 0) throw unsupported("$.events[0].sequence_index", "0");
  if (event.kind !== "admission_refused") throw unsupported("$.events[0].kind", "admission_refused");
  const payload = requireObject(event.payload, "$.events[0].payload");
  checkKeys(payload, ADMISSION_PAYLOAD_KEYS, "$.events[0].payload", rules, notices);
  for (const key of ADMISSION_PAYLOAD_KEYS) {
    const value = payload[key];
    if (typeof value === "string" && ADMISSION_CODE.test(value)) continue;
    throw new Violation(
      "TraceAdmissionInvalid",
      `$.events[0].payload.${key}`,
      "must be a code of 1 to 80 letters, digits or underscores",
    );
  }
  return event;
}
