// Keeps what a page shows current. While the page is visible it asks the daemon whether anything has changed, which is
// cheap, and reads again only if so. While it is hidden it asks nothing.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { apiClient, ApiError, type Get } from "./api.js";
import { useLatest, useListener } from "./hooks.js";
import { session } from "./session.js";

const PAUSE_MILLIS = 2000;
/** A range such as "the last hour" moves on, though no run has changed. */
const MAX_AGE_MILLIS = 60_000;
/** A page waits this many times as long as a read took before the next, so that it never keeps the daemon busy. */
const REST_PER_READ = 10;
const MAX_REST_MILLIS = 30_000;
const MAX_KEPT = 12;
const NEVER_READ = { mark: "", at: 0, restsUntil: 0 };

interface Reading<Data> {
  /** With a failure, it is old. */
  data?: Data | undefined;
  /** When the daemon last vouched for the data. */
  asOf?: number | undefined;
  failure?: ApiError | undefined;
}

export interface Live<Data> extends Reading<Data> {
  /** The daemon has answered since the page was opened. Until then, the data is what was kept of an earlier visit. */
  isConfirmed: boolean;
  refresh(): void;
}

export interface Reader<Data> {
  /** `show` puts a part on the page while the rest is read. */
  read(get: Get, previous: Data | undefined, show: (part: Data) => void): Promise<Data>;
  /** Whether to read again. By default, when any run has changed. */
  isDue?(data: Data, hasAnyRunChanged: boolean): boolean;
  pauseMillis?: number;
  /** Coming back to the page shows its last data at once, while it is read again. */
  isKept?: boolean;
}

/** By key, from the one seen longest ago. */
const kept = new Map<string, Reading<unknown>>();
session.addEventListener("change", () => session.bearer || kept.clear());

function keep(key: string, reading: Reading<unknown>): void {
  kept.delete(key);
  kept.set(key, reading);
  if (kept.size > MAX_KEPT) kept.delete(kept.keys().next().value!);
}

/** `key` names what the reader reads: data is never shown under another key than its own. */
export function useLive<Data>(key: string, reader: Reader<Data>): Live<Data> {
  const [shown, setShown] = useState<{ key: string; reading: Reading<Data> }>();
  const [round, setRound] = useState(0);
  const reading = shown?.key === key ? shown.reading : ((kept.get(key) ?? {}) as Reading<Data>);
  const latest = useLatest(reader);
  /** Set while the page is hidden and a check is due. */
  const dueCheck = useRef<() => void>(undefined);
  useListener(document, "visibilitychange", () => dueCheck.current?.());
  const bearer = session.bearer ?? "";

  useLayoutEffect(() => {
    const stop = new AbortController();
    const get = apiClient(bearer, stop.signal);
    let { data, asOf } = reading;
    let lastRead = NEVER_READ;
    let timer: number | undefined;
    const show = (fresh: Data): void => {
      if (stop.signal.aborted) return;
      [data, asOf] = [fresh, Date.now()];
      if (latest.current.isKept) keep(key, { data, asOf });
      setShown({ key, reading: { data, asOf } });
    };
    const check = async (): Promise<void> => {
      dueCheck.current = document.hidden ? check : undefined;
      if (document.hidden) return;
      try {
        const mark = JSON.stringify(await get("changes"));
        if (document.hidden) return await check();
        const began = Date.now();
        const { read, isDue = (_, hasChanged) => hasChanged } = latest.current;
        if (data && began - lastRead.at < MAX_AGE_MILLIS && !isDue(data, mark !== lastRead.mark)) show(data);
        else if (began >= lastRead.restsUntil) {
          show(await read(get, data, show));
          const rest = Math.min(MAX_REST_MILLIS, REST_PER_READ * (Date.now() - began));
          lastRead = { mark, at: began, restsUntil: Date.now() + rest };
        }
      } catch (error) {
        if (stop.signal.aborted) return;
        const failure = error instanceof ApiError ? error : new ApiError("console_fault", String(error));
        if (failure.kind === "unauthorized") return session.noteRefusal(bearer);
        lastRead = NEVER_READ;
        setShown({ key, reading: { data, asOf, failure } });
      }
      if (!stop.signal.aborted) timer = window.setTimeout(check, latest.current.pauseMillis ?? PAUSE_MILLIS);
    };
    void check();
    return () => (stop.abort(), clearTimeout(timer));
  }, [key, round, bearer]);

  return { ...reading, isConfirmed: shown?.key === key, refresh: () => setRound((last) => last + 1) };
}
