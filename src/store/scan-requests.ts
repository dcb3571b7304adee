// How `status --wait` and `replay` ask a running daemon for a full scan: through the state file, which both can reach.
import type { Store } from "./store.js";

const ASKED = "scan_asked";
const DONE = "scan_done";

/** Returns a ticket for `isScanDone`. */
export function askForScan({ db }: Store): number {
  return db.transaction(() => {
    const ticket = (db.meta<number>(ASKED) ?? 0) + 1;
    db.setMeta(ASKED, ticket);
    return ticket;
  });
}

export const isScanDone = ({ db }: Store, ticket: number): boolean => (db.meta<number>(DONE) ?? 0) >= ticket;

/** The latest ticket, if it has not been served. */
export function pendingScan(store: Store): number | undefined {
  const ticket = store.db.meta<number>(ASKED);
  return ticket !== undefined && !isScanDone(store, ticket) ? ticket : undefined;
}

export const markScanDone = ({ db }: Store, ticket: number): void => db.setMeta(DONE, ticket);
