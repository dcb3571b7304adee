import { causeOf } from "../errors.js";
import { archiveAdvice } from "../formats/touba/journal/archive-advice.js";
import type { FileEntry } from "../sources/file-entry.js";
import { FileTree } from "../sources/file-tree.js";
import type { JournalTrouble } from "../formats/touba/journal/journal-trouble.js";
import { isDatabase, isForeignDatabase } from "../sources/sniff.js";
import { counted, formatDuration } from "../text.js";
import { FileFollower } from "./file-follower.js";
import type { Intake } from "./intake.js";
import { JournalFollower } from "./journal-follower.js";
import type { OpenRun } from "./open-runs.js";
import type { WakeUps } from "./wake-ups.js";

const JOURNAL_WARNING_FULLNESS = 0.9;
/** A journal that was moved away may look busy or hot for a moment, because its successor has taken its name. */
const MOVED_PATIENCE_MILLIS = 5000;

interface Followed {
  follower: JournalFollower;
  named: boolean;
  /** Every path that has led to it. */
  names: Set<string>;
  movedAt?: number;
}

const troubleToReport = ({ follower: { path, trouble }, named }: Followed): JournalTrouble | undefined =>
  named || !trouble?.isSomethingElse(path) ? trouble : undefined;

/** One pass over all that is watched: finds sources, reads what is new in each, and gives up on silent runs. */
export class Scanner {
  readonly #intake: Intake;
  readonly #tree: FileTree;
  readonly #files: FileFollower;
  /** By device and inode, so that one journal under two names is read once. */
  readonly #journals = new Map<string, Followed>();
  #wakeUps: WakeUps | undefined;
  #hasScanned = false;
  #hasFiles = false;
  /** The last scan dropped a journal that had moved, which the next may find under another name. */
  #hasLetGo = false;

