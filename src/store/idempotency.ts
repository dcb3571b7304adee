import type { StateDatabase } from "./database.js";

/** The first request that was made with an Idempotency-Key: its content's digest, and the terms of its answer as JSON. */
export interface FirstRequest {
  digest: string;
  answer: string;
}

export const firstRequest = (db: StateDatabase, key: string, now: number): FirstRequest | undefined =>
  db.get("SELECT digest, answer FROM idempotency WHERE key = ? AND expires_at > ?", key, now);

export function saveFirstRequest(
  db: StateDatabase,
  key: string,
  { digest, answer }: FirstRequest,
  expiresAt: number,
): void {
  db.run("REPLACE INTO idempotency VALUES (?, ?, ?, ?)", key, digest, answer, expiresAt);
}
