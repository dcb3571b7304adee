import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const ASSETS = new Map<string, [file: string, type: string]>([
  ["/", ["index.html", "text/html; charset=utf-8"]],
  ["/console.js", ["console.js", "text/javascript; charset=utf-8"]],
  ["/console.css", ["console.css", "text/css; charset=utf-8"]],
  ["/icon.svg", ["icon.svg", "image/svg+xml"]],
]);

export const ASSET_PATHS = [...ASSETS.keys()];

/** The console's files hold no data, so they need no token. */
export async function consoleAsset(path: string): Promise<{ type: string; body: Buffer }> {
  const [file, type] = ASSETS.get(path)!;
  // `#worker` resolves into dist, whether this code runs from there or from the sources.
  const dist = dirname(createRequire(import.meta.url).resolve("#worker"));
  return { type, body: await readFile(join(dist, "console", file)) };
}
