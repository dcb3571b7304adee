import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Query } from "../api.js";
import { currentRoute, runHash } from "../route.js";

/** Browsers limit how often a page may rewrite its address. */
const ADDRESS_DELAY_MILLIS = 200;

interface Choice {
  /** Undefined until the address or the user names a span. It need not be loaded. */
  spanId: string | undefined;
  visit: number;
  select(spanId: string): void;
}

/** The span that is asked for. The address follows it. */
export function useChoice(id: string, query: Query): Choice {
  const [choice, setChoice] = useState({ query, spanId: query.span?.toLowerCase(), visit: 0 });
  const choose = (spanId: string | undefined): void => setChoice(({ visit }) => ({ query, spanId, visit: visit + 1 }));
  useLayoutEffect(() => void (query === choice.query || choose(query.span?.toLowerCase())), [query]);
  useEffect(() => {
    const timer = setTimeout(() => {
      if (currentRoute().path === `runs/${id}`) history.replaceState(null, "", runHash(id, choice.spanId));
    }, ADDRESS_DELAY_MILLIS);
    return () => clearTimeout(timer);
  }, [choice.spanId]);
  return { ...choice, select: choose };
}
