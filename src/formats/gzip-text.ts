import { MIB } from "../limits.js";
import type { Refusal } from "../model/items.js";
import type { Bytes, Spool } from "../sources/bytes.js";
import { inflate } from "../sources/gzip.js";
import { formatBytes } from "../text.js";
import { looksLikeTrace, unfinishedRefusal, unreadable } from "./text-kinds.js";
import { Violation } from "./violation.js";

/**
 * The text in some gzip, which the caller closes, or why there is none. A checksum at the end vouches for all of the
 * text, so none is given of a damaged one. Unless it `isExpected`, what is plainly something else is undefined.
 */
export async function gzipText(
  packed: Bytes,
  isExpected: boolean,
  maxBytes: number,
): Promise<Spool | Refusal | undefined> {
  const obstacleIn = (text: Bytes): Violation | undefined => unreadable(text.read(0, 512));
  const isOurs = (text: Bytes): boolean =>
    isExpected || looksLikeTrace(text) || text.read(0, MIB).includes("CREATE TABLE touba_trace_");
  const { text, fault } = await inflate(packed, maxBytes, (head) => !obstacleIn(head) && isOurs(head));
  const obstacle = obstacleIn(text);
  if (!fault && !obstacle) return text;
  try {
    if (!isOurs(text)) return undefined;
    if (obstacle) return obstacle.toRefusal();
    if (fault === "cut") return unfinishedRefusal(packed);
    if (fault === "corrupt") return new Violation("EncodingInvalid", "$", "is damaged gzip; copy it again").toRefusal();
    const message = `is gzip that inflates to more than ${formatBytes(text.size)}; unpack it first`;
    return new Violation("InputSizeLimitExceeded", "$", message).toRefusal();
  } finally {
    text.close();
  }
}
