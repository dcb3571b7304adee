// Fetches a run's export from a Touba project server. Neither a token nor the server's own words reach a message.
import type { IncomingMessage } from "node:http";
import { type Proxy, proxyFor, refusalByProxy, through } from "../../net/proxy.js";
import { causeOf, codeOf, OperatorError } from "../../errors.js";
import { objectOrEmpty } from "../../json.js";
import { KIB, MIB } from "../../limits.js";
import { formatBytes, formatDuration } from "../../text.js";

const TOKEN = "TOUBA_OTEL_SERVER_TOKEN";
const IDENTITY_TOKEN = "TOUBA_OTEL_IDENTITY_TOKEN";
/** Twice what a journal holds by default. */
const MAX_EXPORT_BYTES = 1024 * MIB;
const MAX_ERROR_BYTES = 64 * KIB;
/** Above the 15 s for which a locked journal can freeze the server. */
const SILENCE_MILLIS = 30_000;
const RUN_PATH = /^(.*\/runs\/[^/]+)(?:\/trace(?:\/segments\/\d+)?)?\/?$/;

const USE_JOURNAL = "convert the server's .touba/traces.sqlite instead";
const NEEDS_PERMISSION = `the identity in ${IDENTITY_TOKEN} needs the permission executions.read`;
const EXPLORER = "that is an answer of the trace explorer; check the URL, and any proxy before the server";
const REMEDIES: Record<string, string> = {
  ToubaServeUnauthorized: `set ${TOKEN} to the token that the server was started with`,
  ToubaServeIdentityUnauthorized: `set ${IDENTITY_TOKEN} to a valid identity token`,
  ToubaServeNativeTraceUnauthorized: `${TOKEN} must be the project's token; a pairing token cannot read traces`,
  ToubaServeIdentityPermissionDenied: NEEDS_PERMISSION,
  ToubaServeApplicationPermissionDenied: NEEDS_PERMISSION,
  ToubaServeCorsOriginRejected: "touba-otel sends no Origin header, so a proxy before the server must have added one",
  ToubaServeNativeTraceUnavailable: `it knows only the runs that it started, once a segment has ended; for others, ${USE_JOURNAL}`,
  ToubaServeRouteNotFound: `it has no route for traces; check the URL, or for an old server ${USE_JOURNAL}`,
  ToubaServeNativeTracePageInvalid: "it took the request for that of a page; check any proxy that rewrites the URL",
  ToubaServeTraceExplorerInvalid: EXPLORER,
  ToubaServeTraceExplorerPathRejected: EXPLORER,
  ToubaServeTraceExplorerBusy: "both of its reader slots are taken; try again in five minutes",
  ToubaServeNativeTraceStoreInvalid: `its index of traces is damaged; ${USE_JOURNAL}`,
  ToubaServeIdentityUnavailable: "its identity service is down; try again later",
  ToubaServeNativeTraceStorageFull: `its index of traces is full; archive the server's state, or ${USE_JOURNAL}`,
  ToubaServeNativeTraceStorageUnavailable: `its storage is unavailable; try again later, or ${USE_JOURNAL}`,
  TraceStorageBusy: "its journal is locked; try again in a moment",
};

export const isUrl = (input: string): boolean => /^https?:\/\//i.test(input);

/** The URL as messages may show it: without credentials or a query. */
export function shownUrl(input: string): string {
  const url = URL.parse(input);
  return url ? url.origin + url.pathname : "the URL";
}

export const cutAnswer = (): OperatorError =>
  new OperatorError(
    "ServerAnswerIncomplete",
    `the server broke off its answer, as it does when an export fails; see its log, or ${USE_JOURNAL}`,
  );

