// The ledger says what has been read and published. Sources read it, and only a commit writes it.
import type { Refusal, SpanReference } from "./items.js";
import type { LogLedger } from "./logs.js";
import type { Level } from "./mappings.js";

/** A segment's place in other traces. */
export interface Placement {
  /** Its spans are in this span's trace, below it. */
  parent?: SpanReference | undefined;
  /** Its root links to these: a caller that the run names and that is not its parent, and whoever posted it. */
  named?: SpanReference | undefined;
  link?: SpanReference | undefined;
}

/** What has been published of one segment. It outlives the segment's spans. */
export interface SegmentRecord {
  /** Given by a ledger that numbers its records. */
  id?: number;
  traceId: string;
  family: string;
  fingerprint: number;
  segmentId: string | undefined;
  /** The level that it began at, and must be continued at. */
  level: Level;
  /** A position in its events. Every span that closed before it has been published. */
  closedBefore: number;
  /** So has every span that opened before this position, because the segment was given up on there. */
  openedBefore: number;
  finished: boolean;
  hasOutcome: boolean;
  lastEventAt: number;
  /** The spans to send if the run is given up on. Their ids are not assigned yet. */
  openSpans: Uint8Array | undefined;
  /** What was sent of the spans that were given up on and have not ended since. Empty is not the same as undefined. */
  incompleteSpans?: Uint8Array | undefined;
  placement?: Placement | undefined;
  /** The number of its project's resource, if that is not the general one. */
  resource?: number | undefined;
}

export interface Pause {
  traceId: string;
  endedAt: number;
  placement?: Placement | undefined;
}

/** How far a file was read. */
export interface Bookmark {
  consumed: number;
  /** A digest of the ends of what was consumed, to tell a file that grew from one that was replaced. */
  fingerprint: string;
}

export interface FileProgress extends Bookmark {
  /** The file's signature when it was read, if nothing more is to come of it. */
  signature: number | undefined;
  /** It ends in the middle of a value. */
  isCut: boolean;
  /** Why it could not be read. */
  failure: string | undefined;
}

/** A segment's place in a journal's table. */
export interface RowPlace {
  rowid: number;
  id: string;
}

/** The last row of a journal that was listed. It serves only to find gaps: each segment's progress is in its record. */
export interface JournalMark extends RowPlace {
  /** The device and inode of the file that the row was in. */
  identity: string;
}

/** The rows between these two left a journal before they were listed. */
export interface Gap {
  journal: string;
  below: RowPlace;
  above: RowPlace;
}

export interface FileCheckpoint {
  kind: "checkpoint";
  of: "file";
  /** Undefined for a file that has gone. */
  progress: FileProgress | undefined;
  fromStart: boolean;
  /** What was refused in this reading. `ingest` fills it. */
  refusals: Refusal[];
}

export interface JournalCheckpoint {
  kind: "checkpoint";
  of: "journal";
  /** Undefined if it has not moved. */
  mark: JournalMark | undefined;
  gaps: Gap[];
}

/** An archive has supplied rows of these gaps. */
export interface ArchiveCheckpoint {
  kind: "checkpoint";
  of: "archive";
  filled: { gap: Gap; left: Gap[] }[];
}

/** Follows the items that it accounts for, and is committed with them or later. */
export type Checkpoint = FileCheckpoint | JournalCheckpoint | ArchiveCheckpoint;

/** `done`: nothing more is to be read of it in this source. A refused copy does not speak for another. */
export type SegmentState = "unmet" | "begun" | "done";

export interface Ledger {
  /** Undefined if the ledger does not outlive one reading of its files. */
  readonly logs?: LogLedger;
  byTraceId(traceId: string): SegmentRecord | undefined;
  bySegmentId(segmentId: string): SegmentRecord | undefined;
  /** A finished copy of a run under another trace id (see `Segment.family`), read from a journal or else from a file. */
  twin(family: string, fingerprint: number, fromJournal: boolean): SegmentRecord | undefined;
  /** Such a copy that is still unfinished in its journal. */
  openTwin(family: string): SegmentRecord | undefined;
  save(record: SegmentRecord): void;
  pause(key: string): Pause | undefined;
  savePause(key: string, pause: Pause): void;

  statesOf(segmentIds: string[], source: string): SegmentState[];
  file(path: string): FileProgress | undefined;
  /** The files whose progress has no signature. */
  unfinishedFiles(): Map<string, FileProgress>;
  mark(journal: string): JournalMark | undefined;
  /** The gaps that no archive has filled, and no operator has acknowledged. */
  gaps(): Gap[];
}
