import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";
import type { Call } from "../../../analysis/story-types.js";
import { printable } from "../../../text.js";
import { runHash } from "../route.js";
import { nameParts } from "./rows.js";

export const SelectSpan = createContext<(spanId: string) => void>(() => undefined);

/** Selects a call in the waterfall. It is a real link too, for a new tab or for someone else. */
export function CallLink({ call, children }: { call: Call; children?: ComponentChildren }): VNode {
  const select = useContext(SelectSpan);
  const { type, label } = nameParts(call.name);
  const onClick = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    select(call.span_id);
  };
  return (
    <a
      class={`call ${type}`}
      href={runHash(call.trace_id, call.span_id)}
      title={printable(call.name)}
      onClick={onClick}
    >
      <span class="swatch" />
      <span class="words">{printable(label)}</span>
      {children}
    </a>
  );
}
