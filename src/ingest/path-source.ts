import { causeOf } from "../errors.js";
import { classify, inputTree } from "../formats/discovery.js";
import { type JournalOptions, JournalSource } from "../formats/touba/journal/index.js";
import { MIB } from "../limits.js";
import type { ReadOptions } from "../model/items.js";
import type { PollMode, Source, Work } from "../model/source.js";
import type { FileEntry } from "../sources/file-entry.js";
import type { Change, FileTree } from "../sources/file-tree.js";
import { type FileOptions, FileSource } from "./file-source.js";
import { nextTurn } from "../suspension.js";

/** A final poll begins to read a folder when this much of it has been found. */
const FOUND_BYTES = 8 * MIB;
/** A journal that was moved away may look busy or hot for a moment, because its successor has taken its name. */
const MOVED_PATIENCE_MILLIS = 5000;

export interface PathOptions extends JournalOptions, FileOptions {
  /** Our own files, which may lie among the inputs. */
  excluded: string[];
  /** An empty file is then waited for, even if it is named. */
  isWatched?: boolean;
  /** Told of each path that is worth watching for events, with its number of entries, and of each that no longer is. */
  onFound?(path: string, entries: number): void;
  onGone?(path: string): void;
  /** Told of a journal that has moved away, once it has been let go. */
  onMoved?(journal: JournalSource): void;
}

/** Why a path cannot be read. The message follows the path. */
export interface Trouble {
  path: string;
  code: string;
  message: string;
}

interface Known {
  journal: JournalSource;
  named: boolean;
  /** Every path that has led to it. */
  names: Set<string>;
  /** When it was first read after it had moved. */
  movedAt?: number | undefined;
}

/** All journals and files under some paths. Each is polled only if it has changed, and its trouble is its own. */
export class PathSource implements Source {
  readonly files: FileSource;
  /** Whether any journal or file has been met. */
  hasInputs = false;
  /** How many changes to files and folders have been met. */
  changes = 0;
  /** The size of the files that a final poll has found. */
  foundBytes = 0;
  readonly #options: PathOptions;
  readonly #tree: FileTree;
  /** By device and inode, so that one journal under two names is read once. */
  readonly #journals = new Map<string, Known>();
  /** By path: why it cannot be listed, or undefined for one that is missing. */
  readonly #unlisted = new Map<string, string | undefined>();

