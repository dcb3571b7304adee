import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run } from "../support/processes.js";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
export const PREBUILDS_VARIABLE = "npm_config_better_sqlite3_local_prebuilds";

/**
 * On a user's machine, better-sqlite3's install script downloads a binary. This offers it the checkout's own in that
 * form, which needs no download and spares a minute of compiling for each install.
 */
export async function writePrebuild(folder: string): Promise<string> {
  const module = join(CHECKOUT, "node_modules", "better-sqlite3");
  const { version } = JSON.parse(readFileSync(join(module, "package.json"), "utf8"));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  mkdirSync(folder, { recursive: true });
  await run("tar", ["-czf", join(folder, name), "-C", module, "build/Release/better_sqlite3.node"]);
  return folder;
}
