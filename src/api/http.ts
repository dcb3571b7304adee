// What every answer of the server has in common.
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { MIB } from "../limits.js";
import { ERROR_STATUS, RequestError } from "../query/errors.js";
import { formatBytes } from "../text.js";

/** Touba's SDK caps a result at this size too. */
const MAX_BODY_BYTES = 32 * MIB;
/** All the bodies that are held at one time. */
const MAX_HELD_BYTES = 2 * MAX_BODY_BYTES;

const COMMON_HEADERS = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-resource-policy": "same-origin",
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
};

export interface Reply {
  type: string;
  body: string | Buffer;
  status?: number;
  headers?: OutgoingHttpHeaders;
}

export const json = (value: unknown): Reply => ({ type: "application/json", body: JSON.stringify(value) });

export function errorReply(error: RequestError): Reply {
  const headers =
    error.kind === "unauthorized"
      ? { "www-authenticate": "Bearer" }
      : error.kind === "store_busy"
        ? { "retry-after": "1" }
        : {};
  return { ...json(error), status: ERROR_STATUS[error.kind], headers };
}

export function send(response: ServerResponse, { type, body, status = 200, headers }: Reply): void {
  response
    .writeHead(status, {
      ...COMMON_HEADERS,
      "content-type": type,
      "content-length": Buffer.byteLength(body),
      ...headers,
    })
    .end(body);
}

/** A page on another site can make a browser send requests here; the browser then says so. */
export function isFromAnotherOrigin({ headers: { origin, host, "sec-fetch-site": site } }: IncomingMessage): boolean {
  return site === "cross-site" || site === "same-site" || (origin !== undefined && URL.parse(origin)?.host !== host);
}

let heldBytes = 0;

/** Holds a request's body, within the limits, for as long as `use` takes. */
export async function withBody<T>(request: IncomingMessage, use: (body: Buffer) => Promise<T>): Promise<T> {
  const tooLarge = (): RequestError =>
    new RequestError(
      "too_large",
      `a request's body is at most ${formatBytes(MAX_BODY_BYTES)}; put a larger trace in a watched folder`,
    );
  if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) throw tooLarge();
  if ((request.headers["content-encoding"] ?? "identity") !== "identity")
    throw new RequestError("invalid_request", "send the body without compression");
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
