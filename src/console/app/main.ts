// The shell: links choose views, and keys go to the view that is shown.
import { keepBearer, passIn } from "./api.js";
import { h } from "./dom.js";
import { quarantinePage } from "./quarantine-page.js";
import { RefreshableView } from "./refreshable-view.js";
import { SearchView } from "./search-view.js";
import { statusPage } from "./status-page.js";
import { RunPage } from "./trace/run-page.js";
import type { View } from "./view.js";

const MAX_KEPT_VIEWS = 12;
const THEME_KEY = "touba-otel.theme";

const main = document.querySelector("main")!;
const help = document.querySelector("dialog")!;
const theme = document.querySelector<HTMLSelectElement>("#theme")!;
/** From the one seen longest ago to the one that is shown. */
const views = new Map<string, View>();
let current: View | undefined;

function viewFor(path: string, parameters: URLSearchParams): View {
  const traceId = /^runs\/([0-9a-f]{32})$/i.exec(path)?.[1];
  if (traceId) return new RunPage(traceId);
  if (path === "runs") return new SearchView(Object.fromEntries(parameters), showAfresh);
  if (path === "quarantine") return new RefreshableView("Quarantine", quarantinePage);
  if (path === "status") return new RefreshableView("Delivery", statusPage);
  const words = h("p", {}, "A run's link ends in its trace id, which is 32 hex digits.");
  return {
    element: h("section", { class: "page" }, h("div", { class: "card empty" }, h("h1", {}, "No such page"), words)),
  };
}

function showAfresh(hash: string): void {
  if (hash !== location.hash) history.pushState(null, "", hash);
  show(true);
}

function show(afresh: boolean): void {
  const pass = passIn(location.hash);
  if (pass !== undefined) keepBearer(pass);
  if (!/^#\/./.test(location.hash)) history.replaceState(null, "", "#/runs");
  const [, path = "", query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash)!;
  const parameters = new URLSearchParams(query);
  const key = path === "runs" ? location.hash : path;
  current = (!afresh && views.get(key)) || viewFor(path, parameters);
  views.delete(key);
  views.set(key, current);
  if (views.size > MAX_KEPT_VIEWS) views.delete(views.keys().next().value!);
  for (const link of document.querySelectorAll<HTMLAnchorElement>("nav a")) {
    link.ariaCurrent = path.split("/")[0] === link.id ? "page" : null;
    // So the way back from a run leads to the search that found it.
    if (path === link.id) link.href = location.hash;
  }
  main.replaceChildren(current.element);
  main.focus();
  current.shown?.(parameters);
}

function onKey(event: KeyboardEvent): void {
  const isTyping = (event.target as Element).matches("input, select");
  // AltGr, which many layouts need for brackets, shows as Ctrl and Alt.
  const isBrowsers = (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState("AltGraph");
  if (isTyping || isBrowsers || help.open || event.defaultPrevented) return;
  const action = event.key === "?" ? (): void => help.showModal() : current?.keys?.[event.key];
  if (!action) return;
  event.preventDefault();
  action(event);
}

theme.value = document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
theme.addEventListener("change", () =>
  localStorage.setItem(THEME_KEY, (document.documentElement.dataset.theme = theme.value)),
);
document.querySelector("#keys")!.addEventListener("click", () => help.showModal());
addEventListener("keydown", onKey);
addEventListener("hashchange", () => show(false));
show(false);
