// Keeps a tree of the watched files and folders, and finds what has changed by comparing each entry's signature (times,
// size and inode) with a new `stat`. A folder is listed again only when its own signature changes. `PollSchedule` picks
// the entries that a poll looks at, so that a poll costs the same in a tree of any size.
import { existsSync, readdirSync, type Stats, statSync } from "node:fs";
import { basename, resolve, sep } from "node:path";
import { entryOf, type FileEntry, identityOf, signatureOf } from "./file-entry.js";
import { Glob } from "./glob.js";
import { PollSchedule } from "./poll-schedule.js";

const IGNORED_FOLDERS = new Set(["node_modules", ".git"]);
/** Timestamps are coarse, so a second change this soon after the first may leave a folder's signature as it was. */
const RACY_MILLIS = 2000;
/** A large folder that keeps changing is listed for no more than this share of the time. */
const LISTING_SHARE = 0.05;
/** A quiet folder saves up its share for this long, so that its next few changes are seen at once. */
const LISTING_CREDIT_MILLIS = 10_000;
const LARGE_FOLDER_ENTRIES = 1000;

/** Says which files can hold no input. */
export interface FileFilter {
  /** Given the names in a folder, the ones to look at, or undefined for all. */
  namesIn(names: string[]): string[] | undefined;
  ignores(path: string): boolean;
}

export type Change =
  | { kind: "file"; file: FileEntry }
  | { kind: "folder"; path: string; entries: number }
  | { kind: "gone"; path: string }
  | { kind: "unreadable"; path: string; error: unknown };

const isRacy = (stats: Stats): boolean => Math.abs(Date.now() - stats.ctimeMs) < RACY_MILLIS;

const padNumbers = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(12, "0"));

/** Names in the order people number them, which is usually the order of writing. */
function inNaturalOrder(names: string[]): string[] {
  return names
    .map((name) => [padNumbers(name), name] as const)
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)))
    .map(([, name]) => name);
}

interface Listing {
  identity: string;
  /** By name in the folder. */
  children: Map<string, Entry>;
  /** It may have missed a change that left the folder's signature as it was. */
  isRacy: boolean;
  nextAt: number;
}

/** There may be hundreds of thousands, so an entry holds its name and not its path. */
interface Entry {
  parent: Entry | undefined;
  /** A root's is its path. */
  name: string;
  /** In a folder of which only one file is ever read, that file's name. The entry then stands for the file. */
  soleFile: string | undefined;
  /** Undefined until it has been reported, and NaN when it is to be reported again. */
  signature: number | undefined;
  listing: Listing | undefined;
}

const newEntry = (parent: Entry | undefined, name: string): Entry => ({
  parent,
  name,
  soleFile: undefined,
  signature: undefined,
  listing: undefined,
});

function addChild(folder: Entry, name: string): Entry {
  const child = newEntry(folder, name);
  folder.listing!.children.set(name, child);
  return child;
}

/** Unlike `join`, it leaves the path as the user wrote it. */
const inside = (folder: string, name: string): string => (folder.endsWith(sep) ? folder + name : folder + sep + name);

function pathOf({ parent, name, soleFile }: Entry): string {
  const path = parent ? inside(pathOf(parent), name) : name;
  return soleFile ? path + sep + soleFile : path;
}

/** Whether a folder is its own ancestor, as a symbolic link can make it. */
const isCycle = ({ parent }: Entry, identity: string): boolean =>
  !!parent && (parent.listing?.identity === identity || isCycle(parent, identity));

/** Reports the files under some paths or globs, and then what changes there. */
export class FileTree {
  /** The globs that have matched nothing so far. */
  readonly unmatched: Set<Glob>;
  readonly #roots: Map<string, Entry>;
  /**
   * Every path as a glob, if any has a wildcard. A glob's base is a root, below which only what can match is followed.
   */
  readonly #globs: Glob[] | undefined;
  readonly #filter: FileFilter;
  readonly #excluded: Set<string>;
  readonly #schedule = new PollSchedule<Entry>();
  /** To be reported by the next poll, however many they are. */
  readonly #forced = new Set<Entry>();

