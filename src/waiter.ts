import { MAX_TIMER_MILLIS } from "./limits.js";

/** Lets loops sleep until there is something to do. A wake-up is not remembered: check the condition, then wait. */
export class Waiter {
  readonly #sleepers = new Set<() => void>();

  wake(): void {
    for (const wake of this.#sleepers) wake();
  }

  wait(maxMillis?: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer =
        maxMillis === undefined ? undefined : setTimeout(wake, Math.min(Math.ceil(maxMillis), MAX_TIMER_MILLIS));
      this.#sleepers.add(wake);
    });
  }
}
