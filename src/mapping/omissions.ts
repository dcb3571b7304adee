import { type Notice, ROUTINE_EVENTS_DROPPED, VALUE_LEFT_OUT } from "../model/items.js";

/** What a trace holds and its spans do not: values that were left out, and routine events that found no room. */
export class Omissions {
  values = 0;
  routineEvents = 0;
  #valuesByField: Map<string, number> | undefined;

  /** `field` is an attribute's name. It comes from the mappings, never from the trace. */
  value(field: string): void {
    this.values++;
    (this.#valuesByField ??= new Map()).set(field, (this.#valuesByField.get(field) ?? 0) + 1);
  }

  /** `runId` must have passed its guard. Without it, the trace id names the run. */
  notices(runId: string | undefined, traceId: string): Notice[] {
    if (!this.values && !this.routineEvents) return [];
    const run = runId === undefined ? `trace ${traceId}` : `run ${runId}`;
    const notices: Notice[] = [...(this.#valuesByField ?? [])].map(([field, count]) => {
      const message =
        "a value must look like its class, fit its span, and not look like a credential, an address or a local path";
      return { code: VALUE_LEFT_OUT, count, path: "$", message, field, run };
    });
    const message = "a span holds 128 events and 48 KiB of them; no governance event is lost";
    if (this.routineEvents)
      notices.push({ code: ROUTINE_EVENTS_DROPPED, count: this.routineEvents, path: "$", message, run });
    return notices;
  }
}