  /** `excluded` holds our own files, which may lie among the inputs. */
  constructor(paths: string[], filter: FileFilter, excluded: string[] = []) {
    this.#filter = filter;
    const globs = paths.map((path) => new Glob(path));
    this.unmatched = new Set(globs.filter(({ isPlain }) => !isPlain));
    this.#globs = this.unmatched.size ? globs : undefined;
    this.#roots = new Map(globs.map(({ base }) => [base, newEntry(undefined, base)]));
    this.#excluded = new Set(excluded.map((path) => resolve(path)));
  }

  isRoot(path: string): boolean {
    return this.#roots.has(path);
  }

  /** Treats a path as one that has just changed. With `asNew`, the next poll reports it even if it has not. */
  touch(path: string, asNew: boolean = false): void {
    const entry = this.#find(path);
    if (!entry) return this.#addUnlisted(path);
    if (entry.parent) this.#schedule.changed(entry);
    if (!asNew || entry.signature === undefined) return;
    entry.signature = NaN;
    this.#forced.add(entry);
  }

  /** Looks at the roots, at what changed lately and at a share of the rest, or with `everything` at all of it. */
  *poll(everything: boolean): Generator<Change> {
    const others = everything ? [] : [...this.#forced, ...this.#schedule.due()];
    for (const entry of new Set([...this.#roots.values(), ...others])) {
      // A folder that has gone takes its entries along.
      if (!entry.parent || entry.parent.listing?.children.get(entry.name) === entry)
        yield* this.#visit(entry, everything);
      this.#forced.delete(entry);
    }
  }

  /** Takes in a new name in a large folder, whose next listing may be seconds away. */
  #addUnlisted(path: string): void {
    const name = basename(path);
    const folderPath = path.slice(0, -name.length);
    const folder = this.#find(folderPath);
    if (folder?.listing && folder.listing.children.size > LARGE_FOLDER_ENTRIES && this.#isWanted(folderPath, name))
      this.#forced.add(addChild(folder, name));
  }

  #find(path: string): Entry | undefined {
    if (this.#roots.has(path)) return this.#roots.get(path);
    for (const root of this.#roots.values()) {
      const prefix = inside(root.name, "");
      let entry: Entry | undefined = path.startsWith(prefix) ? root : undefined;
      for (const name of entry ? path.slice(prefix.length).split(sep) : [])
        if (name && name !== entry?.soleFile) entry = entry?.listing?.children.get(name);
      if (entry) return entry;
    }
    return undefined;
  }

  /** A change is noted only after it has been yielded, so one that the caller failed to take is reported again. */
  *#visit(entry: Entry, everything: boolean): Generator<Change> {
    const path = pathOf(entry);
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats) return yield* this.#visitMissing(entry, path, everything);
      if (entry.signature === undefined && this.unmatched.size)
        for (const glob of this.unmatched) if (glob.covers(path)) this.unmatched.delete(glob);
      const signature = signatureOf(stats);
      const isChanged = signature !== entry.signature;
      if (isChanged && entry.parent) {
        if (entry.signature === undefined) this.#schedule.add(entry, Math.abs(Date.now() - stats.mtimeMs));
        else this.#schedule.changed(entry);
      }
      if (stats.isDirectory()) return yield* this.#list(entry, path, stats, everything);
      if (!isChanged) return;
      if (entry.listing) yield* this.#forgetChildren(entry);
      if (stats.isFile() && this.#isCovered(path)) yield { kind: "file", file: entryOf(path, !entry.parent, stats) };
      entry.signature = signature;
    } catch (error) {
      if (entry.signature === undefined && entry.parent) this.#schedule.changed(entry);
      entry.signature = NaN;
      yield { kind: "unreadable", path, error };
    }
  }

  *#visitMissing(entry: Entry, path: string, everything: boolean): Generator<Change> {
    if (!entry.soleFile) return yield* this.#forget(entry);
    if (entry.signature !== undefined) yield { kind: "gone", path };
    // Its folder may still be there, and get the file again.
    entry.soleFile = entry.signature = undefined;
    yield* this.#visit(entry, everything);
  }

