import { type Stats, statSync } from "node:fs";
import { identityOf, signatureOf } from "../../../sources/file-entry.js";
import { requireJournal, troubleOf } from "./journal-trouble.js";
import { Journal } from "./journal.js";
import { headerOf, sniff } from "./sniff.js";

/** A file's times can miss a second change soon after the first, so it is read for this long after each. */
const SETTLE_MILLIS = 2000;

/** A journal's file and the connection to it: whether it has changed, was written over, or has moved away. */
export class JournalFile {
  readonly path: string;
  /** Its path no longer leads to it. It can still be read through a connection that is open. */
  hasMoved = false;
  readonly #identity: string;
  #journal: Journal | undefined;
  #signature = NaN;
  #header: ReturnType<typeof headerOf>;
  #changedAt = 0;

  constructor(path: string, identity: string) {
    this.path = path;
    this.#identity = identity;
  }

  /** `older` is an older copy that was written over it. Throws a `JournalTrouble`. */
  look(): "same" | "settling" | "changed" | "older" {
    try {
      const stats = this.#stat();
      if (!stats) return "changed";
      const [now, signature] = [performance.now(), signatureOf(stats)];
      if (signature === this.#signature) return now - this.#changedAt < SETTLE_MILLIS ? "settling" : "same";
      [this.#signature, this.#changedAt] = [signature, now];
      const [before, header] = [this.#header, (this.#header = headerOf(this.path))];
      if (!before || !header) return "changed";
      // Another database may have been written over it. A schema that only looks damaged may be in mid-commit.
      const content = header.usesWal || header.schemaCookie !== before.schemaCookie ? sniff(this.path) : undefined;
      if (content?.kind === "sqlite" && (content.usesWal || content.schema === "foreign"))
        requireJournal(this.path, content);
      if (header.changeCounter === before.changeCounter) this.#journal?.forgetPages();
      return header.changeCounter < before.changeCounter ? "older" : "changed";
    } catch (error) {
      throw troubleOf(error);
    }
  }

  /** Undefined if it has moved away before it was opened. Throws a `JournalTrouble`. */
  open(patienceMillis: number): Journal | undefined {
    if (!this.hasMoved && !this.#journal) {
      this.#journal = new Journal(this.path, patienceMillis);
      // Another journal may have taken the path since the last look, and would seem to have lost this one's rows.
      if (!this.#stat()) this.close();
    }
    if (this.#journal) this.#journal.patienceMillis = patienceMillis;
    return this.#journal;
  }

  close(): void {
    this.#journal?.close();
    this.#journal = undefined;
  }

  /** Undefined if it has moved. Throws a `JournalTrouble`. */
  #stat(): Stats | undefined {
    try {
      const stats = statSync(this.path, { throwIfNoEntry: false });
      this.hasMoved = !stats || identityOf(stats) !== this.#identity;
      return this.hasMoved ? undefined : stats;
    } catch (error) {
      throw troubleOf(error);
    }
  }
}
