import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { hashOf, type Route } from "../route.js";
import { session } from "../session.js";
import { KeyHelp } from "./key-help.js";

const THEME_KEY = "touba-otel.theme";
const SECTIONS = [
  ["", "Overview"],
  ["runs", "Runs"],
  ["quarantine", "Quarantine"],
  ["status", "Delivery"],
] as const;

function ThemeChoice(): VNode {
  const [theme, setTheme] = useState(localStorage.getItem(THEME_KEY) ?? "system");
  useLayoutEffect(() => void (document.documentElement.dataset.theme = theme), [theme]);
  const choose = (chosen: string): void => {
    localStorage.setItem(THEME_KEY, chosen);
    setTheme(chosen);
  };
  return (
    <select aria-label="Theme" class="quiet" value={theme} onChange={(event) => choose(event.currentTarget.value)}>
      <option value="system">Auto theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

export function TopBar({ route: { path, query } }: { route: Route }): VNode {
  const search = useRef(hashOf("runs"));
  if (path === "runs") search.current = hashOf(path, query);
  // The way back from a run leads to the search that found it.
  const hrefOf = (section: string): string =>
    section === "runs" && path.startsWith("runs/") ? search.current : hashOf(section);
  return (
    <header class="top">
      <a class="brand" href="#/" tabIndex={-1}>
        <img src="icon.svg" alt="" width="20" height="20" />
        touba-otel
      </a>
      <nav aria-label="Sections">
        {SECTIONS.map(([section, title]) => (
          <a href={hrefOf(section)} aria-current={path.split("/")[0] === section ? "page" : undefined}>
            {title}
          </a>
        ))}
      </nav>
      <div class="tools">
        <KeyHelp />
        <ThemeChoice />
        {session.bearer && (
          <button type="button" class="quiet" onClick={() => session.signOut()}>
            Sign out
          </button>
        )}
      </div>
    </header>
  );
}
