import { createHash } from "node:crypto";
import { writeCanonical } from "../../canonical-json.js";
import { type JsonObject } from "../../json.js";
import { KIB } from "../../limits.js";
import type { Origin, Segment } from "../../model/items.js";

/**
 * Run ids repeat, and unrelated runs can have equal bodies. So the trace id is the digest of the canonical JSON of
 * `["pilotage", source, offset, body]`. The body's own digest, by which it is known if it moves, is made in the same pass.
 */
export function identityOf(body: JsonObject, origin: Origin): Pick<Segment, "traceId" | "place"> {
  const placed = createHash("sha256").update(`["pilotage",${JSON.stringify(origin.source)},${origin.offset},`);
  const alone = origin.file && createHash("sha256");
  let pending = "";
  const flush = (): void => {
    placed.update(pending);
    alone?.update(pending);
    pending = "";
  };
  writeCanonical(body, (text) => {
    if ((pending += text).length >= 64 * KIB) flush();
  });
  flush();
  const traceId = placed.update("]").digest("hex").slice(0, 32);
  return { traceId, place: alone && { content: alone.digest("hex").slice(0, 16), origin } };
}
