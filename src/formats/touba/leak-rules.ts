// Touba's redaction rules: the four keys that its contract forbids in a payload, and the wider rules of its audit.
import type { JsonObject } from "../../json.js";
import { LIMITS } from "../../limits.js";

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

interface KeyFacts {
  forbidden: boolean;
  leak: string | undefined;
  /** The last harmless text under this key. Neighbouring events repeat most of their values. */
  harmless: string;
}

const MAX_CACHED = 4096;
const keyFacts = new Map<string, KeyFacts>();

function learn(key: string): KeyFacts {
  const facts = { forbidden: FORBIDDEN_KEYS.includes(key), leak: leakOfKey(key), harmless: "" };
  if (keyFacts.size >= MAX_CACHED) keyFacts.clear();
  if (key.length <= 64) keyFacts.set(key, facts);
  return facts;
}

export interface Finding {
  code: string;
  trail: (string | number)[];
}

/** Walks JSON values and collects what breaks a redaction rule, by position and never by value. */
export class LeakScan {
  findings: Finding[] = [];
  readonly #trail: (string | number)[] = [];
  readonly #alsoInText: ((text: string) => string | undefined) | undefined;

  /** `alsoInText` adds a rule for string values. */
  constructor(alsoInText?: (text: string) => string | undefined) {
    this.#alsoInText = alsoInText;
  }

  /** The findings in one value. Keys under its own `payload` are also held to the contract's rule. */
  scan(value: object): Finding[] {
    if (this.findings.length) this.findings = [];
    this.#walk(value, 0, false, false);
    return this.findings;
  }

  #found(code: string, depth: number, step: string | number): void {
    // One of each code is enough past the first hundred, and keeps the cost of a hostile value linear.
    if (this.findings.length >= 100 && this.findings.some((finding) => finding.code === code)) return;
    this.findings.push({ code, trail: [...this.#trail.slice(0, depth), step] });
  }

  #isHarmless(text: string, depth: number, step: string | number): boolean {
    const code = leakOfText(text) ?? this.#alsoInText?.(text);
    if (code) this.#found(code, depth, step);
    return !code;
  }

  #descend(value: object, depth: number, step: string | number, inPayload: boolean, inAnswer: boolean): void {
    if (depth >= LIMITS.jsonDepth) return this.#found(TOO_DEEP, 1, this.#trail[1]!);
    this.#trail[depth] = step;
    this.#walk(value, depth + 1, inPayload, inAnswer);
  }

  #walk(value: object, depth: number, inPayload: boolean, inAnswer: boolean): void {
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) {
        const item: unknown = value[index];
        if (typeof item === "string") this.#isHarmless(item, depth, index);
        else if (typeof item === "object" && item !== null) this.#descend(item, depth, index, inPayload, inAnswer);
      }
      return;
    }
    const object = value as JsonObject;
    if (typeof object.kind === "string") inAnswer = object.kind === "user_interaction_answered";
    for (const key in object) {
      const facts = keyFacts.get(key) ?? learn(key);
      if (facts.forbidden && inPayload) this.#found(FORBIDDEN_FIELD, depth, key);
      if (facts.leak && (inAnswer || facts.leak !== USER_INPUT_LEAK)) this.#found(facts.leak, depth, key);
      const item = object[key];
      if (typeof item === "string") {
        if (item === facts.harmless && !this.#alsoInText) continue;
        if (this.#isHarmless(item, depth, key) && item.length <= 256) facts.harmless = item;
      } else if (typeof item === "object" && item !== null) {
        this.#descend(item, depth, key, inPayload || (depth === 0 && key === "payload"), inAnswer);
      }
    }
  }
}
