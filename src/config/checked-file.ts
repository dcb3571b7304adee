import { readFileSync } from "node:fs";
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from "yaml";
import type { z } from "zod";
import { causeOf, UsageError } from "../errors.js";

const MAX_ISSUES = 5;

interface Mistake {
  path: PropertyKey[];
  message: string;
}

/** Of a union's branches, the one that got furthest into the value explains it best. */
function mistakesOf(issue: z.core.$ZodIssue): Mistake[] {
  if (issue.code === "unrecognized_keys")
    return issue.keys.map((key) => ({ path: [...issue.path, key], message: "is not a known key" }));
  if (issue.code === "invalid_key") return [{ path: issue.path, message: issue.issues[0]!.message }];
  const inner =
    issue.code === "invalid_union"
      ? issue.errors
          .flat()
          .flatMap(mistakesOf)
          .find(({ path }) => path.length)
      : undefined;
  return [inner ? { path: [...issue.path, ...inner.path], message: inner.message } : issue];
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
};

function inPlainWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === null || issue.input === "") return "has no value; give it one, or remove it";
  if (issue.code === "invalid_type") return `must be ${TYPE_NAMES[issue.expected] ?? "keys with values"}`;
  if (issue.code === "invalid_value") return `must be one of ${issue.values.join(", ")}`;
  return undefined;
}

/** The parser's own messages can quote the file, and its codes are jargon. */
function syntaxFault(code: string): string {
  if (code.endsWith("IMPLICIT_KEY")) return "check the indentation, and that each key has a line, a colon and a space";
  return code.toLowerCase().replaceAll("_", " ");
}

const wantsText = (issue: z.core.$ZodIssue): boolean =>
  issue.code === "invalid_union"
    ? issue.errors.flat().some((inner) => !inner.path.length && wantsText(inner))
    : issue.code === "invalid_type" && issue.expected === "string";

/** Where text is wanted, `0`, `1.10` and `true` mean what was typed. */
function keepAsTyped(document: Document, issues: z.core.$ZodIssue[]): void {
  for (const { path } of issues.filter(wantsText)) {
    const node = document.getIn(path, true);
    if (isScalar(node) && node.value !== null) node.value = node.source;
  }
}

/** A key for a message. One that is not a plain name may hold a secret, as when a colon is missing, so it is masked. */
const shown = (key: PropertyKey): string => (/^[\w$.-]{1,100}$/.test(String(key)) ? String(key) : "*");

/** Where a key stands, or else the nearest thing around it that exists. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  if (!path.length) return 0;
  const holder = document.getIn(path.slice(0, -1), true);
  const node = isMap(holder)
    ? holder.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
    : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}

export interface CheckedFile<T> {
  value: T;
  /** `file:line: key.path`, for a message about that key. */
  locate(path: PropertyKey[]): string;
}

/** Reads a YAML or JSON file and holds it to a schema. Messages name lines and keys, and quote nothing: it may hold secrets. */
export function readCheckedFile<T>(path: string, schema: z.ZodType<T>): CheckedFile<T> {
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw new UsageError(
      `${path}: ${error instanceof TypeError ? "is not UTF-8 text; save it as UTF-8" : causeOf(error)}`,
    );
  }
  const lines = new LineCounter();
  const document = parseDocument(text, { lineCounter: lines, prettyErrors: false, merge: true, logLevel: "error" });
  const lineAt = (offset: number): string => `${path}:${lines.linePos(offset).line}`;
  // A tag that is not understood, such as !env, is only a warning to the parser.
  const [broken] = [...document.errors, ...document.warnings];
  if (broken) throw new UsageError(`${lineAt(broken.pos[0])}: is not valid YAML or JSON (${syntaxFault(broken.code)})`);
  const locate = (keys: PropertyKey[]): string =>
    `${lineAt(offsetOf(document, keys))}: ${keys.map(shown).join(".") || "the file"}`;
  const check = (): z.ZodSafeParseResult<T> => {
    try {
      // The round trip fails for an alias inside its own anchor, which the schema would let through.
      return schema.safeParse(JSON.parse(JSON.stringify(document.toJS() ?? {})), { error: inPlainWords });
    } catch {
      throw new UsageError(
        `${path}: has an alias (*name) that cannot be resolved; put values that begin with * in quotes`,
      );
    }
  };
  let result = check();
  if (!result.success) {
    keepAsTyped(document, result.error.issues);
    result = check();
  }
  if (result.success) return { value: result.data, locate };
  const mistakes = result.error.issues.flatMap(mistakesOf).slice(0, MAX_ISSUES);
  throw new UsageError(mistakes.map(({ path: keys, message }) => `${locate(keys)}: ${message}`).join("\n"));
}
