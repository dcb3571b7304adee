import { readdirSync, type Stats, statSync } from "node:fs";
import { resolve, sep } from "node:path";
import { FORMATS } from "../formats/index.js";
import { isPlainlyOther } from "./sniff.js";

const IGNORED_FOLDERS = new Set(["node_modules", ".git"]);
/** An entry that changed this recently is looked at in every poll; the others take turns. */
const HOT_MILLIS = 60_000;
const COLD_PER_POLL = 100;
const MAX_HOT = 500;
/** A folder's time may not move for a second change so soon after the first. */
const RACY_MILLIS = 2000;
/** A large folder that keeps changing is listed for no more than this share of the time. */
const LISTING_SHARE = 0.02;

export interface FileEntry {
  path: string;
  /** Given by the user, not found in a folder. */
  named: boolean;
  size: number;
  modifiedAt: number;
  /** Device and inode. */
  identity: string;
  /** Changes whenever the file does. */
  signature: number;
}

export type Change =
  | { kind: "file"; file: FileEntry }
  | { kind: "folder"; path: string; entries: number }
  | { kind: "gone"; path: string }
  | { kind: "unreadable"; path: string; error: unknown };

export const identityOf = (stats: Stats): string => `${stats.dev}:${stats.ino}`;
export const signatureOf = (stats: Stats): number =>
  stats.ctimeMs + stats.mtimeMs / 3 + stats.size * 1e3 + (stats.ino % 1e9) / 7;

export function entryOf(path: string, named: boolean, stats: Stats): FileEntry {
  return {
    path,
    named,
    size: stats.size,
    modifiedAt: stats.mtimeMs,
    identity: identityOf(stats),
    signature: signatureOf(stats),
  };
}

const padNumbers = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(12, "0"));

/** Names in the order people number them, which is usually the order of writing. */
function inNaturalOrder(names: string[]): string[] {
  return names
    .map((name) => [padNumbers(name), name] as const)
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)))
    .map(([, name]) => name);
}

/** Finds the files under some paths, and then what changes there, by polling alone. A poll's cost is bounded. */
export class FileTree {
  readonly #roots: Set<string>;
  readonly #excluded: Set<string>;
  /** The signature of each file and folder seen. */
  readonly #seen = new Map<string, number>();
  /** Paths to look at in every poll, and until when. */
  readonly #hot = new Map<string, number>();
  readonly #nextListing = new Map<string, number>();
  #cold: Iterator<string> = this.#seen.keys();

  /** `excluded` holds our own files, which may lie among the inputs. */
  constructor(roots: string[], excluded: string[] = []) {
    this.#roots = new Set(roots);
    this.#excluded = new Set(excluded.map((path) => resolve(path)));
  }

  /** Makes the next poll look at a path. With `asNew`, that poll reports it even if it has not changed. */
  touch(path: string, asNew: boolean = false): void {
    if (!this.#seen.has(path)) return;
    this.#hot.set(path, performance.now() + HOT_MILLIS);
    if (asNew) this.#seen.set(path, NaN);
  }

  /** Looks at the roots, at what changed lately and at a share of the rest, or with `everything` at all of it. */
  *poll(everything: boolean): Generator<Change> {
    const now = performance.now();
    for (const [path, until] of this.#hot) if (until < now || this.#hot.size > MAX_HOT) this.#hot.delete(path);
    const paths = new Set([...this.#roots, ...(everything ? this.#seen.keys() : this.#hot.keys())]);
    for (let count = Math.min(COLD_PER_POLL, this.#seen.size); count > 0 && !everything; count--) {
      let next = this.#cold.next();
      if (next.done) next = (this.#cold = this.#seen.keys()).next();
      paths.add(next.value as string);
    }
    for (const path of paths) yield* this.#visit(path, everything, []);
  }

  /** `ancestors` holds the folders that led here, since links can lead in a circle. */
  *#visit(path: string, everything: boolean, ancestors: string[]): Generator<Change> {
    const named = this.#roots.has(path);
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats) {
        this.#hot.delete(path);
        if (this.#seen.delete(path) || named) yield { kind: "gone", path };
        return;
      }
      const signature = signatureOf(stats);
      if (signature === this.#seen.get(path)) return;
      const age = Math.abs(Date.now() - stats.ctimeMs);
      if (age < HOT_MILLIS) this.#hot.set(path, performance.now() + HOT_MILLIS);
      if (stats.isDirectory())
        return yield* this.#list(path, age < RACY_MILLIS ? NaN : signature, identityOf(stats), everything, ancestors);
      this.#seen.set(path, signature);
      if (!stats.isFile()) return;
      yield { kind: "file", file: entryOf(path, named, stats) };
    } catch (error) {
      this.#seen.set(path, NaN);
      yield { kind: "unreadable", path, error };
    }
  }

  *#list(
    path: string,
    signature: number,
    identity: string,
    everything: boolean,
    ancestors: string[],
  ): Generator<Change> {
    const began = performance.now();
    if (ancestors.includes(identity)) return void this.#seen.set(path, signature);
    if (!everything && began < (this.#nextListing.get(path) ?? 0)) return;
    const all = readdirSync(path);
    const names = FORMATS.reduce((kept, format) => format.filesIn?.(all) ?? kept, all);
    const prefix = path.endsWith(sep) ? path : path + sep;
    const added = names.filter(
      (name) => !this.#seen.has(prefix + name) && !IGNORED_FOLDERS.has(name) && !isPlainlyOther(name),
    );
    this.#seen.set(path, signature);
    if (all.length > 1000) this.#nextListing.set(path, began + (performance.now() - began) / LISTING_SHARE);
    yield { kind: "folder", path, entries: all.length };
    for (const name of inNaturalOrder(added)) {
      if (!this.#excluded.size || !this.#excluded.has(resolve(prefix + name)))
        yield* this.#visit(prefix + name, everything, [...ancestors, identity]);
    }
  }
}
