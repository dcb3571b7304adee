import { leftOutTexts } from "../delivery/processing/description.js";
import type { DestinationStatus, Status } from "../query/status.js";
import type { QuarantineEntry } from "../store/quarantine.js";
import { counted, durationOrNaN, exactDuration, formatBytes, formatDuration, printable } from "../text.js";

function destinationLine(queue: DestinationStatus): string {
  const lag = queue.queued_spans ? ` (the oldest for ${formatDuration(1000 * queue.lag_seconds)})` : "";
  return [
    `${queue.name}: ${queue.target}`,
    `${queue.sent_spans} sent`,
    `${queue.queued_spans} queued${lag}`,
    `${queue.parked_spans} parked`,
    ...(queue.rejected_spans ? [`${queue.rejected_spans} rejected`] : []),
    ...(queue.undecided_spans ? [`${queue.undecided_spans} undecided`] : []),
    ...leftOutTexts(queue),
  ].join(", ");
}

function headline({ ok, running, reading_since: reading, problems, counters, switched_off_by: off }: Status): string {
  if (!running) return "Not running.";
  if (problems[0]?.code === "DaemonUnresponsive") return "Not answering.";
  if (!ok) return `Running, with ${counted(problems.length, "problem")}.`;
  if (off) return `Running, but ${printable(off)} has switched the export over the network off.`;
  return reading
    ? "Working through a backlog."
    : counters.runs
      ? "Working."
      : "Working. No new run has been seen since it started.";
}

function whyNoLink({ running, url }: Status): string {
  if (!running) return "none, since the daemon serves it";
  if (!url) return "none, since the daemon listens nowhere. Start it with a free address in --listen";
  return `${url}, which will ask for the API token: the key that signs links is gone from the state folder`;
}

const retentionText = ({ retention }: Status): string =>
  retention.startsWith("P") ? exactDuration(durationOrNaN(retention)) : retention;

export function statusText(status: Status, quarantined: QuarantineEntry[], link: string | undefined): string {
  const { counters, store } = status;
  const { resumes = 0 } = counters;
  const started = status.running ? `pid ${status.pid}, since` : "last started";
  const resumed = resumes ? ` and ${resumes} resumed` : "";
  const sections = {
    Problems: status.problems.map(({ code, message }) => `${code}: ${message}`),
    Daemon: [`touba-otel ${status.version}, ${started} ${status.started_at}, level ${status.level}`],
    Watching: status.paths,
    Journals: status.journals.map(
      ({ path, stored_bytes, fullness }) =>
        `${path}: ${formatBytes(stored_bytes)}, ${Math.round(100 * fullness)}% of Touba's limit`,
    ),
    Sending: [
      ...status.destinations.map(destinationLine),
      ...(status.switched_off_by ? [`switched off by ${status.switched_off_by}`] : []),
    ],
    Runs: [
      `${counters.runs - resumes} read${resumed} since the start, ${status.open_runs} open, ${counters.abandoned_runs} abandoned, ${counters.vanished_segments} vanished unread`,
    ],
    "Left out": [
      counted(counters.omitted_values, "value"),
      ...Object.entries(counters.notices).map(([code, count]) => `${code}: ${count}`),
    ],
    Quarantine: quarantined.map(
      ({ source, run_id, code, path }) => `${source}: ${run_id ? `run ${run_id}: ` : ""}${code} at ${path}`,
    ),
    Store: [`${formatBytes(store.bytes)} of ${formatBytes(store.max_bytes)}, retention ${retentionText(status)}`],
    Console: [link ?? whyNoLink(status)],
  };
  const lines = Object.entries(sections).flatMap(([label, values]) =>
    values.map((value, index) => (index ? "" : label).padEnd(12) + printable(value)),
  );
  return [headline(status), "", ...lines].join("\n");
}
