const BEARER_KEY = "touba-otel.bearer";
/** A frozen daemon still accepts connections. */
const PATIENCE_MILLIS = 5000;

export class ApiError extends Error {
  readonly kind: string;

  constructor(kind: string, message: string) {
    super(message);
    this.kind = kind;
  }
}

export const hasBearer = (): boolean => sessionStorage.getItem(BEARER_KEY) !== null;
export const keepBearer = (bearer: string): void => sessionStorage.setItem(BEARER_KEY, bearer);

/** The pass in a link that `status` printed. */
export const passIn = (link: string): string | undefined => /#pass=([\w.]*)/.exec(link)?.[1];

export type Get = <Answer>(path: string, query?: Record<string, string | undefined>) => Promise<Answer>;

/** Once the signal is aborted, no call returns an answer. */
export function apiClient(signal: AbortSignal): Get {
  return async <Answer>(path: string, query = {}) => {
    const given = Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]);
    const headers = { authorization: `Bearer ${sessionStorage.getItem(BEARER_KEY) ?? ""}` };
    // Relative, so that the console also works under a proxy's prefix.
    const response = await fetch(`v1/${path}?${new URLSearchParams(given)}`, {
      headers,
      signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MILLIS)]),
    }).catch(() => undefined);
    const body = await response?.json().catch(() => undefined);
    signal.throwIfAborted();
    if (!response) throw new ApiError("unreachable", "the daemon does not answer; it may be stopped or frozen");
    if (response.ok && body) return body as Answer;
    const { kind = "bad_answer", message = `the answer (HTTP ${response.status}) is not the daemon's` } =
      body?.error ?? {};
    throw new ApiError(kind, message);
  };
}
