// What every answer of the server has in common.
import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { causeOf } from "../errors.js";
import type { Log } from "../log.js";
import { ERROR_STATUS, RequestError, requestErrorOf } from "../query/errors.js";

export type App = Hono<{ Bindings: HttpBindings }>;

const COMMON_HEADERS = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-resource-policy": "same-origin",
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
};

export interface Content {
  type: string;
  body: string | Buffer;
}

export function reply({ type, body }: Content, status: number = 200, headers: Record<string, string> = {}): Response {
  const own = { "content-type": type, "content-length": String(Buffer.byteLength(body)) };
  return new Response(body as string, { status, headers: { ...COMMON_HEADERS, ...own, ...headers } });
}

export const json = (value: unknown, status?: number, headers?: Record<string, string>): Response =>
  reply({ type: "application/json", body: JSON.stringify(value) }, status, headers);

export function errorReply(error: RequestError): Response {
  return json(error, ERROR_STATUS[error.kind], {
    ...(error.kind === "unauthorized" && { "www-authenticate": "Bearer" }),
    ...(error.kind === "store_busy" && { "retry-after": "1" }),
  });
}

export const wrongMethod = (allow: string = "GET, HEAD"): Response =>
  json(new RequestError("method_not_allowed", `this route takes ${allow}`), ERROR_STATUS.method_not_allowed, { allow });

/** An app that answers unknown routes and errors in the API's form. */
export function newApp(log: Log): App {
  const app: App = new Hono();
  app.notFound(() => errorReply(new RequestError("not_found", "no such route")));
  app.onError((error, { env }) => {
    const isOurFault = !(error instanceof RequestError) && !env.incoming.errored;
    if (isOurFault) log.write("error", "request_failed", `cannot answer a request: ${causeOf(error)}`);
    return errorReply(requestErrorOf(error));
  });
  return app;
}
