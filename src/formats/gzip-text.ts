import { MIB } from "../limits.js";
import type { Refusal } from "../model/items.js";
import type { Bytes, Spool } from "../sources/bytes.js";
import { inflate } from "../sources/gzip.js";
import { formatBytes } from "../text.js";
import { looksLikeTrace, unfinishedRefusal, unreadable } from "./text-kinds.js";
import { Violation } from "./violation.js";

/**
 * Inflates gzip into a spool, which the caller closes. Damaged gzip is refused whole, because only the checksum at its
 * end vouches for any of the text. Gzip that is plainly no trace gives undefined, unless a trace `isExpected`.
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
