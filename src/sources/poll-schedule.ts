/** An item that changed this recently is hot, and is due in every poll. */
const HOT_MILLIS = 60_000;
const MAX_HOT = 300;
/** A new item that last changed within this time starts as recent, and any other as old. */
const RECENT_MILLIS = 3_600_000;
const MAX_RECENT = 2500;
/**
 * How many recent items, and how many old ones, are due each second. Going by time keeps frequent polls from costing
 * more.
 */
const PER_SECOND = 500;
const MIN_ROTATION_MILLIS = 100;

/** A set that is gone through in a circle, a part at a time. */
class RoundRobin<T> {
  readonly items = new Set<T>();
  #cursor: Iterator<T> | undefined;

  *next(most: number): Generator<T> {
    for (let count = Math.min(most, this.items.size); count > 0; count--) {
      let next = this.#cursor?.next();
      if (!next || next.done) next = (this.#cursor = this.items.values()).next();
      yield next.value as T;
    }
  }
}

/**
 * Says which of any number of items a poll should look at: all that have just changed, some of those that changed
 * before them, and some of the rest. What changed lately is the most likely to change again.
 */
export class PollSchedule<T> {
  /** When each item stops being hot, earliest first. */
  readonly #hot = new Map<T, number>();
  readonly #recent = new RoundRobin<T>();
  readonly #old = new RoundRobin<T>();
  #rotatedAt = -Infinity;

  add(item: T, ageMillis: number): void {
    if (ageMillis < HOT_MILLIS) return this.changed(item);
    this.delete(item);
    if (ageMillis < RECENT_MILLIS) this.#cool(item);
    else this.#old.items.add(item);
  }

  changed(item: T): void {
    this.delete(item);
    this.#hot.set(item, performance.now() + HOT_MILLIS);
  }

  delete(item: T): void {
    for (const items of [this.#hot, this.#recent.items, this.#old.items]) items.delete(item);
  }

  due(): T[] {
    const now = performance.now();
    for (const [item, until] of this.#hot) {
      if (until > now && this.#hot.size <= MAX_HOT) break;
      this.#cool(item);
    }
    for (const item of this.#recent.items) {
      if (this.#recent.items.size <= MAX_RECENT) break;
      this.#recent.items.delete(item);
      this.#old.items.add(item);
    }
    if (now - this.#rotatedAt < MIN_ROTATION_MILLIS) return [...this.#hot.keys()];
    const most = Math.ceil(PER_SECOND * Math.min(1, (now - this.#rotatedAt) / 1000));
    this.#rotatedAt = now;
    return [...this.#hot.keys(), ...this.#recent.next(most), ...this.#old.next(most)];
  }

  #cool(item: T): void {
    this.#hot.delete(item);
    this.#recent.items.add(item);
  }
}
