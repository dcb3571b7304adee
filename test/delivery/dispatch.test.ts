import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Dispatch } from "../../src/delivery/dispatch.js";
import { appendingClient } from "../../src/delivery/file-client.js";
import { openTransport } from "../../src/delivery/transport.js";
import { MIB } from "../../src/limits.js";
import { decodeSpans } from "../../src/otlp/decode.js";
import { batchOf } from "../support/blocks.js";
import { startReceiver } from "../support/cli.js";
import { folderWith, runsOf } from "../support/conversions.js";
import type { Receiver } from "../support/receiver.js";

const batch = await batchOf(runsOf(10, 40));
const ids = decodeSpans(batch.block).map((span) => span.span_id);
const idsAt = (receiver: Receiver) => receiver.spans.map(({ spanId }) => spanId);

async function dispatchTo(receivers: Receiver[], giveUpMillis?: number) {
  const settings = {
    kind: "otlp",
    name: "otlp",
    protocol: "http/protobuf",
    headers: {},
    gzip: false,
    timeoutMillis: 30_000,
    tls: {},
  } as const;
  const targets = receivers.map(async ({ url }) => ({
    label: url,
    transport: await openTransport({ ...settings, url }, {}),
  }));
  const events: any[] = [];
  const dispatch = new Dispatch(await Promise.all(targets), (event) => events.push(event), giveUpMillis);
  onTestFinished(() => dispatch.close());
  return { dispatch, events };
}

async function deliver(receiver: Receiver, giveUpMillis?: number) {
  const { dispatch, events } = await dispatchTo([receiver], giveUpMillis);
  await dispatch.add(batch);
  return { ...(await dispatch.finish())[0], events };
}

test("without progress it backs off, gives up, and says what is left", async () => {
  const { undelivered, gaveUp, events } = await deliver(await startReceiver({ answer: () => ({ status: 503 }) }), 1500);
  expect([undelivered, gaveUp, events.length > 0]).toEqual([batch.count, true, true]);
  for (const [index, { inMillis }] of events.entries()) {
    expect(inMillis).toBeGreaterThanOrEqual(500 * 2 ** index);
    expect(inMillis).toBeLessThanOrEqual(750 * 2 ** index);
  }
});

test("a long Retry-After does not put off giving up", async () => {
  const receiver = await startReceiver({ answer: () => ({ status: 429, headers: { "retry-after": "3000" } }) });
  expect(await deliver(receiver, 200)).toMatchObject({ undelivered: batch.count, gaveUp: true });
});

test("a destination that was given up on no longer holds up another", async () => {
  const [down, up] = [await startReceiver({ answer: () => ({ status: 503 }) }), await startReceiver()];
  const { dispatch } = await dispatchTo([down, up], 3000);
  const times = Math.ceil((10 * MIB) / batch.block.length);
  for (let i = 0; i < times; i++) await dispatch.add(batch);
  expect(await dispatch.finish()).toMatchObject([
    { undelivered: times * batch.count, gaveUp: true },
    { undelivered: 0, gaveUp: false },
  ]);
});

test.each([
  ["the first", [0]],
  ["the last", [ids.length - 1]],
  ["three in a row", [100, 101, 102]],
  ["all but the last", [...ids.keys()].slice(0, -1)],
  ["the first hundred", [...ids.keys()].slice(0, 100)],
  ["every fiftieth", ids.flatMap((_, index) => (index % 50 ? [] : [index]))],
])("when 400 is the answer to some spans (%s), only they are left out", async (_, positions) => {
  const bad = new Set(positions.map((position) => ids[position]));
  const receiver = await startReceiver({
    answer: ({ spans }) => ({ status: spans.some(({ spanId }) => bad.has(spanId)) ? 400 : 200 }),
  });
  expect(await deliver(receiver)).toMatchObject({ undelivered: bad.size, gaveUp: false });
  expect(idsAt(receiver).toSorted()).toEqual(ids.filter((id) => !bad.has(id)).toSorted());
});

test("when 400 is the answer to everything, the spans are not all tried one by one", async () => {
  const receiver = await startReceiver({ answer: () => ({ status: 400 }) });
  expect(await deliver(receiver, 1500)).toMatchObject({ undelivered: batch.count, gaveUp: true });
  expect(receiver.requests.length).toBeLessThan(batch.count / 4);
});

test("a size that was accepted is kept, and grows back once the limit is lifted", async () => {
  const receiver = await startReceiver();
  receiver.answer = ({ body }) => ({ status: body.length > 10_000 && receiver.requests.length < 12 ? 413 : 200 });
  expect((await deliver(receiver)).undelivered).toBe(0);
  expect(idsAt(receiver)).toEqual(ids);
  expect(receiver.requests.filter(({ accepted }) => !accepted).length).toBeLessThan(14);
  expect(receiver.requests.some(({ accepted, body }) => accepted && body.length > 20_000)).toBe(true);
});

test.each([
  ['{"resourceSpans":[]}\n{"resourceSp', '{"resourceSpans":[]}\nnew\n'],
  ["someone else's text", "someone else's text\nnew\n"],
])("appending to %j removes only a cut line of ours", async (before, after) => {
  const path = join(folderWith({ out: before }), "out");
  await appendingClient(path).post([Buffer.from("new\n")]);
  expect(readFileSync(path, "utf8")).toBe(after);
});
