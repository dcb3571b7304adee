import { isObject, type JsonObject, objectOrEmpty } from "../json.js";
import { SPAN_LIMITS } from "../limits.js";
import type { Writer } from "../otlp/writer.js";
import type { Attribute } from "./attribute.js";
import type { Field, FieldList } from "./field-list.js";
import { Omissions } from "./omissions.js";
import type { SpanDraft } from "./span-draft.js";

/** Writes a trace's values as attributes, and keeps count of those that are left out. */
export class FieldWriter {
  omissions: Omissions = new Omissions();
  /** Takes out of a text what is withheld elsewhere. It sees each text before its guard does. */
  redact: ((attribute: Attribute, text: string) => string | undefined) | undefined;

  write(out: Writer, attribute: Attribute, value: unknown): void {
    if (this.redact && typeof value === "string") value = this.redact(attribute, value);
    if (!attribute.write(out, value)) this.omissions.value(attribute.key);
  }

  /** Each attribute may be set once on a span. */
  set(draft: SpanDraft, attribute: Attribute, value: unknown): void {
    this.write(draft.attributes, attribute, value);
  }

  /** Makes an event's fields attributes of its span, unless an earlier event has set them. */
  protected setFields(draft: SpanDraft, { fields }: FieldList, source: JsonObject): void {
    const out = draft.attributes;
    for (const field of fields) {
      const value = source[field.name];
      if (value === undefined || value === null || (draft.fieldKeys ??= []).includes(field.name)) continue;
      const before = out.length;
      draft.fieldKeys.push(field.name);
      this.#writeField(out, field, value, before + SPAN_LIMITS.fieldBytes);
      if (out.length <= SPAN_LIMITS.attributeBytes) continue;
      out.length = before;
      draft.droppedAttributes++;
    }
  }

  protected writeEventFields(out: Writer, list: FieldList, source: JsonObject): void {
    this.#writeFields(out, list, source, out.length + SPAN_LIMITS.fieldBytes);
  }

  /** A field that would take `out` past the length `limit` is left out. */
  #writeFields(out: Writer, list: FieldList, source: JsonObject, limit: number): void {
    const { fields, values } = list;
    for (let i = list.gather(source); i < fields.length; i++) {
      const value = values[i];
      if (value === undefined) continue;
      values[i] = undefined;
      if (value === null) continue;
      const before = out.length;
      this.#writeField(out, fields[i]!, value, limit);
      if (out.length <= limit) continue;
      out.length = before;
      this.omissions.value(fields[i]!.key);
    }
  }

  #writeField(out: Writer, field: Field, value: unknown, limit: number): void {
    if (field.attribute) this.write(out, field.attribute, value);
    else if (Array.isArray(value)) this.#writeColumns(out, field.children, value);
    else if (isObject(value)) this.#writeFields(out, field.children, value, limit);
    else this.omissions.value(field.key);
  }

  /** A list of objects gives one list for each field. */
  #writeColumns(out: Writer, { fields }: FieldList, rows: unknown[]): void {
    for (const { name, attribute, children } of fields) {
      const column: unknown[] = [];
      for (const row of rows) {
        const value = objectOrEmpty(row)[name] ?? [];
        if (Array.isArray(value)) for (const item of value) column.push(item);
        else column.push(value);
      }
      if (!attribute) this.#writeColumns(out, children, column);
      else if (!attribute.writeList(out, column)) this.omissions.value(attribute.key);
    }
  }
}
