// What the HTTP and gRPC clients share.
import { VERSION } from "../version.js";
import type { Answer } from "./destination.js";
import { type Proxy, through } from "../net/proxy.js";

export const USER_AGENT = `touba-otel/${VERSION} (Node.js)`;

/** A connection that the server had already closed fails within one round trip. */
const STALE_MILLIS = 1000;

export interface ClientOptions {
  proxy: Proxy | undefined;
  /** Whether a request that met a stale connection is sent again at once. */
  mayRepeat: boolean;
}

export interface Attempt {
  answer: Answer;
  /** A connection that was kept from an earlier request closed with no response. */
  lostKeptConnection?: boolean;
}

/** A server may close an idle connection just as it is used. That is no trouble, so a new one is tried at once. */
export async function finalAnswer(attempt: () => Promise<Attempt>, options: ClientOptions): Promise<Answer> {
  const began = performance.now();
  const first = await attempt();
  const wasStale = first.lostKeptConnection && performance.now() - began < STALE_MILLIS;
  const { answer } = wasStale && options.mayRepeat ? await attempt() : first;
  return answer.kind === "accepted" ? answer : { ...answer, reason: through(options.proxy, answer.reason) };
}
