import type { ComponentChildren, RefObject, VNode } from "preact";
import { useState } from "preact/hooks";
import { percent } from "../format.js";

const MIN_DRAG_PIXELS = 4;

export function shareAt(element: Element, clientX: number): number {
  const { left, width } = element.getBoundingClientRect();
  return Math.max(0, Math.min(1, (clientX - left) / width));
}

interface DragAreaProps {
  class: string;
  area: RefObject<HTMLDivElement | null>;
  /** In shares of the area's width. A click has no width. */
  onChoose(from: number, width: number): void;
  children: ComponentChildren;
}

/** Lets the user drag over a stretch of time. */
export function DragArea({ class: kind, area, onChoose, children }: DragAreaProps): VNode {
  const [drag, setDrag] = useState<{ firstX: number; lastX: number }>();
  const stretch = (firstX: number, lastX: number): [number, number] => {
    const first = shareAt(area.current!, firstX);
    const last = Math.abs(lastX - firstX) < MIN_DRAG_PIXELS ? first : shareAt(area.current!, lastX);
    return [Math.min(first, last), Math.abs(last - first)];
  };
  const begin = ({ button, pointerId, clientX }: PointerEvent): void => {
    if (button) return;
    area.current!.setPointerCapture(pointerId);
    setDrag({ firstX: clientX, lastX: clientX });
  };
  const band = drag && stretch(drag.firstX, drag.lastX);
  return (
    <div
      ref={area}
      class={kind}
      aria-hidden="true"
      title="Drag to zoom"
      onPointerDown={begin}
      onPointerMove={({ clientX }) => drag && setDrag({ ...drag, lastX: clientX })}
      onPointerUp={({ clientX }) => drag && onChoose(...stretch(drag.firstX, clientX))}
      onLostPointerCapture={() => setDrag(undefined)}
    >
      {children}
      {band && <div class="band" style={{ left: percent(band[0]), width: percent(band[1]) }} />}
    </div>
  );
}
