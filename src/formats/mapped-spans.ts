// Builds the spans of Pilotage and WebCodex. Their traces are small, so attributes are simply looked up by name as each
// span closes. Touba's projection resolves them ahead, for speed.
import type { JsonObject } from "../json.js";
import type { EventRule, Rules } from "../mapping/rules.js";
import { inferenceKindOf } from "../mapping/inference-kind.js";
import { OVERFLOW_TYPE, SpanBuilder } from "../mapping/span-builder.js";
import { SpanDraft } from "../mapping/span-draft.js";
import { CallTally } from "../model/figures.js";
import type { Level } from "../model/mappings.js";
import type { Writer } from "../otlp/writer.js";

/** Values by attribute name. One that is undefined, or that the mapping does not list, is not exported. */
export type Values = Record<string, unknown>;

export interface MappedSpan {
  /** A key of the mapping's `refs`. */
  type: string;
  /** The level may hide a span. This is then the draft of its nearest visible ancestor, which takes its events. */
  draft: SpanDraft;
  isHidden: boolean;
  /** Shared with the hidden spans that use its draft, which must not be written to once it is closed. */
  state: { isClosed: boolean };
}

interface Closing {
  end: number;
  /** The position of the event that closed it. */
  closedAt: number;
  /** Follows the mapping's word in the span's name. It must have passed `allow`. */
  label: string | undefined;
  error?: unknown;
  /** False when its duration is invented. */
  isTimed?: boolean;
}

export class MappedSpans {
  readonly builder: SpanBuilder;
  readonly #tally = new CallTally();
  readonly #rules: Rules;
  readonly #typeKey: string;
  readonly #ofRun: Values;

  /** `ofRun` is set on every span. */
  constructor(rules: Rules, level: Level, ofRun: Values) {
    this.builder = new SpanBuilder(level, (draft, last) => {
      const values = { "touba.sequence.first": draft.openedAt, "touba.sequence.last": last };
      draft.name = rules.ref(OVERFLOW_TYPE)?.name ?? OVERFLOW_TYPE;
      this.#write(draft.attributes, OVERFLOW_TYPE, values);
    });
    this.#rules = rules;
    this.#typeKey = `${rules.mapping.format}.span.type`;
    this.#ofRun = ofRun;
  }

  /** The text, if the attribute with this name could carry it. */
  allow(key: string, text: unknown): string | undefined {
    return this.#rules.attribute(key).allow(text);
  }

  open(type: string, parent: MappedSpan | undefined, key: number, openedAt: number, start: number): MappedSpan {
    if (parent && this.builder.level === "summary" && this.#rules.ref(type)?.level === "full")
      return { ...parent, type, isHidden: true };
    const draft = new SpanDraft(key, parent?.draft.key, openedAt, start);
    return { type, draft, isHidden: false, state: { isClosed: false } };
  }

  record(
    { draft, isHidden, state }: MappedSpan,
    rule: EventRule | undefined,
    time: number,
    fields: JsonObject,
    position: number,
  ): void {
    if (!rule || state.isClosed || (isHidden && rule.level === "span")) return;
    if (this.builder.beginEvent(draft, rule, Math.max(time, draft.start), fields))
      this.builder.endEvent(draft, position);
  }

  /** Encodes the span. It can still be given children, but takes no more events. */
  close(
    { type, draft, isHidden, state }: MappedSpan,
    { end, closedAt, label, error, isTimed = true }: Closing,
    values: Values,
  ): void {
    if (isHidden) return;
    const { name = type, operation } = this.#rules.ref(type) ?? {};
    draft.name = label ? `${name} ${label}` : name;
    this.#write(this.builder.beginSpan(draft, Math.max(end, draft.overflow?.end ?? end), closedAt), type, values);
    this.builder.endSpan(draft, error);
    if (operation === "execute_tool" && !values["touba.span.incomplete"]) {
      const tool = this.allow("gen_ai.tool.name", values["gen_ai.tool.name"]);
      this.#tally.addCall("tool", tool, isTimed ? end - draft.start : undefined, error !== undefined);
    }
    draft.release();
    state.isClosed = true;
  }

  /** `isTimed` says whether the run's own duration is known. */
  figures(isTimed: boolean): string {
    return this.#tally.encode(undefined, 0, isTimed);
  }

  #write(out: Writer, type: string, values: Values): void {
    const operation = this.#rules.ref(type)?.operation;
    const write = (key: string, value: unknown): void => {
      if (value !== undefined) this.builder.write(out, this.#rules.attribute(key), value);
    };
    write("gen_ai.operation.name", operation);
    write("openinference.span.kind", inferenceKindOf(operation));
    if (operation === "execute_tool") write("gen_ai.tool.type", "function");
    write(this.#typeKey, type);
    for (const key in this.#ofRun) write(key, this.#ofRun[key]);
    for (const key in values) write(key, values[key]);
  }
}
