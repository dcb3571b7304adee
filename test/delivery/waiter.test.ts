import { expect, onTestFinished, test, vi } from "vitest";
import { Waiter } from "../../src/waiter.js";

test("a wait that is longer than a timer can hold does not end at once", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [waiter, ended] = [new Waiter(), vi.fn()];
  const waiting = waiter.wait(30 * 86_400_000).then(ended);
  await vi.advanceTimersByTimeAsync(86_400_000);
  expect(ended).not.toHaveBeenCalled();
  waiter.wake();
  await waiting;
  expect(ended).toHaveBeenCalled();
});
