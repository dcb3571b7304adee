// Finds the state folder. Without `--state-dir`, each project has its own. Nothing here writes: see `claimStateDir`.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { OperatorError, UsageError } from "../errors.js";
import { shellWord } from "../shell-word.js";
import type { Layers } from "./layers.js";
import { contains, overlap, projectOf, realPath, rootOf, scopeOf } from "./scope.js";
import { folderChoices, folderOf, newFolder, type StateFolder, stateFolders } from "./state-folders.js";
import { lastUseOf } from "./state-use.js";
import { outsideTouba } from "./written-paths.js";

export function stateHomeOf(layers: Layers): string {
  const xdg = layers.variable("XDG_STATE_HOME")?.text;
  const base = xdg && isAbsolute(xdg) ? xdg : join(homedir(), ".local", "state");
  return outsideTouba(resolve(base, "touba-otel"), "the state folder");
}

/** For a command that runs outside any project: the state folder whose sources overlap `here`, or else the only one. */
function folderNear(here: string, folders: StateFolder[]): StateFolder {
  const current = folders.filter(({ foreignSources }) => !foreignSources.length);
  const alive = current.filter(({ claim }) => claim.sources.some((source) => existsSync(source)));
  const near = alive.filter(({ claim }) => overlap(claim.sources, [here]));
  const only = [near, alive, current, folders].find(({ length }) => length)!;
  if (only.length === 1) return only[0]!;
  throw new UsageError(
    `this folder is in no project. Run the command in one, or add one of these:${folderChoices(only)}`,
  );
}

/** The folder of the config file's paths, or else of the project that the command runs in. */
function currentFolder(layers: Layers, folders: StateFolder[], home: string): StateFolder {
  const configured = layers.pathsInFile("paths") ?? [];
  const project = configured.length ? undefined : projectOf(".");
  if (!configured.length && !project) return folderNear(realPath("."), folders);
  const found =
    folderOf(project ? { projects: [project], sources: [] } : scopeOf(configured), folders, home) ??
    folders.find(({ claim }) => project && (claim.startedIn === project || isInside(claim.sources, project)));
  if (found) return found;
  throw new OperatorError(
    "StateMissing",
    `nothing has watched ${project ? `the project ${rootOf(project)}` : configured.join(", ")}. Start \`touba-otel watch\` ` +
      `on it, or give its daemon's --state-dir. The default state folders are:${folderChoices(folders)}`,
  );
}

/** Sources that were in no project when they were first watched may have become part of one. */
const isInside = (sources: string[], project: string): boolean =>
  sources.some((source) => projectOf(source) === project);

/** `status --wait` guards an archive, so it must not answer for a daemon that does not read the project's journal. */
function checkWatched({ path, claim }: StateFolder): void {
  const project = projectOf(".");
  const use = lastUseOf(path);
  if (!project || !use?.paths.length) return;
  const journal = realPath(join(project, "traces.sqlite"));
  if ([...use.paths, ...use.journals].some((watched) => contains(realPath(watched), journal))) return;
  const { projects } = scopeOf(use.paths);
  const isForProject = projects.includes(project) || !projects.length || !claim.projects.includes(project);
  if (isForProject && !existsSync(journal)) return;
  throw new OperatorError(
    "JournalNotWatched",
    `the daemon watches ${use.paths.join(", ")}, and not ${journal}, so its runs are not known to be delivered. ` +
      `Restart it with ${shellWord(project)} among its paths, or add --state-dir ${shellWord(path)} to wait for it as it is`,
  );
}

/**
 * The state folder of a daemon that will watch `paths`. Without `paths`, that of the project that the command runs in,
 * or an `OperatorError` if it has none. An empty list is treated the same, but gives the state home in place of the error.
 */
export function stateDirOf(layers: Layers, paths?: string[]): string {
  const given = layers.setting("state-dir");
  if (given) return outsideTouba(resolve(given.text), "the state folder");
  const home = stateHomeOf(layers);
  const folders = stateFolders(home);
  if (!folders.length) return home;
  if (paths?.length) {
    const scope = scopeOf(paths);
    return folderOf(scope, folders, home)?.path ?? newFolder(scope, folders, home);
  }
  try {
    const folder = currentFolder(layers, folders, home);
    if (layers.flags.wait) checkWatched(folder);
    return folder.path;
  } catch (error) {
    if (paths && error instanceof OperatorError) return home;
    throw error;
  }
}
