import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type CliOptions, runCli, tempFolder } from "./cli.js";
import { spansFromJsonLines } from "./spans.js";
import { documentOf, generateRuns, type GenerateOptions, type Segment } from "./standin/index.js";

/** Runs of one segment each. */
export const runsOf = (seed: number, count: number, options?: GenerateOptions) => [
  ...generateRuns(seed, count, { pauses: false, ...options }),
];
export const lineOf = (segment: Segment) => `${JSON.stringify(documentOf(segment))}\n`;
export const treesIn = (segments: Segment[]) => segments.map(({ tree }) => tree);

/** The run with a time that is none, in its last event but one. A journal's digests hold for it. */
export function withBadTime(segment: Segment): Segment {
  const { events } = documentOf(segment);
  events.at(-2)!.observed_at = "yesterday";
  return { ...segment, events };
}

/** A new folder with these files, dated in the past so that nothing waits for them to be finished. */
export function folderWith(files: Record<string, string | Uint8Array | object>): string {
  const folder = tempFolder();
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(
      path,
      typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content),
    );
    utimesSync(path, 1.75e9, 1.75e9);
  }
  return folder;
}

export async function convert(args: string[], options?: CliOptions) {
  const result = await runCli(["convert", ...args], options);
  return { ...result, spans: spansFromJsonLines(result.stdout) };
}

/** The value with the keys of every object in sorted order, or in its reverse. */
export function withSortedKeys(value: any, direction = 1): any {
  if (Array.isArray(value)) return value.map((item) => withSortedKeys(item, direction));
  if (typeof value !== "object" || value === null) return value;
  const keys = Object.keys(value).sort((a, b) => (a < b ? -direction : direction));
  return Object.fromEntries(keys.map((key) => [key, withSortedKeys(value[key], direction)]));
}
