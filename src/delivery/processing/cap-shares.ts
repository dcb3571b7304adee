// Divides a trace's size cap between the spans that are sent while its run goes on and those that wait for its end.
// Spans arrive as they end, so the most useful ones, such as an error and the root, may come last.
import { KIB } from "../../limits.js";
import type { WireSpan } from "../../otlp/wire-span.js";
import { type Cap, sendCapped } from "./trace-cap.js";
import type { SegmentState } from "./waiting-room.js";

/** The share of the cap that a run may use before it ends. The rest is kept for errors and governance events. */
const EARLY_SHARE = 0.5;
/** The share of what is left that a run may use when it is given up on, since it may wake. */
const GIVEN_UP_SHARE = 0.75;
/** Set aside for each parent that is still to come. */
const PARENT_BYTES = 2 * KIB;

interface Options extends Pick<Cap, "finish"> {
  maxTraceBytes: number;
  send(span: WireSpan): void;
}

/** Undefined if they take more than `room`. */
function allWithin(spans: Iterable<WireSpan>, room: number): { spans: WireSpan[]; bytes: number } | undefined {
  const all = { spans: [] as WireSpan[], bytes: 0 };
  for (const span of spans) {
    if ((all.bytes += span.frame.length) > room) return undefined;
    all.spans.push(span);
  }
  return all;
}

/** Returns how many spans were left out, or undefined if all must wait for the segment's end, to be chosen among. */
export function sendWithinCap(
  spans: () => Iterable<WireSpan>,
  state: SegmentState,
  options: Options,
): number | undefined {
  const { sentBytes = 0, isEnding, isLarge, wasGivenUp, rootId } = state;
  if (isLarge && !isEnding) return undefined;
  const { maxTraceBytes, finish } = options;
  const room = isEnding
    ? (maxTraceBytes - sentBytes) * (wasGivenUp ? GIVEN_UP_SHARE : 1)
    : maxTraceBytes * EARLY_SHARE - sentBytes;
  const awaited = new Set(state.awaited);
  const all = allWithin(spans(), room);
  if (!isEnding) {
    for (const { parentId } of all?.spans ?? []) if (parentId) awaited.add(parentId);
    for (const { id } of all?.spans ?? []) awaited.delete(id);
    state.isLarge = !all || all.bytes + awaited.size * PARENT_BYTES > room;
    if (state.isLarge) return undefined;
  }
  state.awaited = isEnding ? [] : [...awaited];
  const send = (span: WireSpan): void => {
    state.sentBytes = (state.sentBytes ?? 0) + span.frame.length;
    options.send(span);
  };
  all?.spans.forEach(send);
  return all ? 0 : sendCapped(spans, { room, rootId: rootId!, awaited, finish }, send);
}
