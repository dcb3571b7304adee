import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Reply } from "../api/http.js";

const ASSETS = new Map<string, [file: string, type: string]>([
  ["/", ["index.html", "text/html; charset=utf-8"]],
  ["/console.js", ["console.js", "text/javascript; charset=utf-8"]],
  ["/console.css", ["console.css", "text/css; charset=utf-8"]],
  ["/icon.svg", ["icon.svg", "image/svg+xml"]],
]);

/** The console's files hold no data, so they need no token. Undefined for any other path. */
export async function consoleAsset(path: string): Promise<Reply | undefined> {
  const asset = ASSETS.get(path);
  if (!asset) return undefined;
  const [file, type] = asset;
  // The worker marks dist, whether this runs from there or from the sources.
  const dist = dirname(createRequire(import.meta.url).resolve("#worker"));
  return { type, body: await readFile(join(dist, "console", file)) };
}
