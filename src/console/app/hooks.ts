import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/** For code that outlives a render, such as a listener, and must see the last one's value. */
export function useLatest<T>(value: T): RefObject<T> {
  const latest = useRef(value);
  latest.current = value;
  return latest;
}

export function useListener<E extends Event>(target: EventTarget, type: string, listener: (event: E) => void): void {
  const latest = useLatest(listener);
  useLayoutEffect(() => {
    const hear = (event: Event): void => latest.current(event as E);
    target.addEventListener(type, hear);
    return () => target.removeEventListener(type, hear);
  }, [target, type]);
}

/** By `KeyboardEvent.key`. An action that returns false leaves the key to the browser. */
export type Keys = Record<string, (event: KeyboardEvent) => unknown>;

/** Acts on keys that are pressed outside a field or a dialog. */
export function useKeys(keys: Keys): void {
  useListener<KeyboardEvent>(window, "keydown", (event) => {
    const isTaken = event.defaultPrevented || (event.target as Element).closest("input, select, dialog[open]");
    // AltGr, which many layouts need for brackets, shows as Ctrl and Alt.
    const isBrowsers = (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState("AltGraph");
    const action = isTaken || isBrowsers ? undefined : keys[event.key];
    if (action && action(event) !== false) event.preventDefault();
  });
}

export function useSize(element: RefObject<Element | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observed = element.current!;
    const measure = (): void => setSize({ width: observed.clientWidth, height: observed.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(observed);
    measure();
    return () => observer.disconnect();
  }, []);
  return size;
}

/** The time, renewed each second while the page is visible. */
export function useNow(): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · touba-otel`), [title]);
}
