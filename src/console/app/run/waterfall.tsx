import type { RefObject, VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { duration, percent } from "../format.js";
import { useSize } from "../hooks.js";
import { DragArea, shareAt } from "./drag-area.js";
import { SpanRow } from "./span-row.js";
import type { SpanNode } from "./span-tree.js";
import type { View } from "./view.js";

export const ROW_PIXELS = 28;
const SPARE_ROWS = 12;
const TICK_PIXELS = 110;
const DIGIT_PIXELS = 7;

interface WaterfallProps {
  view: View;
  matches: ReadonlySet<SpanNode>;
  scroller: RefObject<HTMLDivElement | null>;
}

/** A step scrolls as little as it can; a jump lands in the middle, with its surroundings. */
function scrollToRow(scroller: HTMLElement, place: number): void {
  const { scrollTop, clientHeight } = scroller;
  const top = place * ROW_PIXELS;
  const nearest = Math.min(top, Math.max(scrollTop, top + ROW_PIXELS - clientHeight));
  scroller.scrollTop = Math.abs(nearest - scrollTop) > 2 * ROW_PIXELS ? top - clientHeight / 2 : nearest;
}

/** The rows of a run. Only those in view exist, so its cost does not grow with the run. */
export function Waterfall({ view, matches, scroller }: WaterfallProps): VNode {
  const { open, node: selected, visit, time, changeTime } = view;
  const ruler = useRef<HTMLDivElement>(null);
  const [{ height }, { width }] = [useSize(scroller), useSize(ruler)];
  const [scrolledRows, setScrolledRows] = useState(0);
  const noteScroll = (): void => setScrolledRows(Math.floor(scroller.current!.scrollTop / ROW_PIXELS));
  const selectedAt = useMemo(() => open.indexOf(selected), [open, selected]);

  useLayoutEffect(() => {
    scrollToRow(scroller.current!, selectedAt);
    noteScroll();
    // In a small window the page scrolls too. A run that has just opened stays at its top.
    if (visit) document.getElementById(`span-${selected.id}`)!.scrollIntoView({ block: "nearest" });
  }, [visit, selected.id]);

  const onWheel = (event: WheelEvent): void => {
    const { ctrlKey, metaKey, deltaX, deltaY, clientX } = event;
    if (ctrlKey || metaKey)
      changeTime((last) => last.zoomed(Math.exp(-deltaY / 200), shareAt(ruler.current!, clientX)));
    else if (Math.abs(deltaX) > Math.abs(deltaY)) changeTime((last) => last.panned(deltaX / width));
    else return;
    event.preventDefault();
  };
  const choose = (from: number, share: number): void =>
    changeTime(() => (share ? time.at(time.from + from * time.width, share * time.width) : time));

  const first = Math.max(0, scrolledRows - SPARE_ROWS);
  const count = Math.min(open.length - first, Math.ceil(height / ROW_PIXELS) + 2 * SPARE_ROWS);
  // The selected row always exists, since a screen reader follows it.
  const places = new Set(Array.from({ length: count }, (_, nth) => first + nth)).add(selectedAt);
  const { step, times } = time.ticks(Math.max(2, width / TICK_PIXELS));
  /** A label that the ruler's end would cut could read as another number. */
  const labelAt = (at: number): string => {
    const label = duration(at, step);
    return (1 - time.share(at)) * width > (label.length + 1) * DIGIT_PIXELS ? label : "";
  };
  return (
    <div class="waterfall">
      <div class="head">
        <div class="corner">Span</div>
        <DragArea class="ruler" area={ruler} onChoose={choose}>
          {times.map((at) => (
            <span style={{ left: percent(time.share(at)) }}>{labelAt(at)}</span>
          ))}
        </DragArea>
      </div>
      <div
        ref={scroller}
        class="scroller"
        role="tree"
        aria-label="Spans"
        aria-activedescendant={`span-${selected.id}`}
        tabIndex={0}
        onScroll={noteScroll}
        onWheel={onWheel}
      >
        <div class="sheet" role="none" style={{ "--row": `${ROW_PIXELS}px`, height: `${open.length * ROW_PIXELS}px` }}>
          {[...places].map((place) => {
            const node = open[place]!;
            return <SpanRow key={node.id} {...{ node, view }} top={place * ROW_PIXELS} isMatch={matches.has(node)} />;
          })}
        </div>
      </div>
    </div>
  );
}
