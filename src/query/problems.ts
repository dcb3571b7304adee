// What a problem is, and those that the store itself shows, whether or not a daemon runs.
// Each message ends in its remedy.
import { wordedFor } from "../delivery/destination.js";
import { remedy } from "../remedy.js";
import type { Loss } from "../store/losses.js";
import type { QueueState } from "../store/queues.js";
import { counted } from "../text.js";

/** Why something is not being exported. The message holds the remedy. */
export interface Problem {
  code: string;
  message: string;
}

const ADVISORY_PROBLEMS = new Set([
  "SourceMissing",
  "NoSources",
  "JournalEmpty",
  "JournalNearlyFull",
  "ReloadFailed",
  "DestinationRemoved",
]);

/** Whether a problem means that some input was not read or not delivered. */
export const withholdsSpans = ({ code }: Problem): boolean => !ADVISORY_PROBLEMS.has(code);

const items = (destination: string, count: number): string => wordedFor(destination, counted(count, "span"));

export function lossMessage({ code, subject, count, reason, last_at: at }: Loss): string {
  switch (code) {
    case "SpansRejected":
      return `${subject} rejected ${items(subject, count)} of requests that it accepted, most recently at ${at}${reason && `: ${reason}`}`;
    case "SegmentsVanished":
      return `${counted(count, "segment")} vanished from ${subject} unread or half read, as noticed at ${at}`;
    case "JournalMovedUnread":
      return `${subject} was moved or replaced at ${at}, before it could be read to its end`;
  }
}

export function lossProblem(stateDir: string, loss: Loss): Problem {
  const cure = {
    SpansRejected: "The backend does not say which, so they are not sent again",
    SegmentsVanished: "If an archive holds them, add it to the watched paths",
    JournalMovedUnread: "Add it to the watched paths where it is now",
  }[loss.code];
  const message = `${lossMessage(loss)}. ${cure}. This stays a problem until you run ${remedy(stateDir, "acknowledge")}`;
  return { code: loss.code, message };
}

export function queueProblems(stateDir: string, queue: Omit<QueueState, "oldest_queued_at">): Problem[] {
  const { name, queued_spans: queued, deferred_spans: deferred, parked_spans: parked } = queue;
  const replay = (...more: string[]): string => remedy(stateDir, "replay", "--parked", "--destination", name, ...more);
  if (!queue.configured) {
    const message = `${name} is not configured, or is switched off, and is owed ${items(name, queued + parked + queue.undecided_spans)}. Bring it back, or drop them with ${replay("--discard")}`;
    return [{ code: "DestinationRemoved", message }];
  }
  const problems: Problem[] = [];
  if (deferred) {
    const message = `${name} refused ${items(name, deferred)}: ${queue.deferred_reason}. They are kept, and offered again without end`;
    problems.push({ code: "DeliveryRefused", message });
  }
  if (parked) {
    const message = `${name} refused ${items(name, parked)}: ${queue.parked_reason}. Mend the cause, then run ${replay()}, or drop them with ${replay("--discard")}`;
    problems.push({ code: "SpansParked", message });
  }
  return problems;
}

export function quarantineProblem(stateDir: string, runs: number): Problem {
  const replay = (...more: string[]): string => remedy(stateDir, "replay", "--quarantined", ...more);
  const message = `${counted(runs, "run")} in quarantine. ${replay()} reads them again, and ${replay("--discard")} drops them`;
  return { code: "RunsQuarantined", message };
}
