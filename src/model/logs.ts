// A Pilotage response has no id of its own, so its trace id is derived from its path and offset. Renaming, copying or
// rotating the file would then send it again under a new id. To prevent that, the ledger remembers the responses of each
// log, and their ids. A log is one series of responses, in whatever files it has been. A reading is one pass over a file
// from its start.

/** A file as it was when a reading of it began. */
export interface FileState {
  /** Device and inode. */
  identity: string;
  signature: number;
  size: number;
  /** A digest of the file's first and last bytes. */
  fingerprint: string;
  /** It has only grown, and is read on from a bookmark. */
  isResumed: boolean;
}

/** A file that holds a log, or once did. */
export interface LogFile extends Omit<FileState, "isResumed"> {
  /** The number of the reading that began at its start. A log has the number of its first reading. */
  reading: number;
  log: number;
  path: string;
  realPath: string;
  /** The file's time at that reading. */
  modifiedAt: number;
  /** Its first responses, by which it is recognised. */
  head: { content: string; offset: number }[];
  /** It has been seen gone, or without a response. */
  hasEnded: boolean;
}

/** Where a reading has met a response. */
export interface Sighting {
  content: string;
  log: number;
  reading: number;
  offset: number;
}

export interface LogLedger {
  readonly isEmpty: boolean;
  /** Groups the writes of one commit. */
  writing(write: () => void): void;
  /** The last file that was read under either name. */
  fileAt(path: string, realPath: string): LogFile | undefined;
  /** The latest files that begin with this response. */
  filesBeginning(content: string): LogFile[];
  /** The latest first. */
  filesOf(log: number): LogFile[];
  /** Numbers a new reading. */
  nextReading(): number;
  saveFile(file: LogFile): void;
  deleteFile(file: LogFile): void;
  endFile(path: string): void;
  /**
   * The trace id of an equal response that the log held at this offset. With `mayHaveMoved`, any that this reading has
   * not met yet will do.
   */
  claim(sighting: Sighting, mayHaveMoved: boolean): string | undefined;
  /** False if a response of any log has this trace id already. */
  takeId(traceId: string): boolean;
  add(sighting: Sighting, traceId: string): void;
}
