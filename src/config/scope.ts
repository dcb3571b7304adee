// Which projects some paths belong to. Paths are compared with their links resolved, so two names of one place are equal.
import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { Glob, hasWildcard } from "../sources/glob.js";

const TOUBA = ".touba";
const PROJECT_MARKS = [TOUBA, "touba.project.json"];

/** What a daemon watches. */
export interface Scope {
  /** A project is known by its `.touba`, which need not exist yet. */
  projects: string[];
  sources: string[];
}

/** With links resolved, as far as the path exists. */
export function realPath(path: string): string {
  const absolute = resolve(path);
  try {
    return realpathSync.native(absolute);
  } catch {
    return absolute === dirname(absolute) ? absolute : join(realPath(dirname(absolute)), basename(absolute));
  }
}

/** Whether `path` is at or below `folder`, which may be a glob. */
export const contains = (folder: string, path: string): boolean =>
  path === folder ||
  path.startsWith(folder.endsWith(sep) ? folder : folder + sep) ||
  (hasWildcard(folder) && new Glob(folder).covers(path));

export const overlap = (some: string[], others: string[]): boolean =>
  some.some((one) => others.some((other) => contains(one, other) || contains(other, one)));

function* upFrom(path: string): Generator<string> {
  yield path;
  if (path !== dirname(path)) yield* upFrom(dirname(path));
}

/** The nearest project at or above a path. A `.touba` in the home folder does not make one project of all below it. */
export function projectOf(path: string): string | undefined {
  const real = realPath(path);
  const touba = [...upFrom(real), ...upFrom(resolve(path))].find((folder) => basename(folder) === TOUBA);
  if (touba) return realPath(touba);
  const home = realPath(homedir());
  const root = [...upFrom(real)].find(
    (folder) => (folder !== home || folder === real) && PROJECT_MARKS.some((mark) => existsSync(join(folder, mark))),
  );
  return root && realPath(join(root, TOUBA));
}

export const rootOf = (project: string): string => (basename(project) === TOUBA ? dirname(project) : project);

const distinct = (items: string[]): string[] => [...new Set(items)];

export const scopeOf = (paths: string[]): Scope => ({
  projects: distinct(paths.flatMap((path) => projectOf(path) ?? [])),
  sources: distinct(paths.map(realPath)),
});

export const unionOf = (a: Scope, b: Scope): Scope => ({
  projects: distinct([...a.projects, ...b.projects]),
  sources: distinct([...a.sources, ...b.sources]),
});

const coversProjectOf = (a: Scope, b: Scope): boolean =>
  b.projects.some(
    (project) =>
      a.projects.some((own) => own === project || (hasWildcard(own) && contains(own, project))) ||
      overlap(a.sources, [project]),
  );

/** Whether two scopes need the same state. Two projects that only share a folder of files do not. */
export function isRelated(a: Scope, b: Scope): boolean {
  if (coversProjectOf(a, b) || coversProjectOf(b, a)) return true;
  return !(a.projects.length && b.projects.length) && overlap(a.sources, b.sources);
}

/** Stays the same when a project is renamed. An inode alone would not do: a new folder may get a deleted one's. */
export function fingerprintOf(project: string): string | undefined {
  try {
    const { dev, ino, birthtimeNs } = statSync(rootOf(project), { bigint: true });
    return birthtimeNs ? `${dev}:${ino}:${birthtimeNs}` : undefined;
  } catch {
    return undefined;
  }
}
