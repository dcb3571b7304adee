import type { QuarantinePage } from "../../query/run-queries.js";
import type { QuarantineEntry } from "../../store/quarantine.js";
import { counted } from "../../text.js";
import type { Get } from "./api.js";
import { button, facts, h } from "./dom.js";
import { instant } from "./format.js";
import type { Loader } from "./loader.js";

function entryCard({
  code,
  message,
  path,
  run_id: runId,
  source,
  refused_at: at,
  diagnostic,
}: QuarantineEntry): HTMLElement {
  return h(
    "article",
    { class: "card entry", tabindex: -1 },
    h("h2", {}, h("span", { class: "badge bad" }, code), h("code", {}, path), message),
    facts("figures", [
      ["Run", h("code", {}, runId ?? "unknown")],
      ["Source", h("code", {}, source)],
      ["Refused", instant(at)],
    ]),
    diagnostic &&
      h(
        "details",
        {},
        h("summary", {}, "Shape of the value at fault", diagnostic.truncated === true && " (cut short)"),
        h("pre", {}, JSON.stringify(diagnostic.value ?? diagnostic, null, 2)),
      ),
  );
}

export async function quarantinePage(get: Get, loader: Loader): Promise<HTMLElement> {
  const first = await get<QuarantinePage>("quarantine");
  if (!first.total)
    return h(
      "div",
      { class: "card empty" },
      h("h2", {}, "The quarantine is empty"),
      h("p", {}, "A run that breaks a rule of its format is listed here, with the rule."),
    );
  const remedy = [
    ". Mend the source, then run ",
    h("code", {}, "touba-otel replay"),
    "; a posted run must be posted again.",
  ];
  const list = h(
    "div",
    { class: "stack" },
    h("p", { class: "muted" }, h("strong", {}, `${counted(first.total, "run")} refused`), ...remedy),
  );
  const add = ({ entries, next_cursor: cursor }: QuarantinePage): HTMLElement | undefined => {
    const cards = entries.map(entryCard);
    list.append(...cards);
    if (cursor) {
      const readMore = async (getMore: Get): Promise<void> => {
        add(await getMore("quarantine", { cursor }))?.focus();
        more.remove();
      };
      const more = list.appendChild(button("Load more", () => void loader.start(readMore)));
    }
    return cards[0];
  };
  add(first);
  return list;
}
