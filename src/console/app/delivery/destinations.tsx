import type { VNode } from "preact";
import { leftOutTexts } from "../../../delivery/processing/description.js";
import type { DestinationStatus, Status } from "../../../query/status.js";
import { formatDuration } from "../../../text.js";
import { number } from "../format.js";
import { Ago, Badge, Fact, type Tone } from "../ui/parts.js";

function stateOf(destination: DestinationStatus, { losses }: Status): [Tone, string] {
  const { name, configured, parked_spans: parked, deferred_spans: deferred, queued_spans: queued } = destination;
  if (!configured) return ["warn", "Removed"];
  if (parked || deferred) return ["bad", "Refusing"];
  if (losses.some(({ subject }) => subject === name)) return ["bad", "Lost spans"];
  return queued ? ["warn", `${formatDuration(1000 * destination.lag_seconds)} behind`] : ["good", "Up to date"];
}

export function Destinations({ status, isOld }: { status: Status; isOld: boolean }): VNode[] {
  return status.destinations.map((destination) => {
    const { name, target, protocol, last_sent_at: sentAt, undecided_spans: undecided } = destination;
    const [tone, state] = isOld ? (["plain", "Not known"] as const) : stateOf(destination, status);
    return (
      <section key={name} class="card destination" aria-label={name}>
        <div>
          <h2>
            {name} <Badge tone={tone}>{state}</Badge>
          </h2>
          <p class="aside mono">
            {target} · {protocol}
          </p>
        </div>
        <dl class="figures">
          <Fact name="Spans sent">{number(destination.sent_spans)}</Fact>
          <Fact name="Queued">{number(destination.queued_spans)}</Fact>
          <Fact name="Waiting for a run's outcome">{undecided > 0 && number(undecided)}</Fact>
          <Fact name="Left out">{leftOutTexts(destination).join(", ")}</Fact>
          <Fact name="Parked">{number(destination.parked_spans)}</Fact>
          <Fact name="Rejected">{number(destination.rejected_spans)}</Fact>
          <Fact name="Retries">{number(destination.retries)}</Fact>
          <Fact name="Last sent">{sentAt ? <Ago at={sentAt} /> : "Not yet"}</Fact>
        </dl>
      </section>
    );
  });
}
