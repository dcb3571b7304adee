// Hono's `bodyLimit` would not do here: it bounds each body alone, and many at once would still exhaust the memory.
import type { IncomingMessage } from "node:http";
import { MIB } from "../limits.js";
import { RequestError } from "../query/errors.js";
import { formatBytes } from "../text.js";

/** Touba's SDK caps a result at this size too. */
const MAX_BODY_BYTES = 32 * MIB;
/** All the bodies that are held at one time. */
const MAX_HELD_BYTES = 2 * MAX_BODY_BYTES;

let heldBytes = 0;

/** Holds a request's body, within the limits, for as long as `use` takes. */
export async function withBody<T>(request: IncomingMessage, use: (body: Buffer) => Promise<T>): Promise<T> {
  const tooLarge = (): RequestError =>
    new RequestError(
      "too_large",
      `a request's body is at most ${formatBytes(MAX_BODY_BYTES)}; put a larger trace in a watched folder`,
    );
  if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) throw tooLarge();
  // Gzip is known by its first bytes, as in a file.
  if (!["identity", "gzip"].includes(request.headers["content-encoding"] ?? "identity"))
    throw new RequestError("invalid_request", "send the body as it is, or with gzip");
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      size += chunk.length;
      heldBytes += chunk.length;
      if (size > MAX_BODY_BYTES) throw tooLarge();
      if (heldBytes > MAX_HELD_BYTES)
        throw new RequestError("store_busy", "too many large requests at once; try again");
      chunks.push(chunk);
    }
    return await use(Buffer.concat(chunks.splice(0)));
  } finally {
    heldBytes -= size;
    request.resume();
  }
}
