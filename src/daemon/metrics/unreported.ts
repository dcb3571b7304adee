// The measurements that a reader has not been given yet. They are kept in the state, and the next process counts them,
// so an exit between two scrapes loses nothing. They leave the state before they are given out, so none counts twice.
import type { StateDatabase } from "../../store/database.js";
import { type Instrument, type Labels, type MeasurementSink, SPAN_INSTRUMENTS } from "../../analysis/instruments.js";

/** Beyond these limits nobody is reading, and nothing more is kept. */
const MAX_VALUES = 50_000;
const MAX_AGE_MILLIS = 86_400_000;

/** What a kill can lose. A long list is saved less often. */
const SAVE_MILLIS = 1000;
const VALUES_PER_SAVE_MILLI = 5;

export interface Measurements {
  /** When the first was made. */
  from: number;
  /** By the JSON of an instrument's name and the labels. */
  values: Record<string, number[]>;
}

export class Unreported {
  /** Until a reader has shown itself, saving waits for the exit. */
  hasReader = false;
  readonly #db: StateDatabase;
  readonly #key: string;
  #kept: Measurements | undefined;
  #aside: Measurements | undefined;
  #count = 0;
  #isStored = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(db: StateDatabase, reader: string) {
    this.#db = db;
    this.#key = `metrics.unreported.${reader}`;
  }

  /** Takes over what the last process left, and records it in `meter`. */
  resume(meter: MeasurementSink): void {
    const left = this.#db.meta<Measurements[]>(this.#key) ?? [];
    this.#isStored = left.length > 0;
    for (const measurements of left) this.#merge(measurements);
    for (const [series, values] of Object.entries(this.#kept?.values ?? {})) {
      const [name, labels] = JSON.parse(series) as [string, Labels];
      const instrument = SPAN_INSTRUMENTS.find((known) => known.name === name);
      if (instrument) for (const value of values) meter.record(instrument, value, labels);
    }
  }

  record({ name }: Instrument, value: number, labelsJson: string): void {
    if (this.#count >= MAX_VALUES) return;
    this.#add(`["${name}",${labelsJson}]`, value, Date.now());
    if (this.hasReader)
      this.#timer ??= setTimeout(() => this.save(), SAVE_MILLIS + this.#count / VALUES_PER_SAVE_MILLI).unref();
  }

  /** Call it before a reader is given the figures. */
  take(): Measurements | undefined {
    const taken = this.#kept;
    [this.#kept, this.#count] = [undefined, 0];
    this.save();
    return taken;
  }

  /** For measurements that the reader is known not to have. */
  putBack(taken: Measurements | undefined): void {
    if (taken) this.#merge(taken);
    this.save();
  }

  /** As `putBack`, for measurements that will be offered again on their own. The next call replaces them. */
  setAside(taken: Measurements | undefined): void {
    this.#aside = taken;
    this.save();
  }

  save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const kept = [this.#aside, this.#kept].filter((each) => each && Date.now() - each.from < MAX_AGE_MILLIS);
    if (!kept.length && !this.#isStored) return;
    try {
      this.#db.setMeta(this.#key, kept);
      this.#isStored = kept.length > 0;
    } catch {
      // The daemon reports a state that cannot be written, and metrics must be served all the more then.
    }
  }

  #merge({ from, values }: Measurements): void {
    for (const [series, list] of Object.entries(values))
      for (const value of list) if (this.#count < MAX_VALUES) this.#add(series, value, from);
  }

  #add(series: string, value: number, at: number): void {
    const kept = (this.#kept ??= { from: at, values: {} });
    kept.from = Math.min(kept.from, at);
    (kept.values[series] ??= []).push(value);
    this.#count++;
  }
}
