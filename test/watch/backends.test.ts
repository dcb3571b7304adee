import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startReceiver, tempFolder, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { partialSuccess } from "../support/receiver.js";
import { spansFromJsonLines } from "../support/spans.js";
import { codesOf, expectRuns, logged, logOf, order, Rig, runs, spanCount } from "./rig.js";

describe("the delivery table", () => {
  test("partly accepted: counted and logged, and never sent again", async () => {
    const rig = await Rig.withRuns([order()]);
    rig.backend.answer = (request) => partialSuccess(request, 2, "too old");
    const first = await rig.once();
    expect(first.code).toBe(1);
    expect(await logged(first, "spans_rejected")).toMatchObject({ spans: 2 });
    expect((await rig.status()).destinations).toMatchObject([{ sent_spans: 3, rejected_spans: 2, parked_spans: 0 }]);
    await rig.once();
    expect(rig.backend.requests).toHaveLength(1);
  });

  test.each([{ status: 429 }, { status: 502 }, { status: 503 }, { status: 504 }, "reset", "hang"])(
    "%j: tried again",
    async (answer) => {
      const segments = runs(2);
      const rig = await Rig.withRuns(segments);
      rig.backend.answer = ({ index }) => (index ? undefined : answer);
      const env = answer === "hang" ? { OTEL_EXPORTER_OTLP_TIMEOUT: "2000" } : {};
      expect((await rig.once([], { env })).code).toBe(0);
      expect(rig.backend.requests).toHaveLength(2);
      expectRuns(rig.backend.spans, segments);
    },
  );

  test("Retry-After is kept to, even at SIGTERM", async () => {
    const rig = await Rig.withRuns([order()]);
    rig.backend.answer = () => ({ status: 429, headers: { "retry-after": "600" } });
    const daemon = await rig.watch(["--drain-timeout", "1s"]);
    await logged(daemon, "delivery_retrying");
    const { code, stderr } = await daemon.stop();
    expect([code, rig.backend.requests.length]).toEqual([0, 1]);
    expect(stderr).toContain("5 spans queued");
  });

  test.each([413, 400])("%i for its size: halved until it fits", async (status) => {
    const segments = runs(40);
    const rig = await Rig.withRuns(segments);
    rig.backend.answer = ({ body }) => (body.length > 30_000 ? { status } : undefined);
    expect((await rig.once()).code).toBe(0);
    expect(rig.backend.requests[0].status).toBe(status);
    expectRuns(rig.backend.spans, segments);
  });

  test("400 for one span: that span alone is parked", async () => {
    const segments = [...runs(5), order(), ...runs(5)];
    const rig = await Rig.withRuns(segments);
    rig.backend.answer = ({ spans }) => (spans.some(({ name }) => name === "skill Pay") ? { status: 400 } : undefined);
    expect((await rig.once()).code).toBe(1);
    expect(rig.backend.spans).toHaveLength(spanCount(segments) - 1);
    expect((await rig.status()).destinations).toMatchObject([{ parked_spans: 1, queued_spans: 0 }]);
  });

  test.each([401, 404, 408, 500, 530])("%i: kept, and offered again without an operator", async (status) => {
    const segments = runs(3);
    const rig = await Rig.withRuns(segments);
    rig.backend.answer = ({ index }) => (index ? undefined : { status });
    const result = await rig.once();
    expect(result.code).toBe(0);
    expect((await logged(result, "spans_deferred")).message).toMatch(new RegExp(`${status}.*offered again`));
    expectRuns(rig.backend.spans, segments);
  });

  test("one request of at most 1 MiB is in flight, and old spans get one notice", async () => {
    const segments = runs(500);
    const rig = await Rig.withRuns(segments);
    let [inFlight, most] = [0, 0];
    rig.backend.answer = async () => {
      most = Math.max(most, ++inFlight);
      await new Promise((resolve) => setTimeout(resolve, 20));
      inFlight--;
    };
    const result = await rig.once(["--level", "full"]);
    expect(rig.backend.requests.length).toBeGreaterThan(2);
    expect(most).toBe(1);
    expect(Math.max(...rig.backend.requests.map(({ body }) => body.length))).toBeLessThanOrEqual(2 ** 20);
    expect(logOf(result).filter(({ event }) => event === "spans_old")).toMatchObject([
      { spans: rig.backend.spans.length },
    ]);
  });
});

test("the notice of old spans counts those that follow a new one", async () => {
  const old = runs(2);
  const rig = await Rig.withRuns([order(), ...old]);
  expect(await logged(await rig.once(), "spans_old")).toMatchObject({ spans: spanCount(old) });
});

test("a file gets no notice of old spans", async () => {
  const rig = await Rig.withRuns(runs(2));
  const log = logOf(await rig.once(["--out", join(tempFolder(), "spans.jsonl")]));
  expect(log.filter(({ event }) => event === "spans_old")).toMatchObject([{ destination: "otlp" }]);
});

