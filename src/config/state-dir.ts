import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import type { Layers } from "./layers.js";
import { outsideTouba } from "./written-paths.js";

/** `paths` are those that a daemon will watch. Without them, it is the folder of the project that the command runs in. */
export function stateDirOf(layers: Layers, _paths?: string[]): string {
  const xdg = layers.variable("XDG_STATE_HOME")?.text;
  const home = (): string => (xdg && isAbsolute(xdg) ? xdg : join(homedir(), ".local", "state"));
  return outsideTouba(resolve(layers.setting("state-dir")?.text ?? join(home(), "touba-otel")), "the state folder");
}
