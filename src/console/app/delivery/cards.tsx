import type { VNode } from "preact";
import type { Status } from "../../../query/status.js";
import { durationOrNaN, exactDuration, formatBytes } from "../../../text.js";
import { duration, inWords, number } from "../format.js";
import { Card, Fact, Instant, Meter } from "../ui/parts.js";

/** The API gives `none`, `session`, or an ISO 8601 duration. */
function retentionText(retention: string): string {
  if (retention.startsWith("P")) return `For ${exactDuration(durationOrNaN(retention))}`;
  return retention === "session" ? "Until the daemon stops" : "Only when a post asks for it";
}

export const Sources = ({ status }: { status: Status }): VNode => (
  <Card title="Sources">
    <dl class="pairs">
      {status.paths.map((path) => (
        <Fact name="Watching">
          <code>{path}</code>
        </Fact>
      ))}
      {status.journals.map(({ path, stored_bytes: bytes, fullness }) => (
        <Fact name="Journal">
          <code>{path}</code>
          <Meter share={fullness}>
            {formatBytes(bytes)}, {Math.round(100 * fullness)}% of its limit
          </Meter>
        </Fact>
      ))}
      <Fact name="Backlog">
        {status.reading_since ? ["Being read since ", <Instant at={status.reading_since} />] : "None"}
      </Fact>
      <Fact name="Open runs">{number(status.open_runs)}</Fact>
      <Fact name="Longest lock">{duration(status.longest_lock_hold_ms)}</Fact>
    </dl>
  </Card>
);

export function Counters({ status: { counters } }: { status: Status }): VNode {
  const { resumes = 0 } = counters;
  const counts = {
    "Runs read": counters.runs - resumes,
    "Runs resumed": resumes,
    "Spans stored": counters.spans_stored,
    "Runs quarantined": counters.quarantined_runs,
    "Runs abandoned": counters.abandoned_runs,
    "Segments vanished": counters.vanished_segments,
    "Inputs skipped": counters.skipped,
    "Values left out": counters.omitted_values,
    ...counters.notices,
  };
  return (
    <Card title="Counters">
      <dl class="pairs">
        {Object.entries(counts).map(([name, count]) => (
          <Fact name={inWords(name)}>{number(count)}</Fact>
        ))}
      </dl>
      <p class="aside">These, and the spans sent, rejected and retried, count from the daemon's start.</p>
    </Card>
  );
}

export const DaemonFacts = ({ status: { store, ...status } }: { status: Status }): VNode => (
  <Card title="Daemon">
    <dl class="pairs">
      <Fact name="Version">{status.version}</Fact>
      <Fact name="Started">
        <Instant at={status.started_at} />
      </Fact>
      <Fact name="Level">{inWords(status.level)}</Fact>
      <Fact name="Runs are kept">{retentionText(status.retention)}</Fact>
      <Fact name="Store">
        <Meter share={store.bytes / store.max_bytes}>
          {formatBytes(store.bytes)} of {formatBytes(store.max_bytes)}
        </Meter>
      </Fact>
      <Fact name="Mappings">
        <code>{status.mapping_version}</code>
      </Fact>
    </dl>
  </Card>
);
