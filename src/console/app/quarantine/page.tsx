import type { VNode } from "preact";
import type { QuarantinePage as Page } from "../../../query/run-queries.js";
import type { QuarantineEntry } from "../../../store/quarantine.js";
import { counted } from "../../../text.js";
import { useTitle } from "../hooks.js";
import { useLivePages } from "../live-pages.js";
import { Frame, LoadMore } from "../ui/frame.js";
import { Badge, Empty, Fact, Instant } from "../ui/parts.js";

function Entry({ entry }: { entry: QuarantineEntry }): VNode {
  const { code, message, path, run_id: runId, source, refused_at: at, diagnostic } = entry;
  return (
    <article class="card refusal">
      <h2>
        <Badge tone="bad">{code}</Badge>
        <code>{path}</code>
        {message}
      </h2>
      <dl class="figures">
        <Fact name="Run">{runId ? <code>{runId}</code> : "Unknown"}</Fact>
        <Fact name="Source">
          <code>{source}</code>
        </Fact>
        <Fact name="Refused">
          <Instant at={at} />
        </Fact>
      </dl>
      {diagnostic && (
        <details>
          <summary>Shape of the value at fault{diagnostic.truncated === true && " (cut short)"}</summary>
          <pre>{JSON.stringify(diagnostic.value ?? diagnostic, null, 2)}</pre>
        </details>
      )}
    </article>
  );
}

export function QuarantinePage(): VNode {
  useTitle("Quarantine");
  const live = useLivePages<Page>("quarantine", (get, cursor) => get("quarantine", { cursor }), { isDue: () => true });
  const total = live.data?.[0]!.total;
  return (
    <Frame live={live} heading={<h1>Quarantine</h1>}>
      {total === 0 && (
        <Empty title="The quarantine is empty">
          A run that breaks a rule of its format is listed here, with the rule.
        </Empty>
      )}
      {!!total && (
        <p class="muted">
          <strong>{counted(total, "run")} refused</strong>. Mend the source, then run <code>touba-otel replay</code>; a
          posted run must be posted again.
        </p>
      )}
      {live.data?.flatMap(({ entries }) => entries.map((entry) => <Entry key={entry.id} entry={entry} />))}
      <LoadMore live={live} />
    </Frame>
  );
}