  constructor(intake: Intake) {
    const { paths, stateDir, destinations } = intake.settings();
    this.#intake = intake;
    this.#tree = new FileTree(paths, [
      stateDir,
      ...destinations.flatMap((destination) => (destination.kind === "file" ? [destination.path] : [])),
    ]);
    this.#files = new FileFollower(intake);
  }

  /** Whether a source may hold runs that the last scan could not see. */
  get #isBlind(): boolean {
    return [...this.#journals.values()].some(({ follower }) => follower.trouble?.hidesRuns);
  }

  /** Whether the last scan left something that the next one is likely to get: a journal that was busy, or moving. */
  get isUnfinished(): boolean {
    return (
      this.#hasLetGo ||
      [...this.#journals.values()].some(({ follower }) => follower.hasMoved || follower.trouble?.code === "JournalBusy")
    );
  }

  touch(paths: string[]): void {
    for (const path of paths) this.#tree.touch(path);
  }

  useWakeUps(wakeUps: WakeUps): void {
    this.#wakeUps = wakeUps;
  }

  /** Makes the next scan read these sources again. */
  readAgain(sources: string[]): void {
    for (const path of sources) this.#tree.touch(path, true);
    for (const { follower } of this.#journals.values()) if (sources.includes(follower.path)) follower.startOver();
  }

  /** With `thorough`, nothing is left for a later poll. False if it was stopped before its end. */
  async scan(thorough: boolean, signal: AbortSignal): Promise<boolean> {
    const began = performance.now();
    this.#hasLetGo = false;
    await this.#intake.refresh();
    await this.#discover(thorough, signal);
    if (!this.#hasScanned) await this.#announceHistory();
    const vanished = new Map<string, string>();
    // A gap in a known journal must be on record before the archive that fills it is read.
    const isNew = ([, { follower }]: [string, Followed]): number => Number(follower.isNew);
    for (const [identity, followed] of [...this.#journals].sort((a, b) => isNew(a) - isNew(b))) {
      for (const id of await followed.follower.poll(thorough, signal)) vanished.set(id, followed.follower.path);
      this.#review(identity, followed);
    }
    await this.#files.poll(signal);
    if (signal.aborted) return false;
    this.#reportVanished(vanished);
    this.#hasScanned = true;
    this.#files.giveUpOnCut(this.#intake.settings().abandonAfterMillis);
    this.#giveUpOnSilent(began);
    return true;
  }

  /** Silence is known only up to when the scan began, which a backlog or a full store can put long ago. */
  #giveUpOnSilent(scanBegan: number): void {
    const { open, recorder, settings } = this.#intake;
    const { abandonAfterMillis, isReplay } = settings();
    // A source that cannot be read may hold the end of a run that looks silent.
    if (this.#isBlind || this.#hasLetGo || isReplay) return;
    const troubled = [...this.#journals.values()].filter(troubleToReport);
    const isInDoubt = ({ source }: OpenRun): boolean =>
      troubled.some(
        ({ follower }) => follower.trouble!.code !== "JournalEmpty" && (source ?? follower.path) === follower.path,
      );
    const silent = open.silentSince(scanBegan - abandonAfterMillis).filter((run) => !isInDoubt(run));
    recorder.giveUp(silent, `has been silent for ${formatDuration(abandonAfterMillis)}`);
  }

  /** For a last scan: waits for files that are being written, and refuses those that stay cut short. */
  async settleFiles(signal: AbortSignal): Promise<void> {
    await this.#files.waitForWriters(signal);
    if (!signal.aborted) this.#files.giveUpOnCut(0);
  }

  async close(): Promise<void> {
    for (const { follower } of this.#journals.values()) follower.close();
    await Promise.all([this.#wakeUps?.close(), this.#intake.readers.rest()]);
  }

  async #discover(thorough: boolean, signal: AbortSignal): Promise<void> {
    const { health, open, settings } = this.#intake;
    // A file with work outstanding stays among those that are looked at most often.
    for (const { source, segmentId } of open.runs.values()) if (source && !segmentId) this.#tree.touch(source);
    let count = 0;
    for (const change of this.#tree.poll(thorough)) {
      const path = change.kind === "file" ? change.file.path : change.path;
      if (change.kind === "unreadable")
        health.raise(
          path,
          "InputUnreadable",
          `${path}: cannot be read: ${causeOf(change.error)}. Run touba-otel as the user that runs Touba`,
        );
      else if (change.kind === "gone") {
        this.#files.forget(path);
        this.#wakeUps?.drop(path);
        if (settings().paths.includes(path))
          health.raise(path, "SourceMissing", `${path} does not exist yet; waiting for it`);
        else health.clear(path);
      } else {
        health.clear(path);
        if (change.kind === "folder") this.#wakeUps?.follow(path, change.entries);
        else this.#meet(change.file);
      }
      if (++count % 1000) continue;
      await new Promise(setImmediate);
      if (signal.aborted) return;
    }
    if (this.#hasFiles || this.#journals.size || health.problems.size > Number(health.problems.has("sources")))
      health.clear("sources");
    else if (settings().paths.length)
      health.raise(
        "sources",
        "NoSources",
        `no journal or trace file has been found under ${settings().paths.join(", ")} yet`,
      );
  }

  #meet(file: FileEntry): void {
    const followed = this.#journals.get(file.identity);
    if (followed) {
      followed.names.add(file.path);
      // Its predecessor under this name took the watch away when it was let go.
      return this.#wakeUps?.follow(followed.follower.path);
    }
    if (file.size && this.#intake.store.progress.file(file.path)?.signature === file.signature)
      return void (this.#hasFiles = true);
    if (!isDatabase(file.path)) {
      this.#hasFiles = true;
      if (file.named) this.#wakeUps?.follow(file.path);
      return this.#files.notice(file);
    }
    // It is met again when it changes, and so if a journal is written over it.
    if (!file.named && isForeignDatabase(file.path)) return;
    this.#journals.set(file.identity, {
      follower: new JournalFollower(file.path, file.identity, this.#intake),
      named: file.named,
      names: new Set([file.path]),
    });
    this.#wakeUps?.follow(file.path);
  }

  /** Reports a journal's state, and lets go of one that has moved away. */
  #review(identity: string, followed: Followed): void {
    const { health, settings } = this.#intake;
    const { path, hasMoved } = followed.follower;
    const trouble = troubleToReport(followed);
    const subject = `journal ${path}`;
    if (hasMoved) {
      if (trouble?.hidesRuns && performance.now() - (followed.movedAt ??= performance.now()) < MOVED_PATIENCE_MILLIS)
        return;
      followed.follower.close();
      this.#journals.delete(identity);
      this.#hasLetGo = true;
      health.journals.delete(path);
      health.clear(subject);
      this.#wakeUps?.drop(path);
      for (const name of followed.names) this.#tree.touch(name, true);
      if (trouble?.hidesRuns) this.#intake.store.losses.movedUnread(path);
      const fate = trouble
        ? "before it could be read to its end. Watch or convert it where it is now"
        : "after it was read";
      return health.log.write(trouble ? "warn" : "info", "journal_moved", `${path} was moved or replaced ${fate}`, {
        source: path,
      });
    }
    if (!trouble && followed.follower.trouble?.code === "NotAJournal") {
      this.#journals.delete(identity);
      health.journals.delete(path);
      this.#wakeUps?.drop(path);
    }
    const fullness = health.journals.get(path)?.fullness ?? 0;
    if (trouble) health.raise(subject, trouble.code, `${path} ${trouble.message}`, { source: path });
    else if (fullness >= JOURNAL_WARNING_FULLNESS) {
      const remedy = `A full journal stops runs: ${archiveAdvice(path, settings().stateDir)}`;
      health.raise(
        subject,
        "JournalNearlyFull",
        `${path} is at ${Math.round(100 * fullness)}% of Touba's limit. ${remedy}`,
        { source: path },
      );
    } else health.clear(subject, `${path} is in order again`);
  }

  /** An open segment has vanished when no journal has it any more and its end was not found elsewhere. */
  #reportVanished(vanished: Map<string, string>): void {
    const { open, health, vanishings } = this.#intake;
    if (!this.#hasScanned && !this.#isBlind && health.journals.size) {
      for (const { segmentId, source } of open.runs.values())
        if (segmentId !== undefined && source === undefined) vanished.set(segmentId, "a journal");
    }
    for (const [id, source] of vanished) {
      const isElsewhere = [...this.#journals.values()].some(({ follower }) => follower.watched.has(id));
      if (!isElsewhere && !this.#intake.store.progress.isDone(id, source)) vanishings.note(source, id);
    }
    vanishings.report();
  }

  async #announceHistory(): Promise<void> {
    const { store, health, settings } = this.#intake;
    if (store.db.meta("started")) return;
    let [segments, events] = [0, 0];
    for (const { follower } of this.#journals.values()) {
      const history = await follower.history();
      [segments, events] = [segments + history.segments, events + history.events];
    }
    const { since } = settings();
    const files = this.#files.dueCount;
    const found = `${counted(segments, "run segment")} (${counted(events, "event")})${files ? ` and what ${counted(files, "file")} may hold` : ""}`;
    const limit = since
      ? `since ${new Date(since.millis).toISOString()}`
      : "which is all the history there is; --since limits it";
    health.log.write("info", "history", `first start: about to send ${found}, ${limit}`, { segments, events, files });
    store.db.setMeta("started", true);
  }
}