describe("an outage", () => {
  test("loses nothing, though the daemon is killed and the journal archived meanwhile", async () => {
    const rig = await Rig.create();
    const segments = runs(5);
    const journal = rig.journal(segments);
    rig.backend.answer = () => "reset";
    const daemon = await rig.watch(["--retention", "none"]);
    const status = await until(async () => [await rig.status()].find(({ ok }) => !ok));
    expect(codesOf(status)).toEqual(["DeliveryFailing"]);
    expect(status.destinations).toMatchObject([{ queued_spans: spanCount(segments) }]);
    journal.archive(join(rig.root, "archive.sqlite"));
    await daemon.stop("SIGKILL");
    rig.backend.answer = undefined;
    await rig.once();
    expectRuns(rig.backend.spans, segments);
  });

  test("makes --once give up and say what is left", async () => {
    const rig = await Rig.withRuns([order()]);
    rig.backend.answer = () => ({ status: 503 });
    const { log, ended } = await rig.embed({ once: true }, { giveUpMillis: 300 });
    expect((await ended).complete).toBe(false);
    expect(log.at(-1).message).toContain("5 spans queued and 0 parked for otlp");
  });
});

describe("destinations", () => {
  test("one that is down holds up no other", async () => {
    const segments = runs(3);
    const rig = await Rig.withRuns(segments);
    const down = await startReceiver({ answer: () => ({ status: 503 }) });
    const file = join(rig.root, "spans.jsonl");
    rig.configure({
      destinations: { up: { endpoint: rig.backend.url }, down: { endpoint: down.url }, copy: { file } },
    });
    const daemon = await rig.watch(["--retention", "none"]);
    await rig.receives(segments);
    await until(() => down.requests.length > 1);
    down.answer = undefined;
    await rig.finish(daemon, segments);
    expectRuns(down.spans, segments);
    expectRuns(spansFromJsonLines(readFileSync(file, "utf8")), segments);
  });

  test("a new URL keeps its name's queue, and a new name starts with what is retained", async () => {
    const [first, second] = [runs(2), runs(2)];
    const rig = await Rig.withRuns(first);
    await rig.once();
    writeJournal(rig.path, second);
    const [moved, added] = [await startReceiver(), await startReceiver()];
    rig.configure({ destinations: { otlp: { endpoint: moved.url }, added: { endpoint: added.url } } });
    await rig.once();
    expectRuns(moved.spans, second);
    expectRuns(added.spans, [...first, ...second]);
  });

  test.each(["configured again", "discarded"])("a removed name keeps what it is owed until it is %s", async (fate) => {
    const segments = runs(2);
    const rig = await Rig.withRuns(segments);
    const old = await startReceiver({ answer: () => ({ status: 503 }) });
    const both = {
      destinations: { otlp: { endpoint: rig.backend.url }, old: { endpoint: old.url } },
      retention: "none",
    };
    rig.configure(both);
    const daemon = await rig.watch(["--drain-timeout", "0s"]);
    await rig.receives(segments);
    await daemon.stop();
    old.answer = undefined;
    rig.configure({ ...both, destinations: { otlp: both.destinations.otlp } });
    writeJournal(rig.path, runs(1));
    expect((await rig.once()).code).toBe(0);
    const status = await rig.status();
    expect(codesOf(status)).toContain("DestinationRemoved");
    expect(status.destinations[0]).toMatchObject({ name: "old", queued_spans: spanCount(segments) });
    if (fate === "discarded") await rig.run("replay", "--destination", "old", "--discard");
    rig.configure(both);
    expect((await rig.once()).code).toBe(0);
    expectRuns(old.spans, fate === "discarded" ? [] : segments);
  });
});

describe("refused spans are sent again when the credentials change", () => {
  async function withWrongKey(hold) {
    const segments = runs(2);
    const rig = await Rig.withRuns(segments);
    const keyFile = join(rig.root, "key");
    writeFileSync(keyFile, "stale-key-51c7");
    rig.configure({ destinations: { main: { endpoint: rig.backend.url, headers: { "x-key": { file: keyFile } } } } });
    rig.backend.answer = async ({ headers }) => {
      await hold;
      return headers["x-key"] === "fresh-key-90af" ? undefined : { status: 401, body: `bad key ${headers["x-key"]}` };
    };
    const daemon = await rig.watch(["--log-level", "debug"]);
    await until(() => rig.backend.requests.length);
    return { rig, daemon, segments, mend: () => writeFileSync(keyFile, "fresh-key-90af") };
  }

  test("without a signal, and no key reaches the log, the state or the status", async () => {
    const { rig, daemon, segments, mend } = await withWrongKey();
    await logged(daemon, "spans_deferred");
    const status = await rig.run("status");
    mend();
    await rig.receives(segments);
    await daemon.stop();
    expect(daemon.stderr + status.stdout + rig.stateText()).not.toMatch(/stale-key|fresh-key/);
  });

  test("at SIGHUP, also those of a request that was in flight with the old ones", async () => {
    let answer;
    const { rig, daemon, segments, mend } = await withWrongKey(new Promise((resolve) => (answer = resolve)));
    mend();
    process.kill(daemon.pid, "SIGHUP");
    await logged(daemon, "reloaded");
    answer();
    await rig.receives(segments);
  });

  test("and a bad reload leaves the old ones in force", async () => {
    const rig = await Rig.create();
    rig.configure({ destinations: { main: { endpoint: rig.backend.url } } });
    const daemon = await rig.watch();
    rig.configure({ destinatoins: {} });
    process.kill(daemon.pid, "SIGHUP");
    await logged(daemon, "ReloadFailed");
    const segments = runs(1);
    writeJournal(rig.path, segments);
    await rig.finish(daemon, segments);
  });
});
