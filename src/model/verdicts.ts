// Verdicts that several stages give or recognise.
import { hash } from "node:crypto";
import { type Refusal, VANISHED } from "./items.js";

export const BEFORE_SINCE = "ended before --since";
/** Stands for the source of an open segment that was in no journal when the daemon started. */
export const UNKNOWN_JOURNAL = "a journal";

export const cutRefusal = (size: number): Refusal => ({
  kind: "refused",
  code: size ? "JsonIncomplete" : "InputEmpty",
  path: "$",
  message: size ? "ends in the middle of a JSON value: it is cut short, or still being written" : "is empty",
  digest: String(size),
  isProvisional: true,
});

export const vanished = (segmentId: string): Refusal => ({
  kind: "refused",
  code: VANISHED,
  path: "$",
  message: "was removed from the journal, by an archive, before it was read; convert the archive",
  segmentId,
});

/** Tells a refusal from all others, and is the same whenever it is met again. */
export const quarantineKeyOf = (source: string, { segmentId, identity, offset, path, isRepeated }: Refusal): string =>
  segmentId ?? hash("sha256", JSON.stringify([source, isRepeated ? undefined : offset, identity ?? path])).slice(0, 32);
