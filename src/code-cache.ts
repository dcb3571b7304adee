// Compiling a bundle is a fifth of a short command. So the build keeps V8's bytecode beside it, as Node 20 cannot itself.
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Script } from "node:vm";

/** V8 checks only its version and flags, and bytecode from another build of Node could crash it. */
const cachePathOf = (bundle: string): string =>
  `${bundle}.${process.version}-${process.arch}-${statSync(process.execPath).size}.cache`;

const compile = (bundle: string, cachedData?: Buffer): Script =>
  new Script(`(function (require, __filename) {${readFileSync(bundle, "utf8")}\n})`, { filename: bundle, cachedData });

/** Runs a CommonJS bundle that exports nothing. */
export function runBundle(bundle: string): void {
  const cache = cachePathOf(bundle);
  const script = compile(bundle, existsSync(cache) ? readFileSync(cache) : undefined);
  script.runInThisContext()(createRequire(bundle), bundle);
}

/** The path goes into the cache, so give a relative one. */
export function writeCodeCache(bundle: string): void {
  const { setFlagsFromString } = process.getBuiltinModule("node:v8");
  // V8 would otherwise compile each function at its first call, and leave it out of the cache.
  setFlagsFromString("--no-lazy");
  const script = compile(bundle);
  setFlagsFromString("--lazy");
  writeFileSync(cachePathOf(bundle), script.createCachedData());
}
