// What a value must look like to be exported. No pattern admits a quote, a backslash or a control character:
// the JSON encoder relies on that.
import { SPAN_LIMITS } from "../limits.js";
import type { Scalar } from "../otlp/fields.js";
import { hasRandomWord, readsAsName } from "./random-words.js";
import type { FieldClass } from "../model/mappings.js";

/** The prefixes that providers give their keys. */
const KEY_FORMATS = [
  String.raw`[sr]k[-_](?:live|test|proj|ant|or)[-_]|sk-[\w-]{16}|sk-(?=[\w-]*\d)[\w-]{6}`,
  String.raw`gh[pousr]_\w{16}|github_pat_|glpat-|xox[a-z]-|xapp-\d|(?:AKIA|ASIA)[A-Z0-9]{12}|AIza[\w-]{20}|ya29\.`,
  String.raw`(?:hf|npm|gsk|whsec|r8|dop_v1|shpat|lsv2_pt)_[A-Za-z0-9]{20}|(?:xai|pplx|pypi|nvapi|tvly)-(?:dev-)?\w{16}`,
  String.raw`hvs\.[\w-]{16}|dapi[0-9a-f]{32}|SG\.[\w-]{16}|eyJ[\w-]{8,}\.[\w-]{4,}\.|-----BEGIN [A-Z ]*PRIVATE KEY`,
];
const CREDENTIAL = new RegExp(`(?<![A-Za-z0-9])(?:${KEY_FORMATS.join("|")})`);
/** Key prefixes that begin names too, as in `sk-learn-text-classifier`. */
const PREFIXED_WORDS = /(?<![A-Za-z0-9])(?:sk-|hf_|npm_|xai-|pypi-)(?!live|test|proj|ant|or[-_])([\w-]+)/g;
const REF_TYPE = "(?:tool|agent|skill|strategy|function|module|trigger|memory|type)";
const MODEL_SIZE = String.raw`(?:\d+x|e)?\d+(?:\.\d+)?[bm](?:-[\w.-]+)?`;
const MODEL_BUILD = String.raw`(?:i?q\d_\w+|b?fp?(?:8|16|32)|int[48]|mxfp4|latest|sha256:[0-9a-f]{12,64})`;
/** Text that labels a secret, or a user and password before a host. A ref or a model with a version has that shape too. */
const LABELLED_SECRETS = [
  String.raw`TOUBA_SHOULD_NOT_LEAK|sk-live-|\bbearer[ :][\w.~+/-]{8}`,
  String.raw`(?:passw(?:or)?d|secret|token|api[_-]?key|database_url)=\S|(?:^|\|)(?:passw(?:or)?d|api[_-]?key|token):\S`,
  String.raw`://[^\s/:@]*:[^\s/@]+@`,
  String.raw`(?:^|\|)(?!${REF_TYPE}:)[\p{L}\p{M}\p{N}_.-]+:(?!${MODEL_SIZE}@)[^\s/:@]+@(?!${MODEL_BUILD}$)[a-z]`,
];
const CREDENTIAL_WORDS = new RegExp(LABELLED_SECRETS.join("|"), "iu");

export function looksLikeCredential(text: string): boolean {
  return CREDENTIAL.test(text) || CREDENTIAL_WORDS.test(text) || (text.length >= 32 && hasRandomWord(text));
}

const PATH_SHAPES = [
  // A slash that begins a word, alone or after ~, a variable or dots.
  String.raw`(?:^|[\s:=,<([@"'#+_|-])(?:~\w*|\$[A-Z_]+|\.{1,2})?/(?!/)[^\s/]|\w//\w`,
  String.raw`(?<![A-Za-z0-9])[A-Za-z]:[\\/]|\\\\[\w.$-]+\\|\bfile:/|/\.\./|/(?:home|Users)/[^/]+/`,
];
const LOCAL_PATH = new RegExp(PATH_SHAPES.join("|"));

/** URLs, and Touba's handles that contain a program's literal text. */
const CARRIES_DATA = /:\/\/|(?:^|[:|])literal:/;
/** An e-mail address in any script, at a domain or an IP address. A version or a weights file after the @ is neither. */
const ADDRESS =
  /[^:/]@(?:(?!v?\d+\.\d+\.\d+[-+]|[\w.-]+\.gguf$)(?:[\p{L}\p{M}\p{N}_-]+\.)+\p{L}[\p{L}\p{M}]|\[|\d+\.\d+\.\d+\.\d)/u;
const NAME = /^[\p{L}\p{N}_@$-][\p{L}\p{M}\p{N}_.:/@#$+<>[\],?|-]*$/u;
const CODE = /^[\w@][\w.:/@+[\]-]{0,199}$/;
/** Touba's own random ids. They cannot hold a secret and are too many to cache, so they skip the slower checks. */
const RANDOM_ID =
  /^(?:run-|invocation:|human:)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:\/(?:parallel-|group-)?\d+)*$/;
const DIGEST = /^(?:sha256:)?[0-9a-f]{32,128}$/;
const TIME = /^\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d))?$/;
const DECIMAL = /^\d{1,15}$/;

const isHarmless = (text: string): boolean =>
  !CARRIES_DATA.test(text) &&
  !(text.includes("@") && ADDRESS.test(text)) &&
  !LOCAL_PATH.test(text) &&
  !looksLikeCredential(text);

/** A programmer chose a ref's words, so a prefix like a key's does not count where only words follow it. */
const withoutNamePrefixes = (ref: string): string =>
  ref.replace(PREFIXED_WORDS, (whole, rest: string) => (readsAsName(rest) ? rest : whole));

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
      return NAME.test(value) && isHarmless(withoutNamePrefixes(value)) ? value : undefined;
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
