import type { ComponentChildren, VNode } from "preact";
import { number } from "../format.js";
import { SignButton } from "../ui/parts.js";
import type { SpanNode } from "./span-tree.js";
import type { Selection } from "./view.js";

/** Goes to the next or the previous of some nodes, which are in the order of the tree, and round at the ends. */
export function jump({ node, select }: Selection, nodes: SpanNode[], direction: 1 | -1): void {
  const next =
    direction > 0
      ? (nodes.find(({ index }) => index > node.index) ?? nodes[0])
      : (nodes.findLast(({ index }) => index < node.index) ?? nodes.at(-1));
  if (next) select(next.id);
}

interface JumperProps {
  noun: string;
  nodes: SpanNode[];
  selection: Selection;
  /** Nothing has been looked for, so there is no count. */
  isIdle?: boolean;
  children: ComponentChildren;
}

/** Steps through some of a run's spans, such as its errors, from wherever the selection is. */
export function Jumper({ noun, nodes, selection, isIdle, children }: JumperProps): VNode {
  const place = nodes.indexOf(selection.node) + 1;
  const disabled = !nodes.length;
  return (
    <div class="group" role="group" aria-label={noun}>
      {children}
      <span class="tally">
        {place > 0 && `${number(place)} of `}
        {!isIdle && number(nodes.length)}
      </span>
      <SignButton sign="↑" name={`Previous ${noun}`} disabled={disabled} onClick={() => jump(selection, nodes, -1)} />
      <SignButton sign="↓" name={`Next ${noun}`} disabled={disabled} onClick={() => jump(selection, nodes, 1)} />
    </div>
  );
}
