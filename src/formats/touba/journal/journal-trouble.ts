import { existsSync } from "node:fs";
import { causeOf, codeOf, OperatorError } from "../../../errors.js";
import { type Content, hasJournalName } from "./sniff.js";

const REMEDIES = {
  JournalEmpty: "is empty: Touba has not written its tables yet. Start a run, or check the path",
  JournalBusy: "is locked by another process, such as a long archive. If this lasts, look for a stuck writer",
  JournalHot:
    "has a rollback file left by a writer that crashed. Run any Touba command on it, which repairs it. Do not delete the -journal file",
  JournalDenied:
    "may not be read. Run touba-otel as the user that runs Touba. Do not loosen the file's mode, or Touba will refuse it",
  JournalInWalMode:
    "is in WAL mode, which Touba never uses, and reading it would create files beside it. Touba switches it back at its next run",
  NotAJournal: "is a SQLite database, but not a Touba trace journal. The journal is usually .touba/traces.sqlite",
  TraceStorageFormatInvalid: "has a storage format that this release does not know. Upgrade touba-otel",
  TraceStorageCorrupt: "is damaged. Check it with `sqlite3 FILE 'PRAGMA integrity_check'`, or use an archive of it",
  JournalUnreadable: "cannot be read",
} as const;

type TroubleCode = keyof typeof REMEDIES;

/** Why a journal as a whole cannot be read now. The message follows the file's name. */
export class JournalTrouble extends OperatorError {
  declare readonly code: TroubleCode;

  constructor(code: TroubleCode, cause?: unknown) {
    super(code, code === "JournalUnreadable" ? `${REMEDIES[code]}: ${causeOf(cause)}` : REMEDIES[code], { cause });
  }

  /** Whether a file found in a folder is simply not a journal, and so nothing to report. */
  isSomethingElse(path: string): boolean {
    return (
      !hasJournalName(path) &&
      (this.code === "NotAJournal" || this.code === "JournalInWalMode" || this.code === "JournalEmpty")
    );
  }

  /** Only a change to the file can mend it, so there is no use in trying before one. */
  get isInContent(): boolean {
    return !this.hidesRuns && this.code !== "JournalUnreadable";
  }

  /** The journal may hold runs that we cannot see, as opposed to holding none. */
  get hidesRuns(): boolean {
    return this.code === "JournalBusy" || this.code === "JournalHot" || this.code === "JournalDenied";
  }
}

/** Throws unless the file's bytes show a journal. SQLite, which locks what it reads, is given nothing else. */
export function requireJournal(path: string, content: Content): void {
  if (content.kind === "other") throw new JournalTrouble("TraceStorageCorrupt");
  const schema = content.kind === "sqlite" ? content.schema : content.isEmpty ? "empty" : "damaged";
  if (schema === "foreign") throw new JournalTrouble("NotAJournal");
  if (content.kind === "sqlite" && content.usesWal) throw new JournalTrouble("JournalInWalMode");
  if (schema === "journal") return;
  // With a rollback file beside it, its schema is still being written.
  throw new JournalTrouble(
    schema === "empty" || existsSync(`${path}-journal`) ? "JournalEmpty" : "TraceStorageCorrupt",
  );
}

export function troubleOf(error: unknown): JournalTrouble {
  if (error instanceof JournalTrouble) return error;
  const code = codeOf(error);
  if (/^SQLITE_(?:BUSY|LOCKED)/.test(code)) return new JournalTrouble("JournalBusy", error);
  if (code === "SQLITE_READONLY_ROLLBACK") return new JournalTrouble("JournalHot", error);
  if (code === "EACCES" || code === "EPERM") return new JournalTrouble("JournalDenied", error);
  if (/^SQLITE_(?:CORRUPT|NOTADB|ERROR)/.test(code)) return new JournalTrouble("TraceStorageCorrupt", error);
  if (code) return new JournalTrouble("JournalUnreadable", error);
  throw error;
}
