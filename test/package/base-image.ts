import { chmodSync, cpSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { run } from "../support/processes.js";
import { PREBUILDS_VARIABLE, writePrebuild } from "./native-module.js";

const PROGRAMS = ["sh", "env", "chmod", "ln", "mkdir", "rm"];
const CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt";

const pathOf = async (program: string) => realpathSync((await run("which", [program])).trim());

/** Lays out a root file system with this machine's Node and npm, and returns the variables that it needs. */
export async function writeBase(root: string): Promise<Record<string, string>> {
  const copy = (from: string, to = from) => cpSync(from, join(root, to), { recursive: true, dereference: true });
  for (const folder of ["tmp", "root", "var/lib", "usr/local/bin"]) mkdirSync(join(root, folder), { recursive: true });
  chmodSync(root, 0o755);
  const binaries = [[process.execPath, "/usr/local/bin/node"]];
  for (const program of PROGRAMS) binaries.push([await pathOf(program), `/usr/bin/${program}`]);
  for (const [from, to] of binaries) {
    copy(from, to);
    for (const library of (await run("ldd", [from])).match(/\/\S+/g)!) copy(library);
  }
  symlinkSync("usr/bin", join(root, "bin"));
  copy(dirname(dirname(await pathOf("npm"))), "/usr/local/lib/node_modules/npm");
  symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm"));
  copy(CERTIFICATES);
  await writePrebuild(join(root, "prebuilds"));
  return {
    PATH: "/usr/local/bin:/usr/bin",
    HOME: "/root",
    [PREBUILDS_VARIABLE]: "/prebuilds",
    npm_config_registry: (await run("npm", ["config", "get", "registry"])).trim(),
    npm_config_cafile: CERTIFICATES,
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
  };
}
