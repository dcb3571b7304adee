// Touba's redaction rules: the four keys that its contract forbids in a payload, and the wider rules of its audit.
import type { JsonObject } from "../../../json.js";
import { LIMITS } from "../../../limits.js";

export const FORBIDDEN_KEYS = ["secret_value", "secret_values", "raw_payload", "payload_raw"];
export const FORBIDDEN_FIELD = "TraceSensitiveFieldForbidden";
export const TOO_DEEP = "NestingLimitExceeded";

const SECRET_LEAK = "TraceAuditSecretLeakDetected";
const USER_INPUT_LEAK = "TraceAuditUserInputLeakDetected";
const VERIFIED_CLAIM = "TraceAuditVerifiedClaimUnsupported";

const byKey = (codes: Record<string, string>): Map<string, string> =>
  new Map(Object.entries(codes).flatMap(([code, keys]) => keys.split(" ").map((key) => [key, code] as const)));

const KEYS_IN_ANY_CASE = byKey({
  [SECRET_LEAK]:
    "secret_value resolved_secret api_key token password credential credentials connection_string database_url",
  TraceAuditPromptLeakDetected: "raw_prompt prompt_text model_prompt raw_messages messages",
  TraceAuditMemoryContentLeakDetected: "memory_content raw_memory_content document_content sql_row raw_row",
  TraceAuditHostPathLeakDetected: "host_path workspace_path home_path",
  [USER_INPUT_LEAK]: "answer value response",
});
const KEYS_IN_EXACT_CASE = byKey({
  TraceAuditComplianceClaimUnsupported: "compliant legally_valid",
  TraceAuditSignatureClaimUnsupported: "signature_valid",
});
const SECRET_TEXT = /TOUBA_SHOULD_NOT_LEAK|sk-live-|DATABASE_URL=|secret value/i;

const leakOfKey = (key: string): string | undefined =>
  KEYS_IN_EXACT_CASE.get(key) ?? KEYS_IN_ANY_CASE.get(key.toLowerCase());
export const isLeakKey = (key: string): boolean => leakOfKey(key) !== undefined;

function leakOfText(text: string): string | undefined {
  if (text.length < 8) return undefined;
  if (text === "Verified" || text === "Unverified") return VERIFIED_CLAIM;
  return SECRET_TEXT.test(text) ? SECRET_LEAK : undefined;
}

/** Most keys are cleared by their length and their first and last letters alone, in any case. */
const signatureOf = (key: string): number =>
  ((key.length & 31) << 10) | ((key.charCodeAt(0) & 31) << 5) | (key.charCodeAt(key.length - 1) & 31);
const SUSPECT_SIGNATURES = new Uint8Array(1 << 15);
for (const key of [...FORBIDDEN_KEYS, ...KEYS_IN_ANY_CASE.keys(), ...KEYS_IN_EXACT_CASE.keys()])
  SUSPECT_SIGNATURES[signatureOf(key)] = 1;

export interface Finding {
  code: string;
  trail: (string | number)[];
}

const RECENT_PLACES = 127;
const NO_FINDINGS: Finding[] = [];

/** Walks JSON values and collects what breaks a redaction rule, by position and never by value. */
export class LeakScan {
  readonly #findings: Finding[] = [];
  /** The last harmless text under a key. Neighbouring events repeat most of their values. */
  readonly #harmless: string[] = Array<string>(RECENT_PLACES).fill("");
  #root: object | undefined;
  readonly #trail: (string | number)[] = [];
  readonly #alsoInText: ((text: string) => string | undefined) | undefined;

  /** `alsoInText` adds a rule for string values. */
  constructor(alsoInText?: (text: string) => string | undefined) {
    this.#alsoInText = alsoInText;
  }

  /** The findings in one value. Keys under its own `payload` are also held to the contract's rule. */
  scan(value: unknown): Finding[] {
    if (typeof value !== "object" || value === null) return NO_FINDINGS;
    // The last walk threw, as a large value's member does if it is no JSON. Its findings are not this value's.
    if (this.#root) this.#findings.length = 0;
    this.#root = value;
    this.#walk(value, 0, false);
    this.#root = undefined;
    return this.#findings.length ? this.#findings.splice(0) : NO_FINDINGS;
  }

  #found(code: string, depth: number, step: string | number): void {
    // One of each code is enough past the first hundred, and keeps the cost of a hostile value linear.
    if (this.#findings.length >= 100 && this.#findings.some((finding) => finding.code === code)) return;
    this.#findings.push({ code, trail: [...this.#trail.slice(0, depth), step] });
  }

  /** Returns whether it is harmless. */
  #checkText(text: string, depth: number, step: string | number): boolean {
    const code = leakOfText(text) ?? this.#alsoInText?.(text);
    if (code) this.#found(code, depth, step);
    return !code;
  }

  #checkKey(key: string, depth: number, inPayload: boolean): void {
    if (inPayload && FORBIDDEN_KEYS.includes(key)) this.#found(FORBIDDEN_FIELD, depth, key);
    const leak = leakOfKey(key);
    if (leak && (leak !== USER_INPUT_LEAK || this.#nearestKind(depth) === "user_interaction_answered"))
      this.#found(leak, depth, key);
  }

  #nearestKind(depth: number): unknown {
    let holder = this.#root as JsonObject;
    let { kind } = holder;
    for (const step of this.#trail.slice(0, depth)) {
      holder = holder[step] as JsonObject;
      if (typeof holder.kind === "string") kind = holder.kind;
    }
    return kind;
  }

  #descend(value: object, depth: number, step: string | number, inPayload: boolean): void {
    if (depth >= LIMITS.jsonDepth) return this.#found(TOO_DEEP, 1, this.#trail[1]!);
    this.#trail[depth] = step;
    this.#walk(value, depth + 1, inPayload);
  }

  #walk(value: object, depth: number, inPayload: boolean): void {
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) {
        const item: unknown = value[index];
        if (typeof item === "string") this.#checkText(item, depth, index);
        else if (typeof item === "object" && item !== null) this.#descend(item, depth, index, inPayload);
      }
      return;
    }
    const object = value as JsonObject;
    for (const key in object) {
      const signature = signatureOf(key);
      if (SUSPECT_SIGNATURES[signature]) this.#checkKey(key, depth, inPayload);
      const item = object[key];
      if (typeof item === "string") {
        const place = signature % RECENT_PLACES;
        if (item !== this.#harmless[place] && this.#checkText(item, depth, key) && item.length <= 512)
          this.#harmless[place] = item;
      } else if (typeof item === "object" && item !== null) {
        this.#descend(item, depth, key, inPayload || (depth === 0 && key === "payload"));
      }
    }
  }
}
