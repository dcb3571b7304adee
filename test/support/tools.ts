import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const TOOLS = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "touba-otel-tools");

/** The path of a program that .ci/peers installs. */
export function peerProgram(peer: "otelcol" | "jaeger" | "phoenix", program: string = peer): string {
  const path = join(TOOLS, peer, "bin", program);
  if (!existsSync(path)) throw new Error(`${path} is missing. Run .ci/peers --install first.`);
  return path;
}
