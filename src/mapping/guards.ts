// What a value must look like to be exported. No pattern admits a quote, a backslash or a control character:
// the JSON encoder relies on that.
import { SPAN_LIMITS } from "../limits.js";
import type { Scalar } from "../otlp/fields.js";

export const EXPORTED_CLASSES = [
  "ref",
  "list-of-ref",
  "code",
  "id",
  "count",
  "number",
  "bool",
  "digest",
  "time",
] as const;
/** `text` may be private and `omit` is not worth sending. Both mark a field as known. */
export const FIELD_CLASSES = [...EXPORTED_CLASSES, "text", "omit"] as const;
export type FieldClass = (typeof FIELD_CLASSES)[number];

const CREDENTIAL = new RegExp(
  [
    String.raw`(?<![A-Za-z0-9])(?:[sr]k[-_](?:live|test|proj|ant|or)[-_]|sk-[\w-]{16}|gh[pousr]_\w{16}|github_pat_|glpat-|xox[a-z]-|xapp-\d`,
    String.raw`(?:AKIA|ASIA)[A-Z0-9]{12}|AIza[\w-]{20}|ya29\.|(?:hf|npm|gsk|whsec|r8|dop_v1|shpat|lsv2_pt)_[A-Za-z0-9]{20}|(?:xai|pplx|pypi)-[A-Za-z0-9]{20}`,
    String.raw`SG\.[\w-]{16}|eyJ[\w-]{8,}\.[\w-]{4,}\.|-----BEGIN [A-Z ]*PRIVATE KEY)`,
  ].join("|"),
);
const CREDENTIAL_WORDS =
  /TOUBA_SHOULD_NOT_LEAK|sk-live-|\bbearer[ :][\w.~+/-]{8}|:\/\/[^\s/:@]*:[^\s/@]+@|(?:passw(?:or)?d|secret|token|api[_-]?key|database_url)=\S|^(?:passw(?:or)?d|api[_-]?key):\S/i;
const LONG_WORD = /[A-Za-z0-9]{32,}/g;

/** Random keys mix both cases with digits; long names have few digits, and hashes have one case. */
function hasRandomWord(text: string): boolean {
  return (text.match(LONG_WORD) ?? []).some(
    (word) => /[a-z]/.test(word) && /[A-Z]/.test(word) && /(?:\d+\D+){3}/.test(word),
  );
}

export function looksLikeCredential(text: string): boolean {
  return CREDENTIAL.test(text) || CREDENTIAL_WORDS.test(text) || (text.length >= 32 && hasRandomWord(text));
}

const LOCAL_PATH =
  /(?:^|[\s:=,<([@"'])(?:~\w*|\.{1,2})?\/(?!\/)[^\s/]|(?<![A-Za-z0-9])[A-Za-z]:[\\/]|\\\\[\w.$-]+\\|\bfile:\/|\/\.\.\/|\/(?:home|Users)\/[^/]+\//;

export const looksLikeLocalPath = (text: string): boolean => LOCAL_PATH.test(text);

/** URLs, e-mail addresses, and Touba's handles that contain a program's literal text. */
const CARRIES_DATA = /:\/\/|\w@[\w-]+\.[A-Za-z]{2}|(?:^|:)literal:/;
const NAME = /^[\p{L}\p{N}_@$][\p{L}\p{M}\p{N}_.:/@#$+<>[\],?-]*$/u;
const CODE = /^[\w@][\w.:/@+-]{0,199}$/;
/** Touba's own random ids, which are too many to cache and cannot hold anything else. */
const RANDOM_ID =
  /^(?:run-|invocation:|human:)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:\/(?:parallel-|group-)?\d+)*$/;
const DIGEST = /^(?:sha256:)?[0-9a-f]{32,128}$/;
const TIME = /^\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d))?$/;
const DECIMAL = /^\d{1,15}$/;

const isHarmless = (text: string): boolean =>
  !CARRIES_DATA.test(text) && !looksLikeLocalPath(text) && !looksLikeCredential(text);

/** The value as it may be exported, or undefined. For a list, this judges one item. */
export function guard(fieldClass: FieldClass, value: unknown): Scalar | undefined {
  if (typeof value === "number") {
    return (fieldClass === "count" || fieldClass === "number") && Number.isFinite(value) ? value : undefined;
  }
  if (typeof value === "boolean") return fieldClass === "bool" ? value : undefined;
  if (typeof value !== "string" || value.length > SPAN_LIMITS.valueLength) return undefined;
  switch (fieldClass) {
    case "ref":
    case "list-of-ref":
    case "id":
      return RANDOM_ID.test(value) || (NAME.test(value) && isHarmless(value)) ? value : undefined;
    case "code":
      return CODE.test(value) && isHarmless(value) ? value : undefined;
    case "count":
      return DECIMAL.test(value) ? Number(value) : undefined;
    case "digest":
      return DIGEST.test(value) ? value : undefined;
    case "time":
      return TIME.test(value) ? value : undefined;
    default:
      return undefined;
  }
}
