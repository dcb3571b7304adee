// The delivery rules, on a clock that the test moves, over both outboxes.
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { ACCEPTED } from "../../src/delivery/destination.js";
import { MemoryOutbox } from "../../src/delivery/memory-outbox.js";
import { Sender } from "../../src/delivery/sender.js";
import { Transport } from "../../src/delivery/transport.js";
import { leadingSpans, SpanCursor } from "../../src/otlp/block.js";
import { NOT_RETAINED, SpanLog } from "../../src/store/span-log.js";
import { Store } from "../../src/store/store.js";
import { StoredOutbox } from "../../src/store/stored-outbox.js";
import { Waiter } from "../../src/waiter.js";
import { batchOf } from "../support/blocks.js";
import { tempFolder } from "../support/cli.js";
import { runsOf } from "../support/conversions.js";
import { Random } from "../support/standin/index.js";

const spansOf = (block) => {
  const spans = [];
  for (const cursor = new SpanCursor(block); cursor.next();) spans.push(block.subarray(cursor.start, cursor.end));
  return spans;
};
const ALL = spansOf((await batchOf(runsOf(10, 500))).block);
const idOf = (span) => span.toString("hex", 0, 32);
const NUMBERS = new Map(ALL.map((span, nth) => [idOf(span), nth]));
const range = (from, to) => Array.from({ length: to - from }, (_, nth) => from + nth);

const [INVALID, REFUSED, BUSY, RESET] = ["invalid", "refused", "retry", "unanswered"].map((kind) => ({
  kind,
  reason: kind,
}));

const OUTBOXES = {
  memory() {
    const outbox = new MemoryOutbox();
    return {
      outbox,
      add: (batch) => outbox.add(batch),
      left: () => ({ queued: outbox.count, parked: outbox.refused }),
    };
  },
  store() {
    const store = Store.own(join(tempFolder(), "state"));
    onTestFinished(() => store.close());
    // The test's clock does not wait for another thread.
    store.wal.sync = async () => store.wal.syncNow();
    store.queues.configure([{ kind: "file", name: "otlp", path: "-" }]);
    const add = ({ block }) =>
      store.db.transaction(() => {
        const log = new SpanLog(store.db, store.chunks, 0);
        log.add(leadingSpans(block, Infinity), undefined, NOT_RETAINED);
        log.finish();
      });
    const left = () =>
      store.queues.states().map((queue) => ({ queued: queue.queued_spans, parked: queue.parked_spans }))[0];
    return { outbox: new StoredOutbox(store, "otlp"), add, left };
  },
};

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

