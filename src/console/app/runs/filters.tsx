import type { TargetedEvent, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Names } from "../../../query/answers.js";
import { type Query, queryText } from "../api.js";
import { versionText } from "../format.js";
import { useKeys } from "../hooks.js";
import { LABELS, type Parameter } from "../labels.js";
import { Choice } from "../ui/choice.js";

const STATUSES = {
  "": "Any",
  error: "Failed",
  waiting: "Waiting",
  running: "Running",
  success: "Succeeded",
  stopped: "Stopped",
  cancelled: "Cancelled",
  incomplete: "Incomplete",
};
const NAMED = ["entry", "agent", "tool", "model", "version"] as const;
/** These come from links. They have a field only while they are set. */
const RARE = ["failed_call", "max_duration", "max_cost", "currency"] as const;

interface FiltersProps {
  query: Query;
  names: Names | undefined;
  search(query: Query): void;
}

export function Filters({ query, names, search }: FiltersProps): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [draft, setDraft] = useState(query);
  const [isUnfolded, setUnfolded] = useState(false);
  // The form follows the address, which Back and links change too.
  useLayoutEffect(() => setDraft(query), [queryText(query)]);
  useKeys({ "/": () => form.current!.querySelector("input")!.select() });
  const apply = (change: Query = {}): void =>
    search(Object.fromEntries(Object.entries({ ...draft, ...change }).map(([key, value]) => [key, value?.trim()])));
  const onInput = (event: TargetedEvent<HTMLInputElement>): void => {
    const { name, value } = event.currentTarget;
    setDraft({ ...draft, [name]: value });
    // What is not typed is a suggestion that was picked, or a field that was cleared.
    if (!(event instanceof InputEvent) || event.inputType === "insertReplacementText") apply({ [name]: value });
  };
  const field = (name: Parameter, placeholder: string = "Any", list?: string): VNode => (
    <label key={name} class={name}>
      {LABELS[name]}
      <input
        {...{ name, placeholder, list, onInput }}
        value={draft[name] ?? ""}
        spellcheck={false}
        autocomplete="off"
      />
    </label>
  );
  const { last, since, until, sort, order, ...filters } = query;
  const isFiltered = Object.values(filters).some(Boolean);
  return (
    <form
      ref={form}
      class={isUnfolded ? "card filters unfolded" : "card filters"}
      role="search"
      onSubmit={(event) => (event.preventDefault(), apply())}
      onKeyDown={({ key }) => key === "Escape" && form.current!.closest("main")!.focus()}
    >
      {field("id", "Or a part of one")}
      <label class="status">
        {LABELS.status}
        <Choice options={STATUSES} value={draft.status} onChoose={(status) => apply({ status })} />
      </label>
      {NAMED.map((name) => field(name, "Any", `names-${name}`))}
      {field("min_duration", "Such as 2s")}
      {field("min_cost", "Such as 0.05")}
      {RARE.map((name) => query[name] && field(name))}
      <div class="group">
        <button class="primary">Search</button>
        <button type="button" class="on-phones" aria-expanded={isUnfolded} onClick={() => setUnfolded(!isUnfolded)}>
          {isUnfolded ? "Fewer filters" : "More filters"}
        </button>
        {isFiltered && (
          <button type="button" class="quiet" onClick={() => search({ last, since, until, sort, order })}>
            Clear
          </button>
        )}
      </div>
      {NAMED.map((name) => (
        <datalist id={`names-${name}`}>
          {names?.[name].map((value) => (
            <option value={name === "version" ? versionText(value) : value} />
          ))}
        </datalist>
      ))}
    </form>
  );
}
