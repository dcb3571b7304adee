import { isList, objectOrEmpty } from "../../json.js";
import { RUN_KEYS } from "../../model/run-keys.js";
import { Violation } from "../violation.js";
import { isCounter } from "./identity.js";
import { parseInstant } from "./rules/timestamps.js";

/** What is known of a refused segment's `run_completed`. */
export interface TerminalEvent {
  time?: number;
  index?: number;
}

/** The document need not have passed any rule. */
export function terminalEventOf(document: unknown): TerminalEvent {
  const { events } = objectOrEmpty(document);
  let last: unknown;
  try {
    if (isList(events)) for (last of events);
  } catch (error) {
    if (!(error instanceof Violation)) throw error;
  }
  const { kind, observed_at: observedAt, sequence_index: index } = objectOrEmpty(last);
  if (kind !== "run_completed") return {};
  return { time: parseInstant(observedAt) || undefined, index: typeof index === "number" ? index : undefined };
}

/** The most exact key that a refused segment allows. `beginning` is known if its header and first event have passed. */
export function runKeyOf(
  runId: string | undefined,
  { time, index }: TerminalEvent,
  beginning?: { family: string; isCounter: boolean; isTimed: boolean },
): string | undefined {
  if (beginning) {
    const { family } = beginning;
    if (!beginning.isCounter) return RUN_KEYS.family(family);
    if (time !== undefined) return RUN_KEYS.familyAndEnd(family, time);
    return beginning.isTimed ? RUN_KEYS.family(family) : undefined;
  }
  if (runId === undefined) return undefined;
  if (time !== undefined) return RUN_KEYS.end(runId, time);
  return index === undefined || isCounter(runId) ? undefined : RUN_KEYS.lastIndex(runId, index);
}
