// The default state folders: the home, which the first project takes, and one in `<home>/projects` for each other.
// A folder's claim, in its `project.json`, says whose it is. Version 0.1.0 wrote none, and let projects share the home.
import { hash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { UsageError } from "../errors.js";
import { shellWord } from "../shell-word.js";
import { fingerprintOf, isRelated, rootOf, type Scope, scopeOf } from "./scope.js";
import { lastUseOf } from "./state-use.js";

/** All that the daemons of a folder have watched. */
export interface Claim extends Scope {
  /** By project, to know one that has been moved. */
  fingerprints: Record<string, string | undefined>;
  /** The project that `watch` was run in, if its paths lie in none. */
  startedIn?: string | undefined;
}

export interface StateFolder {
  path: string;
  /** For a folder without a claim, what its last daemon watched. */
  claim: Claim;
  /** The existing sources of other projects that 0.1.0 also read into this folder. */
  foreignSources: string[];
  /** Its state cannot be read, so it may be anyone's. */
  isUnreadable: boolean;
}

export const projectsFolder = (home: string): string => join(home, "projects");
const claimPath = (folder: string): string => join(folder, "project.json");

export function writeClaim(folder: string, claim: Claim): void {
  writeFileSync(`${claimPath(folder)}.new`, `${JSON.stringify(claim, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(`${claimPath(folder)}.new`, claimPath(folder));
}

/** Undefined if the claim is missing or damaged. The paths that the state remembers are then used in its place. */
function readClaim(folder: string): Claim | undefined {
  try {
    const claim = JSON.parse(readFileSync(claimPath(folder), "utf8")) as Claim;
    return Array.isArray(claim.projects) && Array.isArray(claim.sources) && claim.fingerprints ? claim : undefined;
  } catch {
    return undefined;
  }
}

function folderAt(path: string): StateFolder[] {
  const claim = readClaim(path);
  if (claim) return [{ path, claim, foreignSources: [], isUnreadable: false }];
  const use = lastUseOf(path);
  if (use && !use.paths.length) return [];
  const scope = scopeOf(use?.paths ?? []);
  const foreignSources = use?.earlierSources.filter(
    (source) => existsSync(source) && !isRelated(scopeOf([source]), scope),
  );
  return [{ path, claim: { ...scope, fingerprints: {} }, foreignSources: foreignSources ?? [], isUnreadable: !use }];
}

/** The default state folders that are in use. */
export function stateFolders(home: string): StateFolder[] {
  const below = existsSync(projectsFolder(home)) ? readdirSync(projectsFolder(home), { withFileTypes: true }) : [];
  const names = below.filter((entry) => !entry.isFile() && !entry.name.startsWith(".")).map(({ name }) => name);
  return [home, ...names.sort().map((name) => join(projectsFolder(home), name))].flatMap(folderAt);
}

/** The former names of the projects in `scope` that have been moved. */
export function formerNames({ fingerprints }: Claim, scope: Scope): string[] {
  const present = scope.projects.map(fingerprintOf);
  return Object.keys(fingerprints).filter(
    (project) => present.includes(fingerprints[project]) && !scope.projects.includes(project),
  );
}

export function folderChoices(folders: StateFolder[]): string {
  const owner = ({ projects, sources }: Scope): string =>
    (projects.length ? projects.map(rootOf) : sources).join(", ") || "unreadable";
  return folders.map(({ path, claim }) => `\n  --state-dir ${shellWord(path)}  # ${owner(claim)}`).join("");
}

/** The folder that holds the progress of these sources. One that 0.1.0 shared serves those that have no copy of it yet. */
export function folderOf(scope: Scope, folders: StateFolder[], home: string): StateFolder | undefined {
  const related = folders.filter(({ claim }) => isRelated(claim, scope) || formerNames(claim, scope).length);
  const own = related.filter(({ foreignSources }) => !foreignSources.length);
  if (own.length > 1) {
    throw new UsageError(
      "these paths belong to projects that each have a state folder, and one daemon would send the history of the " +
        `others again. Run a daemon for each, or choose one:${folderChoices(own)}`,
    );
  }
  const wasUsed = ({ path, foreignSources, isUnreadable }: StateFolder): boolean =>
    (isUnreadable && path === home) || foreignSources.some((source) => isRelated(scopeOf([source]), scope));
  return own[0] ?? related[0] ?? folders.find(wasUsed);
}

/** The folder for sources that have none yet. */
export function newFolder({ projects, sources }: Scope, folders: StateFolder[], home: string): string {
  const isFree = (path: string): boolean => !folders.some((folder) => folder.path === path);
  if (isFree(home)) return home;
  const place = projects[0] ? rootOf(projects[0]) : sources[0]!;
  const name = basename(place).replace(/^\.|[^\w.-]/g, "_");
  for (let attempt = 0; ; attempt++) {
    const path = join(projectsFolder(home), `${name.slice(0, 40)}-${hash("sha256", place + attempt).slice(0, 8)}`);
    if (isFree(path)) return path;
  }
}
