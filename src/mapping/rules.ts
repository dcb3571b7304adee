// A mapping, compiled for the projection of one format.
import { isObject, type JsonObject } from "../json.js";
import { EVENT, SPAN } from "../otlp/fields.js";
import { Writer } from "../otlp/writer.js";
import { Attribute } from "./attribute.js";
import { FieldList } from "./field-list.js";
import { KeySet } from "./key-set.js";
import { StringCache } from "./string-cache.js";
import type { EventMapping, Fields, Level, Mapping, RefMapping } from "../model/mappings.js";

export class EventRule {
  readonly kind: string;
  readonly level: Level | "span";
  readonly fields: FieldList;
  readonly knownKeys: KeySet;
  readonly encodedName: Uint8Array;
  /** Holds the number of these events on a span, where the level does not keep them. */
  readonly counter: Attribute;
  /** Sees the fields of each event before anything is left out, for `convert --explain`. */
  onEvent: ((fields: JsonObject) => void) | undefined;
  readonly #isAlwaysGovernance: boolean;
  readonly #summaryWhen: [string, string][];

  constructor(kind: string, event: EventMapping, mapping: Mapping) {
    const { level = "full", governance = false, summary_when = {}, fields = {} } = event;
    const all = { ...mapping.common_fields, ...fields };
    this.kind = kind;
    this.level = level;
    this.fields = new FieldList(all, mapping.prefix ?? "", level === "span" ? SPAN.attribute : EVENT.attribute);
    this.knownKeys = new KeySet(Object.keys(all));
    this.counter = new Attribute(`${mapping.format}.count.${kind}`, "count", SPAN.attribute);
    this.#isAlwaysGovernance = governance;
    this.#summaryWhen = Object.entries(summary_when);
    const name = new Writer(kind.length + 16);
    name.string(EVENT.name, kind);
    this.encodedName = name.buffer.subarray(0, name.length);
  }

  /** Whether an event with these fields is never dropped at a level that keeps it. */
  isGovernance(fields: JsonObject): boolean {
    return this.#isAlwaysGovernance || this.isInSummary(fields);
  }

  /** Whether an event with these fields is kept at level `summary`. */
  isInSummary(fields: JsonObject): boolean {
    return (
      this.level === "summary" ||
      (this.#summaryWhen.length > 0 && this.#summaryWhen.some(([name, value]) => fields[name] === value))
    );
  }
}

/** The AI SDK labels a model with its provider and the API in use, as in `openrouter.chat`. */
const API_SUFFIX = /(?<=.)\.(?:chat|completions?|responses|messages|generative-ai|language-?model)$/i;

interface RefRule {
  operation: string | undefined;
  name: string;
  level: Level;
}

function namesIn(fields: Fields = {}): string[] {
  return Object.entries(fields).flatMap(([name, spec]) => [name, ...(isObject(spec) ? namesIn(spec) : [])]);
}

export class Rules {
  readonly mapping: Mapping;
  readonly #events = new Map<string, EventRule>();
  readonly #recentEvents = new StringCache<EventRule>(1024);
  readonly #providers = new StringCache<string>(64);
  readonly #attributes = new Map<string, Attribute>();
  readonly #refs: Map<string, RefRule>;
  #fieldNames: Set<string> | undefined;

  constructor(mapping: Mapping) {
    this.mapping = mapping;
    const refRule = (type: string, { operation, name, level }: RefMapping): RefRule => ({
      operation,
      name: name ?? operation ?? type,
      level: level ?? "summary",
    });
    this.#refs = new Map(Object.entries(mapping.refs ?? {}).map(([type, ref]) => [type, refRule(type, ref)]));
  }

  event(kind: string): EventRule | undefined {
    let rule = this.#recentEvents.get(kind);
    if (rule || !Object.hasOwn(this.mapping.events ?? {}, kind)) return rule;
    // V8 interns a string that is used as a property's name, and then compares it by pointer.
    const name = Object.keys({ [kind]: true })[0]!;
    rule = this.#events.get(name) ?? new EventRule(name, this.mapping.events![name]!, this.mapping);
    this.#events.set(name, rule);
    this.#recentEvents.set(name, rule);
    return rule;
  }

  ref(type: string): RefRule | undefined {
    return this.#refs.get(type);
  }

  /** A span attribute. One that the mapping does not list exports nothing. */
  attribute(key: string): Attribute {
    let attribute = this.#attributes.get(key);
    if (attribute) return attribute;
    attribute = new Attribute(key, this.mapping.attributes?.[key] ?? "omit", SPAN.attribute);
    this.#attributes.set(key, attribute);
    return attribute;
  }

  eventAttribute(key: string): Attribute {
    return new Attribute(key, this.mapping.event_attributes?.[key] ?? "omit", EVENT.attribute);
  }

  /** The OpenTelemetry name of a provider, looked up by its label and then without the label's last parts, one by one. */
  provider(label: string): string {
    let name = this.#providers.get(label);
    if (name !== undefined) return name;
    const { providers = {} } = this.mapping;
    const keys = label.split(".").map((_, dropped, parts) => parts.slice(0, parts.length - dropped).join("."));
    const alias = keys.find((key) => Object.hasOwn(providers, key));
    this.#providers.set(label, (name = alias === undefined ? label.replace(API_SUFFIX, "") : providers[alias]!));
    return name;
  }

  /** Whether any kind lists a field of this name, at any depth. Other keys may themselves be private. */
  knowsField(name: string): boolean {
    const { common_fields, events = {} } = this.mapping;
    this.#fieldNames ??= new Set(
      [common_fields, ...Object.values(events).map(({ fields }) => fields)].flatMap(namesIn),
    );
    return this.#fieldNames.has(name);
  }
}

const compiled = new WeakMap<Mapping, Rules>();

export function rulesOf(mapping: Mapping): Rules {
  let rules = compiled.get(mapping);
  if (!rules) compiled.set(mapping, (rules = new Rules(mapping)));
  return rules;
}

/** Builds something from a format's rules once, and keeps it for as long as they are in force. */
export function perRules<T>(build: (rules: Rules) => T): (rules: Rules) => T {
  const built = new WeakMap<Rules, T>();
  return (rules) => built.get(rules) ?? built.set(rules, build(rules)).get(rules)!;
}
