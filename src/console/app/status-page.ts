import type { DestinationStatus, Status } from "../../query/status.js";
import { formatBytes, formatDuration } from "../../text.js";
import type { Get } from "./api.js";
import { facts, h, notice, percent, styled, table, tableRow } from "./dom.js";
import { instant, number } from "./format.js";

const DESTINATION_HEADINGS = ["Destination", "State", "Sent", "Queued", "Parked", "Rejected", "Retries", "Last sent"];

function stateOf(
  {
    configured,
    parked_spans: parked,
    deferred_spans: deferred,
    queued_spans: queued,
    lag_seconds: lag,
  }: DestinationStatus,
  hasRejected: boolean,
): string[] {
  if (!configured) return ["warn", "removed"];
  if (parked || deferred) return ["bad", "refusing"];
  if (hasRejected) return ["bad", "lost spans"];
  return queued ? ["warn", `${formatDuration(1000 * lag)} behind`] : ["good", "up to date"];
}

function destinationRow(destination: DestinationStatus, { losses }: Status): HTMLElement {
  const { name, target, protocol, sent_spans, queued_spans, parked_spans, rejected_spans, retries, last_sent_at } =
    destination;
  const [tone, state] = stateOf(
    destination,
    losses.some(({ subject }) => subject === name),
  );
  return tableRow(
    h("div", {}, h("strong", {}, name), h("div", { class: "aside mono" }, `${target} · ${protocol}`)),
    h("span", { class: `badge ${tone}` }, state),
    ...[sent_spans, queued_spans, parked_spans, rejected_spans, retries].map(number),
    last_sent_at ? instant(last_sent_at) : "not yet",
  );
}

/** The daemon's messages put commands between backticks. */
const withCommands = (message: string): HTMLElement =>
  h("span", {}, ...message.split("`").map((part, nth) => (nth % 2 ? h("code", {}, part) : part)));

const gauge = (text: string, share: number): HTMLElement =>
  styled(h("div", { class: "meter" }, text), { "--share": percent(Math.min(1, share)) });

const card = (title: string, ...content: HTMLElement[]): HTMLElement =>
  h("section", { class: "card" }, h("h2", {}, title), ...content);

export async function statusPage(get: Get): Promise<HTMLElement> {
  const status = await get<Status>("status");
  const { counters, store, problems, journals, switched_off_by: off } = status;
  const counts = {
    "Runs read": counters.runs,
    "Spans stored": counters.spans_stored,
    "Runs quarantined": counters.quarantined_runs,
    "Runs abandoned": counters.abandoned_runs,
    "Segments vanished": counters.vanished_segments,
    "Inputs skipped": counters.skipped,
    "Values left out": counters.omitted_values,
    ...counters.notices,
  };
  return h(
    "div",
    { class: "stack" },
    off !== null &&
      notice("warn", h("strong", {}, "Export is switched off"), `${off} is set, so no span is sent over the network.`),
    status.ok && !off && notice("good", h("strong", {}, "All is well"), "The daemon reports no problem."),
    ...problems.map(({ code, message }) => notice("warn", h("strong", {}, code), withCommands(message))),
    table(
      "Destinations, in spans",
      DESTINATION_HEADINGS,
      h("tbody", {}, ...status.destinations.map((each) => destinationRow(each, status))),
    ),
    h(
      "div",
      { class: "columns" },
      card(
        "Sources",
        facts("pairs", [
          ...status.paths.map((path): [string, Node] => ["Watching", h("code", {}, path)]),
          ...journals.map(({ path, stored_bytes: bytes, fullness }): [string, Node] => [
            "Journal",
            h(
              "div",
              {},
              h("code", {}, path),
              gauge(`${formatBytes(bytes)}, ${Math.round(100 * fullness)}% of its limit`, fullness),
            ),
          ]),
          [
            "Backlog",
            status.reading_since ? h("span", {}, "being read since ", instant(status.reading_since)) : "none",
          ],
          ["Open runs", number(status.open_runs)],
          ["Longest lock", `${status.longest_lock_hold_ms} ms`],
        ]),
      ),
      card(
        "Counters",
        facts(
          "pairs",
          Object.entries(counts).map(([name, count]) => [name, number(count)]),
        ),
        h(
          "p",
          { class: "muted" },
          "These, and the spans sent, rejected and retried, are for the process since it started, not for one run.",
        ),
      ),
      card(
        "Daemon",
        facts("pairs", [
          ["Version", status.version],
          ["Started", instant(status.started_at)],
          ["Level", status.level],
          ["Retention", status.retention],
          [
            "Store",
            gauge(`${formatBytes(store.bytes)} of ${formatBytes(store.max_bytes)}`, store.bytes / store.max_bytes),
          ],
          ["Mappings", h("code", {}, status.mapping_version)],
        ]),
      ),
    ),
  );
}
