/** A frozen daemon still accepts connections. Each read begins by asking for `changes`, which is never slow. */
const PATIENCE_MILLIS = { changes: 5000, others: 30_000 };

export class ApiError extends Error {
  readonly kind: string;

  constructor(kind: string, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** A parameter without a value is left out. */
export type Query = Record<string, string | undefined>;
export type Get = <Answer>(path: string, query?: Query) => Promise<Answer>;

export function queryText(query: Query): string {
  const given = new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]));
  return given.size ? `?${given}` : "";
}

/** Once the signal is aborted, no call returns an answer. */
export function apiClient(bearer: string, signal: AbortSignal = new AbortController().signal): Get {
  return async <Answer>(path: string, query = {}) => {
    const patience = PATIENCE_MILLIS[path === "changes" ? path : "others"];
    // Relative, so that the console also works under a proxy's prefix.
    const response = await fetch(`v1/${path}${queryText(query)}`, {
      headers: { authorization: `Bearer ${bearer}` },
      signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]),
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
