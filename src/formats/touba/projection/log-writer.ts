import type { JsonObject } from "../../../json.js";
import { Attribute } from "../../../mapping/attribute.js";
import { FieldList } from "../../../mapping/field-list.js";
import { FieldWriter } from "../../../mapping/field-writer.js";
import { Omissions } from "../../../mapping/omissions.js";
import { type EventRule, perRules, type Rules } from "../../../mapping/rules.js";
import type { SpanBuilder } from "../../../mapping/span-builder.js";
import { writePlaceholderIds } from "../../../otlp/block.js";
import { SPAN, VALUE } from "../../../otlp/fields.js";
import { LOG } from "../../../otlp/log-records.js";
import { Writer } from "../../../otlp/writer.js";
import type { CheckedEvent } from "../rules/event-rules.js";
import type { RunHeader } from "../rules/header-rules.js";
import type { Frame } from "./frame.js";

const [INFO, WARN] = [9, 13];
const WARNS = /refused|exceeded|limited|fail|rejected|expired|tool_execution_status/;
/** Where a span id's tag stands among the placeholder ids. */
const SPAN_ID_TAG_AT = 18;
const BLANK_FLAGS = Buffer.from([LOG.flags, 0, 0, 0, 0]);

const out = new Writer();

/** The mapping's attributes and fields, under the tag that they have in a log record. */
class LogAttributes {
  readonly ofEvent: Record<"run" | "entry" | "digest" | "target" | "index" | "node", Attribute>;
  readonly #rules: Rules;
  readonly #kinds = new Map<EventRule, { name: string; severity: number; fields: FieldList }>();

  constructor(rules: Rules) {
    const retagged = ({ key, fieldClass }: Attribute): Attribute => new Attribute(key, fieldClass, LOG.attribute);
    this.#rules = rules;
    this.ofEvent = {
      run: retagged(rules.attribute("touba.run.id")),
      entry: retagged(rules.attribute("touba.entry.ref")),
      digest: retagged(rules.attribute("touba.air.digest")),
      target: retagged(rules.attribute("touba.target.ref")),
      index: retagged(rules.eventAttribute("touba.event.sequence_index")),
      node: retagged(rules.eventAttribute("touba.air.node_id")),
    };
  }

  ofKind(rule: EventRule): { name: string; severity: number; fields: FieldList } {
    let kind = this.#kinds.get(rule);
    if (kind) return kind;
    const { common_fields: common, events, prefix = "" } = this.#rules.mapping;
    const fields = new FieldList({ ...common, ...events![rule.kind]!.fields }, prefix, LOG.attribute);
    kind = { name: `touba.${rule.kind}`, severity: WARNS.test(rule.kind) ? WARN : INFO, fields };
    this.#kinds.set(rule, kind);
    return kind;
  }
}

const logAttributesOf = perRules((rules) => new LogAttributes(rules));

/** Puts a log record among the spans for each governance event, at once and at every level. */
export class LogWriter extends FieldWriter {
  readonly #builder: SpanBuilder;
  readonly #attributes: LogAttributes;
  readonly #run: RunHeader;
  /** Takes the omissions that a span counts too, so that none is reported twice. */
  readonly #repeated = new Omissions();

  constructor(builder: SpanBuilder, rules: Rules, run: RunHeader) {
    super();
    this.redact = builder.redact;
    this.#builder = builder;
    this.#attributes = logAttributesOf(rules);
    this.#run = run;
  }

  add(frame: Frame, rule: EventRule, { payload, airRef, index, observedAt }: CheckedEvent, position: number): void {
    while (!frame.draft) frame = frame.parent!;
    const { name, severity, fields } = this.#attributes.ofKind(rule);
    const { run, entry, digest, target, index: sequenceIndex, node } = this.#attributes.ofEvent;
    out.length = 0;
    const start = out.open(SPAN.frame, 2);
    const ids = out.length;
    writePlaceholderIds(out, { key: frame.draft.key, parentKey: undefined, openedAt: position }, position);
    out.buffer[ids] = LOG.traceId;
    out.buffer[ids + SPAN_ID_TAG_AT] = LOG.spanId;
    out.time(LOG.observedTime, Date.now());
    if (!Number.isNaN(observedAt)) out.time(LOG.time, observedAt);
    out.varint(LOG.severity, severity);
    out.string(LOG.name, name);
    // Some stores ignore an event's name, and show only the body.
    const body = out.open(LOG.body);
    out.string(VALUE.string, name);
    out.close(body);
    this.omissions = this.#repeated;
    this.write(out, run, this.#run.run_id);
    this.write(out, sequenceIndex, index);
    this.write(out, entry, this.#run.entry_ref);
    this.write(out, digest, this.#run.air_digest);
    this.write(out, target, frame.parent ? frame.ref : this.#run.entry_ref);
    if (this.#isOnlyCounted(rule, payload)) this.omissions = this.#builder.omissions;
    this.write(out, node, airRef.node_id);
    this.writeEventFields(out, fields, payload);
    out.bytes(BLANK_FLAGS);
    out.close(start, 2);
    this.#builder.addFrame(out);
  }

  #isOnlyCounted(rule: EventRule, payload: JsonObject): boolean {
    return this.#builder.level === "summary" && rule.level === "full" && !rule.isInSummary(payload);
  }
}
