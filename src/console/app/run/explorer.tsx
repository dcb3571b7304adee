import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useKeys } from "../hooks.js";
import { SignButton } from "../ui/parts.js";
import { find } from "./find.js";
import { jump, Jumper } from "./jumper.js";
import { Minimap } from "./minimap.js";
import { SpanDetail } from "./span-detail.js";
import type { SpanTree } from "./span-tree.js";
import { fit, movingKeys, scrollDetail, viewKeys, zoom } from "./tree-keys.js";
import { type Selection, useView } from "./view.js";
import { ROW_PIXELS, Waterfall } from "./waterfall.js";

/** A waterfall with its tools and its detail panel. */
export function Explorer({ tree, selection }: { tree: SpanTree; selection: Selection }): VNode {
  const view = useView(tree, selection);
  const scroller = useRef<HTMLDivElement>(null);
  const detail = useRef<HTMLElement>(null);
  const field = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const matches = useMemo(() => find(tree, text), [tree, text]);
  const marked = useMemo(() => new Set(matches), [matches]);
  const errors = useMemo(() => tree.nodes.filter(({ span }) => span?.error), [tree]);
  const governed = useMemo(() => tree.nodes.filter(({ governance }) => governance.length), [tree]);
  const focusTree = (): void => scroller.current!.focus({ preventScroll: true });
  const isInDetail = (): boolean => detail.current!.contains(document.activeElement);

  useLayoutEffect(focusTree, []);
  useLayoutEffect(() => void (marked.has(view.node) || jump(view, matches, 1)), [text]);
  useLayoutEffect(() => {
    detail.current!.scrollTop = 0;
    if (isInDetail()) focusTree();
  }, [view.visit, view.node.id]);

  const moving = movingKeys(view, () => Math.max(1, Math.floor(scroller.current!.clientHeight / ROW_PIXELS) - 1));
  const moveTree = (event: KeyboardEvent): unknown =>
    isInDetail() ? scrollDetail(detail.current!, event.key) : (focusTree(), moving[event.key]!(event));
  useKeys({
    ...Object.fromEntries(Object.keys(moving).map((key) => [key, moveTree])),
    ...viewKeys(view),
    "/": () => (field.current!.focus(), field.current!.select()),
    n: () => jump(view, matches, 1),
    N: () => jump(view, matches, -1),
    e: () => jump(view, errors, 1),
    E: () => jump(view, errors, -1),
    g: () => jump(view, governed, 1),
    G: () => jump(view, governed, -1),
    Enter: ({ target }) => target === scroller.current && detail.current!.focus(),
    Escape: focusTree,
  });
  const onFieldKey = (event: KeyboardEvent): void => {
    if (event.key === "Escape") focusTree();
    else if (event.key === "Enter") jump(view, matches, event.shiftKey ? -1 : 1);
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") moveTree(event);
    else return;
    event.preventDefault();
  };

  return (
    <div class="explorer">
      <div class="toolbar">
        <Jumper noun="match" nodes={matches} selection={view} isIdle={!text}>
          <input
            ref={field}
            type="search"
            placeholder="Find in run"
            aria-label="Find in run"
            spellcheck={false}
            onInput={(event) => setText(event.currentTarget.value)}
            onKeyDown={onFieldKey}
          />
        </Jumper>
        <Jumper noun="error" nodes={errors} selection={view}>
          <span class="flag">!</span>Errors
        </Jumper>
        <Jumper noun="governed span" nodes={governed} selection={view}>
          <i class="marker" />
          Governed
        </Jumper>
        <div class="group far">
          <SignButton sign="⊟" name="Collapse all" onClick={view.collapseAll} />
          <SignButton sign="⊞" name="Expand all" onClick={view.expandAll} />
        </div>
        <div class="group">
          <SignButton sign="−" name="Zoom out" onClick={() => zoom(view, 0.5)} />
          <SignButton sign="+" name="Zoom in" onClick={() => zoom(view, 2)} />
          <button type="button" onClick={() => fit(view)}>
            Fit
          </button>
        </div>
      </div>
      <div class="timeline">
        <Minimap view={view} />
        <Waterfall view={view} matches={marked} scroller={scroller} />
      </div>
      <aside ref={detail} class="detail" aria-label="Span details" tabIndex={0}>
        <SpanDetail key={view.node.id} node={view.node} tree={tree} />
      </aside>
    </div>
  );
}
