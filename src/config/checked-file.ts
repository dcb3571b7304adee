import { readFileSync } from "node:fs";
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from "yaml";
import type { z } from "zod";
import { causeOf, UsageError } from "../errors.js";
import { printable } from "../text.js";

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
  const document = parseDocument(text, { lineCounter: lines, prettyErrors: false });
  const lineAt = (offset: number): string => `${path}:${lines.linePos(offset).line}`;
  const [broken] = document.errors;
  if (broken)
    throw new UsageError(
      `${lineAt(broken.pos[0])}: is not valid YAML or JSON (${broken.code.toLowerCase().replaceAll("_", " ")})`,
    );
  const locate = (keys: PropertyKey[]): string =>
    `${lineAt(offsetOf(document, keys))}: ${printable(keys.join(".")) || "the file"}`;
  let content: unknown;
  try {
    content = document.toJS() ?? {};
  } catch {
    throw new UsageError(
      `${path}: has an alias (*name) that cannot be resolved; put values that begin with * in quotes`,
    );
  }
  const result = schema.safeParse(content);
  if (result.success) return { value: result.data, locate };
  const mistakes = result.error.issues.flatMap(mistakesOf).slice(0, MAX_ISSUES);
  throw new UsageError(mistakes.map(({ path: keys, message }) => `${locate(keys)}: ${message}`).join("\n"));
}
