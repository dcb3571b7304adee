import { h } from "./dom.js";

export type Query = Record<string, string | undefined>;

const HOUR_MILLIS = 3_600_000;
const RANGES = new Map([
  ["1h", { label: "Last hour", millis: HOUR_MILLIS }],
  ["24h", { label: "Last 24 hours", millis: 24 * HOUR_MILLIS }],
  ["7d", { label: "Last 7 days", millis: 7 * 24 * HOUR_MILLIS }],
  ["31d", { label: "Last 31 days", millis: 31 * 24 * HOUR_MILLIS }],
]);
const FILTERS = { run_id: "Run or trace id", entry: "Entry", agent: "Agent", tool: "Tool", status: "Status or reason" };
const STATUSES = ["error", "success", "failure", "stopped", "cancelled", "running", "incomplete"];

/** Turns a link's parameters into the API's. The default range is left to the daemon, whose clock the runs share. */
export function argumentsOf({ last, ...query }: Query): Query {
  const [millis, now] = [RANGES.get(last ?? "")?.millis, Date.now()];
  return millis ? { ...query, since: String(now - millis), until: String(now) } : query;
}

/** As a `datetime-local` field holds it. */
function localText(text: string | undefined, usual: number): string {
  const date = new Date(Date.parse(text ?? "") || usual);
  return new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 19);
}

export function searchForm(query: Query, onSearch: (query: Query) => void): HTMLFormElement {
  const filters = Object.entries(FILTERS).map(([name, label]) => {
    const list = name === "status" ? "statuses" : undefined;
    return h(
      "label",
      {},
      label,
      h("input", { name, value: query[name], list, spellcheck: false, autocomplete: "off" }),
    );
  });
  const options = [...RANGES].map(([value, { label }]) => h("option", { value }, label));
  const range = h("select", {}, ...options, h("option", { value: "custom" }, "Between…"));
  range.value = query.since || query.until ? "custom" : RANGES.has(query.last ?? "") ? query.last! : "24h";
  const bound = (value: string): HTMLInputElement =>
    h("input", { type: "datetime-local", step: 1, required: true, value });
  const until = bound(localText(query.until, Date.now()));
  const since = bound(localText(query.since, Date.parse(until.value) - 24 * HOUR_MILLIS));
  const bounds = h("fieldset", {}, h("label", {}, "From", since), h("label", {}, "To", until));
  const showBounds = (): void => void (bounds.hidden = bounds.disabled = range.value !== "custom");
  showBounds();
  range.addEventListener("change", showBounds);
  const form = h(
    "form",
    { class: "card filters", role: "search" },
    ...filters,
    h("datalist", { id: "statuses" }, ...STATUSES.map((value) => h("option", { value }))),
    h("label", {}, "Started", range),
    bounds,
    h("button", { class: "primary" }, "Search"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const filled = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
    const times =
      range.value === "custom"
        ? { since: new Date(since.value).toISOString(), until: new Date(until.value).toISOString() }
        : { last: range.value === "24h" ? undefined : range.value };
    onSearch({ ...filled, ...times });
  });
  return form;
}
