import { nothingLeftOut } from "../delivery/processing/settings.js";
import type { Loss } from "../store/losses.js";
import type { QueueState } from "../store/queues.js";
import { newestRunStart } from "../store/retained-runs.js";
import type { Store } from "../store/store.js";
import { instantOf } from "../text.js";
import { lossProblem, quarantineProblem, queueProblems } from "./problems.js";
import type { Counters, DeliveryCounters, Report } from "./report.js";

export interface DestinationStatus extends Omit<QueueState, "oldest_queued_at">, DeliveryCounters {
  /** The age of the oldest span that is waiting. */
  lag_seconds: number;
}

export interface Status extends Omit<Report, "retention" | "counters" | "delivery" | "max_store_bytes"> {
  /** Running, with no problem. */
  ok: boolean;
  running: boolean;
  /** `none`, `session` or an ISO 8601 duration. */
  retention: string;
  store: { bytes: number; max_bytes: number; newest_run_at: string | null };
  destinations: DestinationStatus[];
  quarantined_runs: number;
  /** Known losses that no operator has acknowledged. */
  losses: Loss[];
  counters: Counters & { scope: "process_since_start_not_per_run" };
}

const NOTHING_SENT: DeliveryCounters = {
  sent_spans: 0,
  rejected_spans: 0,
  retries: 0,
  last_sent_at: null,
  ...nothingLeftOut(),
};

function isoDuration(millis: number): string {
  if (millis % 86_400_000 === 0) return `P${millis / 86_400_000}D`;
  return millis % 3_600_000 === 0 ? `PT${millis / 3_600_000}H` : `PT${millis / 1000}S`;
}

function newestRunAt(store: Store): string | null {
  const newest = newestRunStart(store);
  return newest === undefined ? null : instantOf(newest);
}

/** Answers "is it working, and if not, why". */
export function statusOf(store: Store, report: Report, running: boolean): Status {
  const { retention, counters, delivery, max_store_bytes: maxBytes, ...figures } = report;
  const destinations = store.queues.states().map(({ oldest_queued_at: oldest, ...queue }) => ({
    ...queue,
    ...NOTHING_SENT,
    ...(Object.hasOwn(delivery, queue.name) && delivery[queue.name]),
    lag_seconds: oldest === null || !queue.queued_spans ? 0 : Math.max(0, Date.now() - oldest) / 1000,
  }));
  const quarantined = store.quarantine.count();
  const losses = store.losses.list();
  const stopped = {
    code: "NotRunning",
    message: `no daemon is running with the state folder ${store.folder}. Start it as before, with touba-otel watch, its paths and its destinations`,
  };
  const problems = [
    ...(running ? report.problems : [stopped]),
    ...losses.map((loss) => lossProblem(store.folder, loss)),
    ...destinations.flatMap((queue) => queueProblems(store.folder, queue)),
    ...(quarantined ? [quarantineProblem(store.folder, quarantined)] : []),
  ];
  return {
    ok: !problems.length,
    running,
    ...figures,
    problems,
    retention: typeof retention === "number" ? isoDuration(retention) : retention,
    store: {
      bytes: store.cappedBytes,
      max_bytes: maxBytes,
      newest_run_at: newestRunAt(store),
    },
    destinations,
    quarantined_runs: quarantined,
    losses,
    counters: { ...counters, scope: "process_since_start_not_per_run" },
  };
}
