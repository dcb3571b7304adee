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

/** The prefixes that providers give their keys. */
const KEY_FORMATS = [
  String.raw`[sr]k[-_](?:live|test|proj|ant|or)[-_]|sk-[\w-]{16}|sk-(?=[\w-]*\d)[\w-]{6}`,
  String.raw`gh[pousr]_\w{16}|github_pat_|glpat-|xox[a-z]-|xapp-\d|(?:AKIA|ASIA)[A-Z0-9]{12}|AIza[\w-]{20}|ya29\.`,
  String.raw`(?:hf|npm|gsk|whsec|r8|dop_v1|shpat|lsv2_pt)_[A-Za-z0-9]{20}|(?:xai|pplx|pypi|nvapi|tvly)-(?:dev-)?\w{16}`,
  String.raw`hvs\.[\w-]{16}|dapi[0-9a-f]{32}|SG\.[\w-]{16}|eyJ[\w-]{8,}\.[\w-]{4,}\.|-----BEGIN [A-Z ]*PRIVATE KEY`,
];
const CREDENTIAL = new RegExp(`(?<![A-Za-z0-9])(?:${KEY_FORMATS.join("|")})`);
/** Text that labels a secret, or a user and password before a host. A ref with a version has that last shape too. */
const LABELLED_SECRETS = [
  String.raw`TOUBA_SHOULD_NOT_LEAK|sk-live-|\bbearer[ :][\w.~+/-]{8}`,
  String.raw`(?:passw(?:or)?d|secret|token|api[_-]?key|database_url)=\S|^(?:passw(?:or)?d|api[_-]?key|token):\S`,
  String.raw`://[^\s/:@]*:[^\s/@]+@|^(?!(?:tool|agent|skill|strategy|function|module|trigger|memory|type):)[\w.-]+:[^\s/:@]+@[a-z]`,
];
const CREDENTIAL_WORDS = new RegExp(LABELLED_SECRETS.join("|"), "i");
const LONG_WORD = /^[A-Za-z0-9+/]{40}$|[A-Za-z0-9]{32,}/g;

/** Random keys mix both cases with digits. Long names are mostly runs of small letters, and hashes have one case. */
function hasRandomWord(text: string): boolean {
  const isRandom = (word: string): boolean =>
    /[a-z]/.test(word) &&
    /[A-Z]/.test(word) &&
    /\d/.test(word) &&
    (word.replace(/[a-z]{3,}/g, "").length > 0.55 * word.length || /[a-z]{16}/.test(word));
  return (text.match(LONG_WORD) ?? []).some(isRandom);
}

export function looksLikeCredential(text: string): boolean {
  return CREDENTIAL.test(text) || CREDENTIAL_WORDS.test(text) || (text.length >= 32 && hasRandomWord(text));
}

const PATH_SHAPES = [
  // A slash that begins a word, alone or after ~, a variable or dots.
  String.raw`(?:^|[\s:=,<([@"'#+_-])(?:~\w*|\$[A-Z_]+|\.{1,2})?/(?!/)[^\s/]|\w//\w`,
  String.raw`(?<![A-Za-z0-9])[A-Za-z]:[\\/]|\\\\[\w.$-]+\\|\bfile:/|/\.\./|/(?:home|Users)/[^/]+/`,
];
const LOCAL_PATH = new RegExp(PATH_SHAPES.join("|"));

export const looksLikeLocalPath = (text: string): boolean => LOCAL_PATH.test(text);

/** URLs, e-mail addresses, and Touba's handles that contain a program's literal text. */
const CARRIES_DATA = /:\/\/|\w@[\w-]+\.[A-Za-z]{2}|(?:^|:)literal:/;
const NAME = /^[\p{L}\p{N}_@$-][\p{L}\p{M}\p{N}_.:/@#$+<>[\],?-]*$/u;
const CODE = /^[\w@][\w.:/@+[\]-]{0,199}$/;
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
