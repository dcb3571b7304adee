import { h, percent, styled } from "../dom.js";

/** Times have microseconds at best. */
const MIN_WIDTH_MILLIS = 0.01;
const MIN_DRAG_PIXELS = 4;

/** The part of a run's time that is in view, in milliseconds from its start. */
export class TimeWindow {
  readonly length: number;
  from = 0;
  width: number;
  readonly #listeners: (() => void)[] = [];

  constructor(length: number) {
    this.length = this.width = length;
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Where a time lies: 0 at the left edge, 1 at the right. */
  share(time: number): number {
    return (time - this.from) / this.width;
  }

  set(from: number, width: number): void {
    this.width = Math.min(this.length, Math.max(MIN_WIDTH_MILLIS, width));
    this.from = Math.max(0, Math.min(from, this.length - this.width));
    for (const listener of this.#listeners) listener();
  }

  /** What lies at `anchor`, a share of the view, stays where it is. */
  zoom(factor: number, anchor: number): void {
    const width = Math.max(MIN_WIDTH_MILLIS, this.width / factor);
    this.set(this.from + anchor * (this.width - width), width);
  }

  pan(share: number): void {
    this.set(this.from + share * this.width, this.width);
  }

  reset(): void {
    this.set(0, this.length);
  }

  /** Round times in view, about `count` of them, and the step between them. */
  ticks(count: number): { step: number; times: number[] } {
    const end = this.from + this.width;
    const rough = this.width / count;
    const unit = [3_600_000, 60_000].find((size) => rough >= size / 2) ?? 1;
    const power = unit * 10 ** Math.floor(Math.log10(rough / unit));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough)!;
    const times: number[] = [];
    for (let nth = Math.ceil(this.from / step); nth * step < end; nth++) times.push(nth * step);
    return { step, times };
  }
}

export function shareAt(element: Element, { clientX }: MouseEvent): number {
  const { left, width } = element.getBoundingClientRect();
  return Math.max(0, Math.min(1, (clientX - left) / width));
}

/** Lets the user drag over a stretch of an element, which is given in shares of its width. A click has no width. */
export function onDrag(element: HTMLElement, chosen: (from: number, width: number) => void): void {
  element.addEventListener("pointerdown", (down) => {
    if (down.button) return;
    const first = shareAt(element, down);
    const stretch = (event: MouseEvent): [number, number] => {
      const last = Math.abs(event.clientX - down.clientX) < MIN_DRAG_PIXELS ? first : shareAt(element, event);
      return [Math.min(first, last), Math.abs(last - first)];
    };
    const band = element.appendChild(h("div", { class: "band" }));
    const drag = new AbortController();
    const whileDragging = { signal: drag.signal };
    element.setPointerCapture(down.pointerId);
    const move = (event: PointerEvent): void => {
      const [from, width] = stretch(event);
      styled(band, { left: percent(from), width: percent(width) });
    };
    element.addEventListener("pointermove", move, whileDragging);
    element.addEventListener("pointerup", (event) => chosen(...stretch(event)), whileDragging);
    element.addEventListener("lostpointercapture", () => (drag.abort(), band.remove()), whileDragging);
  });
}