  constructor(paths: string[], options: PathOptions) {
    this.#options = { ...options, onGaps: () => this.journals.forEach((each) => (each.hasTriedGaps = false)) };
    this.#tree = inputTree(paths, options.excluded);
    this.files = new FileSource(this.#options);
  }

  get journals(): JournalSource[] {
    return [...this.#journals.values()].map(({ journal }) => journal);
  }

  /** As of the last poll. Another program's file in a folder is no trouble. */
  get troubles(): Trouble[] {
    const unreadable = ([path, cause]: [string, string | undefined]): Trouble =>
      cause === undefined
        ? { path, code: "SourceMissing", message: "does not exist" }
        : { path, code: "InputUnreadable", message: `cannot be read: ${cause}` };
    const troubles = [...this.#unlisted, ...this.files.failures].map(unreadable);
    // A daemon's glob may be there for what is still to come.
    for (const { pattern, base } of this.#options.isWatched ? [] : this.#tree.unmatched)
      if (!this.#unlisted.has(base)) troubles.push(unreadable([pattern, undefined]));
    for (const { journal, named } of this.#journals.values()) {
      const {
        trouble,
        file: { path, hasMoved },
      } = journal;
      if (trouble && !hasMoved && (named || !trouble.isSomethingElse(path)))
        troubles.push({ path, code: trouble.code, message: trouble.message });
    }
    return troubles;
  }

  get hasHistory(): boolean {
    return this.files.hasHistory || this.journals.some(({ hasHistory }) => hasHistory);
  }

  /** Whether the last poll left something that the next is likely to get: a journal that was busy, or has moved. */
  get isUnfinished(): boolean {
    return this.journals.some(({ file, failure }) => file.hasMoved || failure?.code === "JournalBusy");
  }

  /** Keeps a path among those that are looked at most often. */
  touch(path: string): void {
    this.#tree.touch(path);
  }

  /** Makes the next poll read these sources again, as far as the ledger allows. */
  readAgain(paths: string[]): void {
    for (const path of paths) this.#tree.touch(path, true);
    for (const journal of this.journals) if (paths.includes(journal.file.path)) journal.startOver();
  }

  /** Goes back to what the ledger says, and reads on with these options. No poll may be under way. */
  rewind(read: ReadOptions): void {
    this.#options.read = read;
    this.files.rewind();
    for (const known of this.#journals.values()) {
      known.journal.rewind();
      known.movedAt = undefined;
    }
  }

  /** Finds what has changed without reading it. `poll` does so too. */
  async discover(signal: AbortSignal): Promise<void> {
    for await (const _ of this.#discover("all", signal));
  }

  async *poll(mode: PollMode, signal: AbortSignal): AsyncGenerator<Work> {
    yield* this.#discover(mode, signal);
    for (const known of this.#inOrder()) {
      if (known.journal.isQuiet(mode)) continue;
      yield* known.journal.poll(mode, signal);
      if (known.journal.file.hasMoved) known.movedAt ??= performance.now();
    }
    if (this.#filler) yield* this.#fillGaps(signal);
    yield* this.files.poll(mode, signal);
  }

  /** Reads what `poll` has set aside, so that it would hold up no run that is under way. It may run beside `poll`. */
  async *pollHistory(signal: AbortSignal): AsyncGenerator<Work> {
    for (const { journal } of this.#inOrder()) if (journal.hasHistory) yield* journal.pollHistory(signal);
    yield* this.#fillGaps(signal);
    yield* this.files.pollHistory(signal);
  }

  close(): void {
    for (const journal of this.journals) journal.close();
  }

  get #filler(): JournalSource | undefined {
    return this.journals.find(({ mayFillGaps }) => mayFillGaps);
  }

  /** What one archive leaves of a gap, another may fill. */
  async *#fillGaps(signal: AbortSignal): AsyncGenerator<Work> {
    for (let journal; (journal = this.#filler);) yield* journal.fillGaps(signal);
  }

  /** A gap in a known journal must be on record before the archive that fills it is read. */
  #inOrder(): Known[] {
    return [...this.#journals.values()].sort((a, b) => Number(a.journal.isNew) - Number(b.journal.isNew));
  }

  async *#discover(mode: PollMode, signal: AbortSignal): AsyncGenerator<Work> {
    this.#letGo();
    let count = 0;
    for (const change of this.#tree.poll(mode !== "changes")) {
      this.#note(change, mode);
      if (mode === "final" && this.files.dueBytes >= FOUND_BYTES && !this.#journals.size)
        yield* this.files.readDue(FOUND_BYTES);
      if (++count % 1000) continue;
      await nextTurn();
      signal.throwIfAborted();
    }
  }

  #note(change: Change, mode: PollMode): void {
    const { onFound, onGone, ledger, isWatched } = this.#options;
    const path = change.kind === "file" ? change.file.path : change.path;
    if (!this.#unlisted.delete(path)) this.changes++;
    if (change.kind === "unreadable") return void this.#unlisted.set(path, causeOf(change.error));
    if (change.kind === "folder") return onFound?.(path, change.entries);
    if (change.kind === "gone") {
      if (this.#tree.isRoot(path)) this.#unlisted.set(path, undefined);
      this.files.forget(path);
      return onGone?.(path);
    }
    const { file } = change;
    const known = this.#journals.get(file.identity);
    known?.names.add(path);
    // Its predecessor under this name took the watch away when it was let go.
    if (known) return onFound?.(known.journal.file.path, 0);
    if (file.size && ledger.file(path)?.signature === file.signature) return void (this.hasInputs = true);
    const found = classify(file);
    const kind = found?.kind;
    this.hasInputs ||= kind !== undefined;
    if (kind === "journal") this.#addJournal(file);
    if (found?.kind === "file" && (file.size || (file.named && !isWatched))) this.files.notice(found.file);
    // What comes after a truncation has not grown from what was there.
    else if (kind === "file" && ledger.file(path)) this.files.forget(path);
    if (kind === "file" && mode === "final") this.foundBytes += file.size;
    if (kind === "journal" || file.named) onFound?.(path, 0);
  }

  #addJournal({ path, identity, named }: FileEntry): void {
    this.#journals.set(identity, {
      journal: new JournalSource(path, identity, this.#options),
      named,
      names: new Set([path]),
    });
  }

  /** Drops the journals that were read after they had moved, which may then be found under another name. */
  #letGo(): void {
    for (const [identity, { journal, named, names, movedAt }] of this.#journals) {
      const { failure, file, hasHistory } = journal;
      const isForeign = failure?.code === "NotAJournal" && !named && failure.isSomethingElse(file.path);
      const isOver =
        movedAt !== undefined &&
        !hasHistory &&
        (!failure?.hidesRuns || performance.now() - movedAt >= MOVED_PATIENCE_MILLIS);
      if (!isOver && !isForeign) continue;
      journal.close();
      this.#journals.delete(identity);
      this.#options.onGone?.(file.path);
      if (!isOver) continue;
      for (const name of names) this.#tree.touch(name, true);
      this.#options.onMoved?.(journal);
    }
  }
}
