import type { Found, PollMode } from "../model/source.js";
import type { Admission, Caller, Publisher } from "./publisher.js";
import type { Waiting } from "./waiting.js";
import type { WorkerPool } from "./worker-pool.js";

/** Where `convert`, `watch` and a POST differ. */
export interface Policy {
  mode: PollMode;
  /** It holds the mappings and the level. */
  pool: WorkerPool;
  /** Where a long segment's spans wait until it has been read to its end. */
  spoolFolder: string;
  /** What waits for other input. A daemon keeps it from poll to poll. */
  waiting: Waiting;
  /** Whether history is still being read beside this poll. What waits then goes on waiting. */
  isAheadOfHistory?: (() => boolean) | undefined;
  /** Segments that ended before this are left out, unless they have been begun. */
  sinceMillis?: number | undefined;
  caller?: Caller;
  /** How long a run, or a set of pages, may be silent before it is given up on. */
  abandonAfterMillis: number;
  /**
   * `follow` publishes an open segment's spans as they end. The others publish it last, as it stands, since an archive's
   * copy may be followed by the whole: `last` if it has been silent for long enough, and `lastAtAnyAge` in any case.
   */
  openSegments: "follow" | "last" | "lastAtAnyAge";
  /** Makes the poll all or nothing: nothing is committed until this has seen everything. It throws to refuse. */
  vet?(found: Found[], isAll: boolean): void;
  /** Sees each segment within its commit, before its spans are used up. */
  beforePublishing?(publisher: Publisher, found: Found, admission: Admission): void;
}
