// A starting daemon takes its default state folder here, under a lock, so that two that start together get two.
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isLocked, type Lock, takeLock } from "../store/lock.js";
import { stateError } from "../store/state-file.js";
import { statePath } from "../store/store.js";
import type { Layers } from "./layers.js";
import { contains, fingerprintOf, isRelated, projectOf, rootOf, type Scope, scopeOf, unionOf } from "./scope.js";
import type { WatchSettings } from "../daemon/settings.js";
import { stateHomeOf } from "./state-dir.js";
import {
  type Claim,
  folderOf,
  formerNames,
  newFolder,
  projectsFolder,
  stateFolders,
  writeClaim,
} from "./state-folders.js";

const RETRY_MILLIS = 50;

/** A claim only grows, so that a path that is left out for a while finds its progress again. */
function extendedClaim(before: Claim | undefined, scope: Scope): Claim {
  // A moved project gives up its old place, which another may take.
  const left = before ? formerNames(before, scope).map(rootOf) : [];
  const stays = (path: string): boolean => !left.some((root) => contains(root, path));
  const kept = { projects: before?.projects.filter(stays) ?? [], sources: before?.sources.filter(stays) ?? [] };
  const { projects, sources } = unionOf(kept, scope);
  const fingerprints = projects.map((project) => [project, fingerprintOf(project) ?? before?.fingerprints[project]]);
  return {
    projects,
    sources,
    fingerprints: Object.fromEntries(fingerprints) as Claim["fingerprints"],
    startedIn: scope.projects.length ? before?.startedIn : (projectOf(".") ?? before?.startedIn),
  };
}

/** Finds or makes the state folder for `scope`, and records in it that it is theirs. */
async function claim(home: string, scope: Scope): Promise<string> {
  const folders = stateFolders(home);
  const found = folderOf(scope, folders, home);
  const isLastUser = found !== undefined && isRelated(found.claim, scope);
  if (found?.foreignSources.length && !(isLastUser && isLocked(found.path))) {
    // Version 0.1.0 shared this folder. The copy is made in a draft, so that a crash leaves no half-made state.
    const own = extendedClaim(isLastUser ? found.claim : undefined, scope);
    const [draft, path] = [join(projectsFolder(home), ".draft"), newFolder(scope, folders, home)];
    rmSync(draft, { recursive: true, force: true });
    mkdirSync(draft, { mode: 0o700 });
    await (await import("./shared-state.js")).copyShare(found.path, draft, own, isLastUser);
    writeClaim(draft, own);
    renameSync(draft, path);
    return path;
  }
  // This daemon will fail to open the folder, and say why. It must leave no claim behind.
  if (found && (found.isUnreadable || isLocked(found.path))) return found.path;
  const path = found?.path ?? newFolder(scope, folders, home);
  mkdirSync(path, { recursive: true, mode: 0o700 });
  writeClaim(path, extendedClaim(found?.claim, scope));
  return path;
}

/** The settings of a daemon that is about to start, with a state folder that no other project will take. */
export async function claimStateDir(layers: Layers, settings: WatchSettings): Promise<WatchSettings> {
  if (layers.setting("state-dir")) return settings;
  const home = stateHomeOf(layers);
  let lock: Lock | undefined;
  try {
    mkdirSync(projectsFolder(home), { recursive: true, mode: 0o700 });
    while (!(lock = takeLock(projectsFolder(home)))) await sleep(RETRY_MILLIS);
    return { ...settings, stateDir: await claim(home, scopeOf(settings.paths)) };
  } catch (error) {
    throw stateError(statePath(home), error);
  } finally {
    lock?.release();
  }
}
