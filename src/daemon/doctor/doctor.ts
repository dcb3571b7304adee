// Checks a set-up before it is relied on. It changes nothing but to create the state folder, and sends no span.
import { accessSync, constants, mkdirSync } from "node:fs";
import { OperatorError } from "../../errors.js";
import { diskSpace, isNearlyFull } from "../../store/eviction.js";
import { isLocked } from "../../store/lock.js";
import { checkStateFile, stateError } from "../../store/state-file.js";
import { statePath } from "../../store/store.js";
import { formatBytes } from "../../text.js";
import type { WatchSettings } from "../settings.js";
import { checkDestination, whatEachGets } from "./destinations.js";
import { type Finding, finding } from "./finding.js";
import { checkSource } from "./sources.js";

function checkState(stateDir: string): Finding {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    accessSync(stateDir, constants.W_OK);
    const version = checkStateFile(statePath(stateDir), true);
    const disk = diskSpace(stateDir);
    if (isNearlyFull(disk))
      return finding(
        "problem",
        stateDir,
        `has only ${formatBytes(disk.free)} free, so reading would wait. Free some space`,
      );
    const state = isLocked(stateDir)
      ? "in use by a running daemon"
      : version
        ? `with state in format ${version}`
        : "with no state yet";
    return finding("ok", stateDir, `is a writable state folder ${state}; ${formatBytes(disk.free)} free`);
  } catch (error) {
    const named = stateError(statePath(stateDir), error);
    if (!(named instanceof OperatorError)) throw error;
    return finding("problem", stateDir, named.message);
  }
}

export async function examine(settings: WatchSettings): Promise<Finding[]> {
  const findings: Finding[] = [];
  if (!settings.paths.length)
    findings.push(finding("warning", "sources", "none was checked. Give the paths that watch will follow"));
  for (const path of settings.paths) findings.push(...(await checkSource(path, settings)));
  return [
    ...findings,
    checkState(settings.stateDir),
    ...(await Promise.all(settings.destinations.map((destination) => checkDestination(destination, settings)))),
    ...whatEachGets(settings),
  ];
}