  *#forget(entry: Entry): Generator<Change> {
    yield* this.#forgetChildren(entry);
    if (entry.signature !== undefined || !entry.parent) yield { kind: "gone", path: pathOf(entry) };
    entry.signature = undefined;
    entry.parent?.listing?.children.delete(entry.name);
    this.#schedule.delete(entry);
  }

  *#forgetChildren(entry: Entry): Generator<Change> {
    for (const child of entry.listing?.children.values() ?? []) yield* this.#forget(child);
    entry.listing = undefined;
  }

  #needsListing({ listing, signature }: Entry, stats: Stats, everything: boolean): boolean {
    if (!listing) return true;
    const isChanged = signatureOf(stats) !== signature;
    if (everything || listing.children.size <= LARGE_FOLDER_ENTRIES) return isChanged || listing.isRacy;
    return performance.now() >= listing.nextAt && (isChanged || (listing.isRacy && !isRacy(stats)));
  }

  *#list(folder: Entry, path: string, stats: Stats, everything: boolean): Generator<Change> {
    const identity = identityOf(stats);
    if (isCycle(folder, identity)) return void (folder.signature = signatureOf(stats));
    if (!this.#needsListing(folder, stats, everything)) {
      for (const child of everything ? folder.listing!.children.values() : []) yield* this.#visit(child, true);
      return;
    }
    const began = performance.now();
    const wasRacy = isRacy(stats);
    const all = readdirSync(path);
    const chosen = this.#isCovered(path) ? this.#filter.namesIn(all) : undefined;
    const isNew = folder.parent && folder.signature === undefined && !folder.listing && !folder.soleFile;
    if (isNew && chosen?.length === 1 && this.#isWanted(path, chosen[0]!)) {
      folder.soleFile = chosen[0];
      // If the file is a link that leads nowhere, the folder is followed after all.
      if (existsSync(pathOf(folder))) return yield* this.#visit(folder, everything);
      folder.soleFile = undefined;
    }
    const listing = (folder.listing ??= { identity, children: new Map<string, Entry>(), isRacy: true, nextAt: 0 });
    const { children } = listing;
    const names = chosen ?? all;
    const unknown = names.filter((name) => !children.has(name));
    const present = names.length - unknown.length < children.size ? new Set(names) : undefined;
    const removed = present ? [...children.values()].filter(({ name }) => !present.has(name)) : [];
    if (children.size) {
      const cost = (performance.now() - began) / LISTING_SHARE;
      listing.nextAt = Math.max(listing.nextAt, began - LISTING_CREDIT_MILLIS) + cost;
    }
    listing.identity = identity;
    yield { kind: "folder", path, entries: all.length };
    for (const child of removed) yield* this.#forget(child);
    for (const child of everything ? children.values() : []) yield* this.#visit(child, true);
    for (const name of inNaturalOrder(unknown.filter((other) => this.#isWanted(path, other)))) {
      // A touch may have brought it in meanwhile.
      yield* this.#visit(children.get(name) ?? addChild(folder, name), everything);
    }
    listing.isRacy = wasRacy;
    folder.signature = signatureOf(stats);
  }

  #isCovered(path: string): boolean {
    return this.#globs?.some((glob) => glob.covers(path)) ?? true;
  }

  /** A child that is also a root is left out here, or it would be reported twice. */
  #isWanted(folder: string, name: string): boolean {
    const path = inside(folder, name);
    if (IGNORED_FOLDERS.has(name) || this.#filter.ignores(path) || this.#roots.has(path)) return false;
    if (this.#globs && !this.#globs.some((glob) => glob.relation(path))) return false;
    return !this.#excluded.size || !this.#excluded.has(resolve(path));
  }
}