describe.each(Object.keys(OUTBOXES))("from the %s", (name) => {
  /** `answer` is given each request, with its spans as numbers. It returns nothing to accept it. */
  function start(answer) {
    const { outbox, add, left } = OUTBOXES[name]();
    const [requests, received] = [[], []];
    const post = async ([, block]) => {
      const request = {
        at: performance.now(),
        bytes: block.length,
        spans: spansOf(block).map((span) => NUMBERS.get(idOf(span))),
      };
      requests.push(request);
      const refusal = await answer(request);
      if (!refusal) received.push(...request.spans);
      return refusal || ACCEPTED;
    };
    const sender = new Sender(outbox, new Transport({ post, close() {} }, "protobuf", {}), () => {}, new Waiter());
    onTestFinished(() => void sender.stop());
    const queue = (from, to) => {
      add({ block: Buffer.concat(ALL.slice(from, to)), count: to - from });
      sender.wake();
    };
    const gaps = () => requests.slice(1).map(({ at }, nth) => at - requests[nth].at);
    return { sender, queue, left, requests, gaps, received: () => received.toSorted((a, b) => a - b) };
  }
  const seconds = (count) => vi.advanceTimersByTimeAsync(1000 * count);

  test("a refusal is offered again within 30 s, then ever more rarely, and heals by itself", async () => {
    let answer = REFUSED;
    const { queue, gaps, received, left } = start(() => answer);
    queue(0, 200);
    await seconds(3600);
    expect(gaps()[0]).toBeLessThan(30_000);
    expect(gaps().at(-1)).toBeGreaterThan(150_000);
    expect(gaps().length).toBeLessThan(30);
    expect(left()).toEqual({ queued: 200, parked: 0 });
    answer = undefined;
    await seconds(300);
    expect(received()).toEqual(range(0, 200));
  });

  test("what was refused goes at once when something else is accepted", async () => {
    let answer = REFUSED;
    const { queue, received } = start(() => answer);
    queue(0, 200);
    await seconds(3600);
    answer = undefined;
    queue(200, 201);
    await seconds(0);
    expect(received()).toEqual(range(0, 201));
  });

  const PLACES = [
    ["the first 31", 1300, range(0, 31)],
    ["31 in the middle", 1300, range(635, 666)],
    ["the last 31", 1300, range(1269, 1300)],
    ["more than a request's worth", 2600, range(10, 2560)],
    ["every other one", 200, range(0, 100).map((nth) => 2 * nth)],
  ];
  test.each(PLACES)("400 to %s: the others arrive at once, and only those are parked", async (_, count, bad) => {
    const isBad = new Set(bad);
    const { queue, received, left, requests, sender } = start(
      ({ spans }) => spans.some((nth) => isBad.has(nth)) && INVALID,
    );
    queue(0, count);
    await seconds(2);
    expect(received()).toEqual(range(0, count).filter((nth) => !isBad.has(nth)));
    await seconds(60);
    expect([left(), sender.isIdle]).toEqual([{ queued: 0, parked: bad.length }, true]);
    expect(requests.length).toBeLessThan(200 + 5 * bad.length);
  });

  test.each(PLACES.slice(0, 3))("500 to %s: it is halved like a 400", async (_, count, bad) => {
    const { queue, received, left, requests } = start(({ spans }) => spans.some((nth) => bad.includes(nth)) && REFUSED);
    queue(0, count);
    await seconds(60);
    expect(received()).toEqual(range(0, count).filter((nth) => !bad.includes(nth)));
    expect(left()).toEqual({ queued: 0, parked: 31 });
    // Later traffic does not drag them along for ever.
    const before = requests.length;
    for (let nth = count; nth < count + 300; nth++) await seconds(1).then(() => queue(nth, nth + 1));
    expect(requests.length - before).toBeLessThan(300 + 3 * 31);
  });

  test.each([
    ["400", INVALID],
    ["500", REFUSED],
  ])("%s to everything for a while, amid live traffic, needs no operator", async (_, refusal) => {
    let answer;
    const { queue, received, requests } = start(() => answer);
    for (let nth = 0; nth < 600; nth++) {
      answer = nth >= 10 && nth < 500 ? refusal : undefined;
      queue(3 * nth, 3 * nth + 3);
      await seconds(1);
    }
    expect(received()).toEqual(range(0, 1800));
    expect(requests.filter(({ at }) => at > 10_000 && at < 500_000).length).toBeLessThan(150);
  });

  test.each([1, 2, 3])("a backend that fails at random is sent everything once, with seed %i", async (seed) => {
    const random = new Random(seed);
    const { queue, received } = start(() => random.chance(0.4) && random.pick([REFUSED, REFUSED, BUSY, RESET]));
    for (let nth = 0; nth < 200; nth++) await seconds(1).then(() => queue(10 * nth, 10 * nth + 10));
    await seconds(3600);
    expect(received()).toEqual(range(0, 2000));
  });

  test("a slow link gets requests that it can carry in time, and is not tried with more", async () => {
    const { queue, received, requests } = start(async ({ bytes }) => {
      await new Promise((resolve) => setTimeout(resolve, Math.min(bytes / 40, 10_000)));
      return bytes / 40 > 10_000 && RESET;
    });
    queue(0, ALL.length);
    await seconds(300);
    expect(received()).toEqual(range(0, ALL.length));
    expect(requests.filter(({ bytes }) => bytes > 400_000).length).toBeLessThanOrEqual(3);
  });

  test("after a long silence, requests soon have their size again", async () => {
    let answer = RESET;
    const { queue, received, requests } = start(() => answer);
    for (const [from, to] of [0, 1, 2].map((nth) => [1000 * nth, 1000 * nth + 1000])) {
      answer = RESET;
      queue(from, to);
      await seconds(1000);
      const before = requests.length;
      answer = undefined;
      await seconds(60);
      expect(received()).toEqual(range(0, to));
      expect(requests.length - before).toBeLessThan(60);
    }
  });

  test("one span that is always reset holds up no other", async () => {
    const { queue, received } = start(({ spans }) => spans.includes(50) && RESET);
    queue(0, 100);
    await seconds(600);
    expect(received()).toEqual(range(0, 100).filter((nth) => nth !== 50));
  });

  test("Retry-After: 0 is backed off, with growth and jitter", async () => {
    const { queue, gaps } = start(() => ({ ...BUSY, afterMillis: 0 }));
    queue(0, 1);
    await seconds(600);
    expect(gaps()[0]).toBeGreaterThanOrEqual(500);
    expect(Math.min(...gaps().slice(6))).toBeGreaterThanOrEqual(20_000);
    expect(new Set(gaps().slice(6)).size).toBeGreaterThan(5);
  });

  test("a wait that the backend asks for is kept to, for held spans too", async () => {
    const answers = [REFUSED, { ...BUSY, afterMillis: 100_000 }];
    const { queue, gaps, sender } = start(() => answers.shift());
    queue(0, 1);
    await seconds(5);
    sender.hurry();
    await seconds(200);
    expect(gaps()[1]).toBeGreaterThanOrEqual(100_000);
    expect(gaps()[1]).toBeLessThanOrEqual(110_001);
  });
});
