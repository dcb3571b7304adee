// Where touba-otel refuses to write.
import { statSync } from "node:fs";
import { resolve, sep } from "node:path";
import { UsageError } from "../errors.js";
import { identityOf } from "../sources/file-entry.js";
import { isDatabase } from "../formats/touba/journal/index.js";

export function outsideTouba(path: string, what: string): string {
  if (!resolve(path).split(sep).includes(".touba")) return path;
  throw new UsageError(
    `${what} ${path} is inside .touba, where a file of ours would make \`touba state adopt\` refuse the project. Choose another place`,
  );
}

/** Undefined for anything but a file. A path that cannot be used is reported by whatever opens it. */
function fileAt(path: string): string | undefined {
  try {
    const stats = statSync(path);
    return stats.isFile() ? identityOf(stats) : undefined;
  } catch {
    return undefined;
  }
}

/** A journal or an archive may lie anywhere, under any name. `where` names the setting that gave the path. */
export function checkOutputFile(path: string, where: string, inputs: string[] = []): void {
  const target = fileAt(outsideTouba(path, "the output file"));
  if (!target) return;
  if (isDatabase(path)) throw new UsageError(`${where} ${path} is a database, which it would damage`);
  if (inputs.some((input) => fileAt(input) === target))
    throw new UsageError(`${where} ${path} is also an input, which it would replace`);
}
