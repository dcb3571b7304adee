// What the input holds and the spans do not. Only names from the mappings are kept, and never a value.
import type { Tally } from "../../ingest/tally.js";
import { isObject, type JsonObject } from "../../json.js";
import { type Rules, rulesOf } from "../../mapping/rules.js";
import { type ReadOptions, VALUE_LEFT_OUT } from "../../model/items.js";
import type { Fields } from "../../model/mappings.js";

const REASONS = {
  text: "Class text: it may be free text or private",
  unlisted: "The mappings do not list it. A name that they do not know may be private, and is shown as *",
  guard: "Some values failed their guard: they must look like their class, and not like a credential, address or path",
  omit: "Class omit: it is not worth sending, or a span's attribute says it",
  level: "At this level its event is only counted. A span's attribute may say it",
};
type Reason = keyof typeof REASONS;

export class WithheldFields {
  readonly #fields = new Map<Reason, Set<string>>();

  /** From now on it sees every event that this thread projects with these mappings. */
  constructor({ mappings, level }: ReadOptions) {
    for (const mapping of Object.values(mappings)) {
      const rules = rulesOf(mapping);
      const attributes = Object.entries({ ...mapping.attributes, ...mapping.event_attributes });
      for (const [kind, event] of Object.entries(mapping.events ?? {})) {
        const [rule, listed] = [rules.event(kind)!, { ...mapping.common_fields, ...event.fields }];
        rule.onEvent = (fields) => {
          // A format's withheld attributes are listed at its first event, and so only if the input has that format.
          for (const [key, fieldClass] of attributes.splice(0))
            if (fieldClass === "text" || fieldClass === "omit") this.#add(fieldClass, `${key} (${mapping.format})`);
          const isCounted = level === "summary" && rule.level === "full" && !rule.isInSummary(fields);
          this.#walk(rules, fields, listed, kind, isCounted);
        };
      }
    }
  }

  /** Each reason that applied, with its fields. */
  byReason({ notices }: Tally): [reason: string, fields: string[]][] {
    for (const { code, field } of notices.values()) {
      if (code === VALUE_LEFT_OUT) this.#add("guard", field!);
      else if (code === "MachineEnumUnknown") this.#add("unlisted", "* (a kind of event)");
      else if (code === "MachineExtensionUnknown") this.#add("unlisted", "* (a key outside the payloads)");
    }
    return (Object.keys(REASONS) as Reason[])
      .filter((reason) => this.#fields.has(reason))
      .map((reason) => [REASONS[reason], [...this.#fields.get(reason)!].sort()]);
  }

  #walk(rules: Rules, source: JsonObject, listed: Fields, path: string, isCounted: boolean): void {
    for (const [name, value] of Object.entries(source)) {
      if (value === undefined || value === null) continue;
      const spec = Object.hasOwn(listed, name) ? listed[name] : undefined;
      const field = `${path}.${rules.knowsField(name) ? name : "*"}`;
      if (spec === undefined) this.#add("unlisted", field);
      else if (spec === "text" || spec === "omit") this.#add(spec, field);
      else if (typeof spec !== "string")
        for (const item of [value].flat().filter(isObject)) this.#walk(rules, item, spec, field, isCounted);
      else if (isCounted) this.#add("level", field);
    }
  }

  #add(reason: Reason, field: string): void {
    this.#fields.set(reason, (this.#fields.get(reason) ?? new Set<string>()).add(field));
  }
}
