import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { useKeys } from "../hooks.js";

const KEYS = [
  ["/", "Search runs, or find in a run"],
  ["↓ ↑ j k", "Next and previous row"],
  ["Home End PgUp PgDn", "Move further"],
  ["← →", "Collapse and expand a span, or move along a chart"],
  ["[ ]", "Collapse and expand all"],
  ["n N", "Next and previous match"],
  ["e E", "Next and previous error"],
  ["g G", "Next and previous span with governance events"],
  ["+ - z 0", "Zoom in, out, to the span, to the whole run"],
  ["Shift ← →", "Move along the time axis"],
  ["Enter Esc", "To the span's details, and back"],
] as const;

export function KeyHelp(): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const open = (): void => dialog.current!.showModal();
  useKeys({ "?": open });
  return (
    <>
      <button type="button" class="quiet not-on-phones" aria-keyshortcuts="?" onClick={open}>
        Keys
      </button>
      <dialog ref={dialog} aria-labelledby="keys-title">
        <h2 id="keys-title">Keys</h2>
        <dl class="keys">
          {KEYS.map(([keys, meaning]) => (
            <>
              <dt>
                {keys.split(" ").map((key) => (
                  <kbd>{key}</kbd>
                ))}
              </dt>
              <dd>{meaning}</dd>
            </>
          ))}
        </dl>
        <p class="muted">
          With a mouse, drag over a run's small picture or its ruler, turn the wheel with Ctrl, or double-click a span.
        </p>
        <form method="dialog">
          <button>Close</button>
        </form>
      </dialog>
    </>
  );
}