function exportUrl(input: string): string {
  const url = URL.parse(input);
  const run = url && RUN_PATH.exec(url.pathname)?.[1];
  if (!url || !run)
    throw new OperatorError("ServerUrlInvalid", "must be a run's URL, such as http://127.0.0.1:8791/runs/RUN_ID/trace");
  if (url.username || url.password)
    throw new OperatorError("ServerUrlInvalid", `must hold no credentials; put the token in ${TOKEN}`);
  return `${url.origin}${run}/trace`;
}

function tokenHeader(header: string, variable: string, prefix: string): Record<string, string> {
  const token = process.env[variable]?.trim();
  // The HTTP client would quote a value that it refuses.
  if (token && !/^[ -~]+$/.test(token))
    throw new OperatorError("ServerTokenInvalid", `${variable} holds a line break or a character outside ASCII`);
  return token ? { [header]: prefix + token } : {};
}

async function errorCodeIn(response: IncomingMessage): Promise<string> {
  let text = "";
  try {
    for await (const chunk of response) if ((text += String(chunk)).length > MAX_ERROR_BYTES) break;
    return String(objectOrEmpty(JSON.parse(text)).code);
  } catch {
    return "";
  }
}

async function refusalOf(response: IncomingMessage, proxy: Proxy | undefined): Promise<OperatorError> {
  const { statusCode: status = 0, socket } = response;
  const code = await errorCodeIn(response);
  const answered = (what: string, remedy: string): OperatorError =>
    new OperatorError(what, through(proxy, `the server answered ${status}: ${remedy}`));
  if (status >= 300 && status < 400)
    return answered("ServerRedirected", "tokens are never sent on to another address; give the final URL");
  if (Object.hasOwn(REMEDIES, code)) return answered(code, REMEDIES[code]!);
  if (/^Trace(?:[A-Z][a-z]{1,15}){1,6}$/.test(code))
    return answered(code, "it cannot read the run from its journal; run `touba-otel validate` on that journal");
  // Touba's own refusals have a code.
  if (proxy && (status === 407 || (status === 403 && !("encrypted" in socket))))
    return new OperatorError("ServerUnreachable", `cannot be reached: ${through(proxy, refusalByProxy(status))}`);
  if (status === 401 || status === 403) return answered("ServerRefused", `check ${TOKEN} and ${IDENTITY_TOKEN}`);
  return answered("ServerRefused", status >= 500 ? "see its log" : "check that this is a Touba project server");
}

/** The export's bytes. Every failure is an `OperatorError`. */
export async function* fetchRun(input: string, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const url = exportUrl(input);
  const headers = {
    accept: "application/json",
    ...tokenHeader("authorization", TOKEN, "Bearer "),
    ...tokenHeader("x-touba-identity-token", IDENTITY_TOKEN, ""),
  };
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), SILENCE_MILLIS);
  let response: IncomingMessage | undefined;
  let proxy: Proxy | undefined;
  try {
    proxy = await proxyFor(url);
    const either = AbortSignal.any(signal ? [stop.signal, signal] : [stop.signal]);
    response = await (await import("../../net/get.js")).get(new URL(url), headers, proxy, either);
    if (response.statusCode !== 200) throw await refusalOf(response, proxy);
    let size = 0;
    for await (const chunk of response as AsyncIterable<Uint8Array>) {
      if ((size += chunk.length) > MAX_EXPORT_BYTES)
        throw new OperatorError("ServerSizeLimitExceeded", `is over ${formatBytes(MAX_EXPORT_BYTES)}; ${USE_JOURNAL}`);
      timer.refresh();
      yield chunk;
    }
  } catch (error) {
    if (error instanceof OperatorError) throw error;
    if (stop.signal.aborted)
      throw new OperatorError(
        "ServerSilent",
        through(proxy, `the server sent nothing for ${formatDuration(SILENCE_MILLIS)}`),
      );
    if (response || (codeOf(error) === "ECONNRESET" && !proxy)) throw cutAnswer();
    throw new OperatorError("ServerUnreachable", `cannot be reached: ${through(proxy, causeOf(error))}`);
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}
