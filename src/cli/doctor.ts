import { existsSync } from "node:fs";
import type { Layers } from "../config/layers.js";
import { watchSettings } from "../config/settings.js";
import { examine } from "../daemon/doctor/doctor.js";
import { settingFindings } from "../config/setting-findings.js";
import { printable } from "../text.js";
import { print } from "./terminal.js";

export async function run(layers: Layers, paths: string[]): Promise<number> {
  const isInProject = !paths.length && !layers.pathsInFile("paths") && existsSync(".touba");
  // The warnings about settings are among the findings.
  layers.logSink = () => undefined;
  const settings = await watchSettings(layers, isInProject ? [".touba"] : paths);
  const findings = [...(await examine(settings)), ...settingFindings(layers, settings)];
  const ok = findings.every(({ level }) => level !== "problem");
  if (layers.flags.json) print(JSON.stringify({ ok, findings }, null, 2));
  else for (const { level, subject, message } of findings) print(printable(`${level.padEnd(8)}${subject}: ${message}`));
  return Number(!ok);
}
