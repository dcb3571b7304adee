// The small parts that pages are made of.
import type { ComponentChildren, VNode } from "preact";
import { instantText, percent, roughly } from "../format.js";
import { useNow } from "../hooks.js";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

interface Parent {
  children?: ComponentChildren;
}

export const Badge = ({ tone, children }: Parent & { tone: Tone }): VNode => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const Notice = ({ tone, title, children }: Parent & { tone: Tone; title?: string }): VNode => (
  <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    {title && <strong>{title}</strong>}
    {children}
  </div>
);

export const Empty = ({ title, children }: Parent & { title: string }): VNode => (
  <div class="card empty">
    <h2>{title}</h2>
    <p>{children}</p>
  </div>
);

export const Card = ({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }): VNode => (
  <section class="card" aria-label={title}>
    <header>
      <h2>{title}</h2>
      {aside}
    </header>
    {children}
  </section>
);

/** An entry of a `dl`. One without a value is left out. */
export const Fact = ({ name, children }: Parent & { name: string }): VNode | null =>
  children ? (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  ) : null;

export const Meter = ({ share, children }: Parent & { share: number }): VNode => (
  <div class="meter" style={{ "--share": percent(Math.min(1, share || 0)) }}>
    {children}
  </div>
);

/** A button that shows only a symbol, and so needs a label. */
export const SignButton = (props: { sign: string; name: string; disabled?: boolean; onClick(): void }): VNode => (
  <button
    type="button"
    class="sign"
    title={props.name}
    aria-label={props.name}
    disabled={props.disabled}
    onClick={props.onClick}
  >
    {props.sign}
  </button>
);

export const Instant = ({ at }: { at: string }): VNode => (
  <time dateTime={at} title={at}>
    {instantText(at)}
  </time>
);

/** How long ago, counting on. With `bare` it is only the length of time. */
export function Ago({ at, bare }: { at: string; bare?: boolean }): VNode {
  const text = roughly(useNow() - Date.parse(at));
  return (
    <time dateTime={at} title={instantText(at)}>
      {bare ? text : `${text} ago`}
    </time>
  );
}
