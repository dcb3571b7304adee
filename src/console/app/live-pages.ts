import { useRef } from "preact/hooks";
import type { Get } from "./api.js";
import { type Live, type Reader, useLive } from "./live.js";

export interface LivePages<Page> extends Live<Page[]> {
  /** Another page has been asked for, and has not come. A failure then belongs beside the button. */
  isGrowing: boolean;
  /** Undefined after the last page. */
  more: (() => void) | undefined;
}

/** A list that grows by a page on request. All its pages are read again together, so that no row is lost between them. */
export function useLivePages<Page extends { next_cursor: string | null }>(
  key: string,
  readPage: (get: Get, cursor: string | undefined) => Promise<Page>,
  options: Omit<Reader<Page[]>, "read">,
): LivePages<Page> {
  const asked = useRef({ key, pages: 1 });
  if (asked.current.key !== key) asked.current = { key, pages: 1 };
  const live = useLive<Page[]>(key, {
    ...options,
    async read(get, previous = []) {
      const wanted = Math.max(asked.current.pages, previous.length);
      const pages = [await readPage(get, undefined)];
      for (let cursor; pages.length < wanted && (cursor = pages.at(-1)!.next_cursor);)
        pages.push(await readPage(get, cursor));
      return pages;
    },
  });
  const { data: pages = [], refresh } = live;
  const hasMore = !!pages.at(-1)?.next_cursor;
  const more = (): void => {
    asked.current.pages = pages.length + 1;
    refresh();
  };
  return { ...live, isGrowing: hasMore && asked.current.pages > pages.length, more: hasMore ? more : undefined };
}
