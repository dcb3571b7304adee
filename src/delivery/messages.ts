import { counted, formatDuration } from "../text.js";
import type { DeliveryEvent } from "./sender.js";

/** One-shot commands give up on a destination after this long without progress. */
export const GIVE_UP_MILLIS = 60_000;

/** What to tell the operator of an event, if anything. `target` says where the spans were going. */
export function messageOf(event: DeliveryEvent, target: string): string | undefined {
  switch (event.kind) {
    case "sent":
      return undefined;
    case "retrying":
      return `cannot deliver to ${target}: ${event.reason}. Trying again in ${formatDuration(event.inMillis)}`;
    case "rejected":
      if (!event.spans) return `${target} accepted the spans with a warning: ${event.reason}`;
      return `${target} rejected ${counted(event.spans, "span")} of a request, which OTLP forbids to send again${event.reason && `: ${event.reason}`}`;
    case "deferred":
      return `${target} refused ${counted(event.spans, "span")}: ${event.reason}. They are kept, and will be offered again`;
    case "parked":
      return `${target} refused ${counted(event.spans, "span")}: ${event.reason}`;
    case "old":
      return `sent ${target} ${counted(event.spans, "span")} that ended over an hour ago, the oldest ${formatDuration(event.ageMillis)} ago. Backends may hide or drop old spans: widen the time range, or search by trace id`;
  }
}
