import type { Retention } from "../config/values.js";
import type { Counters, DeliveryCounters, JournalState, Problem } from "../daemon/health.js";
import type { Level } from "../mapping/types.js";
import { usedBytes } from "../store/eviction.js";
import type { QueueState } from "../store/queues.js";
import type { Store } from "../store/store.js";
import { counted } from "../text.js";

/** What a daemon says of itself. It keeps the latest in the state, for `status` to read. */
export interface Report {
  version: string;
  pid: number;
  started_at: string;
  /** The base URL of the API and the console. */
  url: string | null;
  paths: string[];
  level: Level;
  mapping_version: string;
  retention: Retention;
  max_store_bytes: number;
  /** When the scan that is still going on began, if it is working through a backlog. */
  reading_since: string | null;
  open_runs: number;
  longest_lock_hold_ms: number;
  journals: JournalState[];
  problems: Problem[];
  counters: Counters;
  delivery: Record<string, DeliveryCounters>;
}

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
  counters: Counters & { scope: "process_since_start_not_per_run" };
}

export const REPORT_KEY = "report";
const NOTHING_SENT: DeliveryCounters = { sent_spans: 0, rejected_spans: 0, retries: 0, last_sent_at: null };

function isoDuration(millis: number): string {
  if (millis % 86_400_000 === 0) return `P${millis / 86_400_000}D`;
  return millis % 3_600_000 === 0 ? `PT${millis / 3_600_000}H` : `PT${millis / 1000}S`;
}

/** What the store shows to be wrong, whether or not a daemon runs. */
function heldProblems(destinations: DestinationStatus[], quarantined: number): Problem[] {
  const problems: Problem[] = [];
  for (const { name, configured, queued_spans: queued, parked_spans: parked, parked_reason: reason } of destinations) {
    if (!configured) {
      const remedy = `Configure it again, or drop them with \`touba-otel replay --parked --destination ${name} --discard\``;
      problems.push({
        code: "DestinationRemoved",
        message: `${name} is no longer configured, and is owed ${counted(queued + parked, "span")}. ${remedy}`,
      });
    } else if (parked) {
      problems.push({
        code: "SpansParked",
        message: `${name} refused ${counted(parked, "span")}: ${reason}. Mend the cause, then run \`touba-otel replay\``,
      });
    }
  }
  const remedy = "`touba-otel replay` reads them again, and `replay --quarantined --discard` drops them";
  if (quarantined)
    problems.push({ code: "RunsQuarantined", message: `${counted(quarantined, "run")} in quarantine. ${remedy}` });
  return problems;
}

/** Answers "is it working, and if not, why". */
export function statusOf(store: Store, report: Report, running: boolean): Status {
  const { retention, counters, delivery, max_store_bytes: maxBytes, ...rest } = report;
  const destinations = store.queues.states().map(({ oldest_queued_at: oldest, ...queue }) => ({
    ...queue,
    ...(Object.hasOwn(delivery, queue.name) ? delivery[queue.name]! : NOTHING_SENT),
    lag_seconds: oldest === null || !queue.queued_spans ? 0 : Math.max(0, Date.now() - oldest) / 1000,
  }));
  const quarantined = store.quarantine.count();
  const stopped = {
    code: "NotRunning",
    message: "no daemon is running with this state folder; start `touba-otel watch`",
  };
  const problems = [...(running ? report.problems : [stopped]), ...heldProblems(destinations, quarantined)];
  const newest = store.db.value<number>("SELECT max(started_at) FROM retained");
  return {
    ok: !problems.length,
    running,
    ...rest,
    problems,
    retention: typeof retention === "number" ? isoDuration(retention) : retention,
    store: {
      bytes: usedBytes(store.db),
      max_bytes: maxBytes,
      newest_run_at: newest === undefined ? null : new Date(newest).toISOString(),
    },
    destinations,
    quarantined_runs: quarantined,
    counters: { ...counters, scope: "process_since_start_not_per_run" },
  };
}
