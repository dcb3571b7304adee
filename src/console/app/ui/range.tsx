// When the runs began: `last`, or `since` and `until`, or else whenever. The daemon turns `last` into times, by its own clock.
import type { VNode } from "preact";
import { counted } from "../../../text.js";
import type { Query } from "../api.js";
import { hashOf } from "../route.js";
import { Choice } from "./choice.js";

const DAY_MILLIS = 86_400_000;
const USUAL = ["1h", "24h", "7d", "31d"];
const UNITS: Record<string, string> = { s: "second", m: "minute", h: "hour", d: "day", w: "week" };
const NO_RANGE = { last: undefined, since: undefined, until: undefined };

function lastText(last: string): string {
  const [, amount, unit] = /^(\d+)([smhdw])$/.exec(last) ?? [];
  return `Last ${!unit ? last : amount === "1" ? UNITS[unit] : counted(Number(amount), UNITS[unit]!)}`;
}

const millisOf = (text: string = ""): number => (/^\d+$/.test(text) ? Number(text) : Date.parse(text));

/** As a `datetime-local` field holds it. */
function localText(text: string | undefined): string {
  const date = new Date(millisOf(text));
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 16);
}

export function RangeChoice({ query, change }: { query: Query; change(to: Query): void }): VNode {
  const { last, since, until } = query;
  const isBounded = !!(since || until);
  const recent = Object.fromEntries([...USUAL, ...(last ? [last] : [])].map((each) => [each, lastText(each)]));
  const dayAgo = (): string => new Date(60_000 * Math.floor((Date.now() - DAY_MILLIS) / 60_000)).toISOString();
  const choose = (value: string): void =>
    change({ ...NO_RANGE, ...(value === "between" ? { since: dayAgo() } : { last: value }) });
  const bound = (name: "since" | "until", label: string): VNode => (
    <input
      type="datetime-local"
      aria-label={label}
      value={localText(query[name])}
      onChange={({ currentTarget: { value, validity } }) =>
        validity.badInput || change({ [name]: value && new Date(value).toISOString() })
      }
    />
  );
  return (
    <>
      <Choice
        label="Started"
        options={{ "": "All retained runs", ...recent, between: "Between…" }}
        value={isBounded ? "between" : last}
        onChoose={choose}
      />
      {isBounded && (
        <span class="group bounds">
          {bound("since", "From")} to {bound("until", "To")}
        </span>
      )}
    </>
  );
}

/** For a page that found nothing, if its range may be why. */
export function NothingInRange({ path, query }: { path: string; query: Query }): VNode | null {
  if (!query.last && !query.since && !query.until) return null;
  return (
    <>
      <a href={hashOf(path, { ...query, ...NO_RANGE })}>Look beyond this time range</a>.{" "}
    </>
  );
}
