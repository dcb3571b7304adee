import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { order, Rig } from "./rig.js";

const STOPPED_CLOCK = { NODE_OPTIONS: `--import=${new URL("stopped-clock.mjs", import.meta.url)}` };

/** Commits a run every few milliseconds until `isEnough`, and gives them all. */
async function commitUntil(journal, isEnough) {
  const written = [];
  while (!isEnough(written)) {
    if (written.length > 3000) throw new Error(`Gave up waiting for ${isEnough}`);
    written.push(order());
    journal.write(written.slice(-1));
    await sleep(10);
  }
  return written;
}

// A slow machine sends fewer requests in a given time, never more, so the bound holds under any load.
test("steady commits give one request in each flush interval", async () => {
  const rig = await Rig.create();
  const journal = rig.journal();
  const daemon = await rig.watch(["--flush-interval", "400ms"]);
  const began = performance.now();
  const written = await commitUntil(journal, () => rig.backend.requests.length >= 6);
  const intervals = Math.ceil((performance.now() - began) / 400);
  expect(rig.backend.requests.length).toBeLessThanOrEqual(intervals + 1);
  await rig.finish(daemon, written);
});

test("0s sends without waiting for any time to pass", async () => {
  const rig = await Rig.create();
  const journal = rig.journal();
  const daemon = await rig.watch(["--flush-interval", "0s"], { env: STOPPED_CLOCK });
  const written = await commitUntil(journal, () => rig.backend.requests.length >= 6);
  await rig.finish(daemon, written);
});

test("what waits for its interval is sent at SIGTERM, and when `status --wait` asks", async () => {
  const rig = await Rig.create();
  const journal = rig.journal();
  const daemon = await rig.watch(["--flush-interval", "1h"]);
  const written = await commitUntil(journal, ({ length }) => length === 30);
  expect(await rig.settled()).toMatchObject({ ok: true });
  expect(rig.backend.requests.length).toBeLessThanOrEqual(3);
  await rig.receives(written);
  await rig.finish(daemon, [...written, ...(await commitUntil(journal, ({ length }) => length === 5))]);
});
