// The keys that a conversion would send. They are read from the OTLP JSON that it writes, so none can be missed.
import { isObject, type JsonObject } from "../../json.js";

const MAX_SAMPLES = 3;

/** The lists of OTLP JSON, and what their items are called. */
const PLACES: Record<string, string> = {
  resource: "resource",
  spans: "span",
  events: "event",
  links: "link",
  logRecords: "log",
};
/** The texts that are no attributes. All else is ids, times, flags, counts and a log's name again. */
const TEXTS = new Set(["name", "message", "traceState", "eventName"]);

interface SentKey {
  place: string;
  key: string;
  count: number;
  samples: Set<string>;
}

function textOf(value: JsonObject): string {
  const { arrayValue } = value as { arrayValue?: { values: JsonObject[] } };
  return arrayValue ? `[${arrayValue.values.map(textOf).join(" ")}]` : String(Object.values(value)[0]);
}

export class SentKeys {
  readonly #keys = new Map<string, SentKey>();

  addLine(line: Buffer): void {
    this.#walk(JSON.parse(line.toString()), undefined);
  }

  sorted(): SentKey[] {
    const order = Object.values(PLACES);
    return [...this.#keys.values()].sort(
      (a, b) => order.indexOf(a.place) - order.indexOf(b.place) || (a.key < b.key ? -1 : 1),
    );
  }

  #walk(node: unknown, place: string | undefined): void {
    if (Array.isArray(node)) for (const item of node) this.#walk(item, place);
    if (!isObject(node)) return;
    for (const [name, value] of Object.entries(node)) {
      if (place && name === "attributes")
        for (const pair of value as { key: string; value: JsonObject }[])
          this.#add(place, pair.key, textOf(pair.value));
      else if (place && TEXTS.has(name)) this.#add(place, `(${name})`, String(value));
      else this.#walk(value, PLACES[name] ?? place);
    }
  }

  #add(place: string, key: string, sample: string): void {
    let sent = this.#keys.get(`${place} ${key}`);
    if (!sent) this.#keys.set(`${place} ${key}`, (sent = { place, key, count: 0, samples: new Set() }));
    sent.count++;
    if (sent.samples.size < MAX_SAMPLES) sent.samples.add(sample);
  }
}
