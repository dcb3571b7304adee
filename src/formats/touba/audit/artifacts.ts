import { hash } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { causeOf, UsageError } from "../../../errors.js";
import { isObject } from "../../../json.js";

export interface JsonFile {
  json: unknown;
  /** Of the file's text. */
  digest: string;
}

export interface Source {
  /** As Touba names it: by the `source_id` that refers to it, and until one does by its base name. */
  id: string;
  path: string;
  text: string;
}

function textOf(path: string, flag: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new UsageError(`${flag}: cannot read ${path}: ${causeOf(error)}`);
  }
}

export function readJsonFile(path: string, flag: string): JsonFile {
  const text = textOf(path, flag);
  try {
    return { json: JSON.parse(text.replace(/^\ufeff/, "")), digest: hash("sha256", text) };
  } catch {
    // The parser's message would quote the file.
    throw new UsageError(`${flag}: ${path} is not one valid JSON value`);
  }
}

export function readSources(given: string[]): Source[] {
  const files = given.map((path) => ({ path: resolve(path), text: textOf(path, "--source") }));
  if (new Set(files.map(({ path }) => realpathSync(path))).size < files.length)
    throw new UsageError("--source: SourceArtifactDuplicate: give each file once");
  return files.map((file) => ({ ...file, id: basename(file.path) })).sort((a, b) => (a.path < b.path ? -1 : 1));
}

export const inOrderOfIds = (sources: Source[]): Source[] => sources.toSorted((a, b) => (a.id < b.id ? -1 : 1));

export const sourcesDigest = (sources: Source[]): string =>
  hash(
    "sha256",
    JSON.stringify(inOrderOfIds(sources).map(({ id, text }) => ({ source_id: id, digest: hash("sha256", text) }))),
  );

/** The names in a manifest that 0.1.0 made: each path from the folder that all the sources share. */
export function namedFromSharedFolder(sources: Source[]): Source[] {
  let shared = dirname(sources[0]?.path ?? "");
  while (shared !== dirname(shared) && sources.some(({ path }) => !path.startsWith(shared + sep)))
    shared = dirname(shared);
  return sources.map((source) => ({ ...source, id: relative(shared, source.path).replaceAll(sep, "/") }));
}

/** A resolved path has no empty, `.` or `..` component, so an id with one matches nothing. */
export function sourcesNamed(id: string, sources: Source[]): Source[] {
  if (isAbsolute(id)) return sources.filter(({ path }) => path === id);
  return id.includes("\\") ? [] : sources.filter(({ path }) => path.replaceAll(sep, "/").endsWith(`/${id}`));
}

/** Every `source_ref.source_id`, at any depth. */
export function sourceIdsIn(value: unknown): Set<string> {
  const ids = new Set<string>();
  for (const stack = [value]; stack.length;) {
    const item = stack.pop();
    if (typeof item !== "object" || item === null) continue;
    if ("source_ref" in item && isObject(item.source_ref) && typeof item.source_ref.source_id === "string")
      ids.add(item.source_ref.source_id);
    for (const child of Object.values(item)) if (typeof child === "object") stack.push(child);
  }
  return ids;
}
