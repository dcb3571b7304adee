// Mixes every fault at random, then does the accounting. SEED decides what happens; the machine decides the timing.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { keyOf, received } from "../record/log-records.js";
import { startReceiver, until } from "../support/cli.js";
import { partialSuccess } from "../support/receiver.js";
import { spansFromJsonLines } from "../support/spans.js";
import { Random } from "../support/standin/index.js";
import { begin, blockWrites, expectRuns, JUMPING_CLOCK, logOf, order, Rig } from "./rig.js";
import { TroubledProject } from "./troubled-project.js";

const SEED = Number(process.env.SEED ?? 1);
const KILLS = Number(process.env.KILLS ?? 8);

const slowly = async () => void (await sleep(60));
const BACKENDS = [
  () => undefined,
  slowly,
  slowly,
  slowly,
  () => ({ status: 503 }),
  () => "reset",
  () => "hang",
  () => ({ status: 401 }),
  ({ body }) => (body.length > 60_000 ? { status: 413 } : undefined),
  (request) => ((request.rejects = true), partialSuccess(request, 1)),
  () => ({ status: 500 }),
  ({ index }) => (index % 3 ? undefined : { status: 530 }),
  () => ({ status: 400 }),
  () => ({ status: 429, headers: { "retry-after": "0" } }),
  ({ body }) => (body.length > 20_000 ? "reset" : undefined),
  (request) => ((request.isPage = true), { headers: { "content-type": "text/html" }, body: "<p>Sign in" }),
  // Some runs are refused, whatever request they are in.
  ({ spans }) => (spans.some(({ traceId }) => traceId.startsWith("00")) ? { status: 400 } : undefined),
  ({ spans }) => (spans.some(({ traceId }) => traceId.startsWith("ff")) ? { status: 500 } : undefined),
];

const idOf = ({ traceId, spanId }) => `${traceId}-${spanId}`;
const typeOf = ({ attributes }) => attributes["touba.span.type"];
const isLateEnd = ({ attributes }) => attributes["touba.span.late_end"];
const isIncomplete = ({ attributes }) => attributes["touba.span.incomplete"];
const costOf = (spans) => spans.reduce((sum, { attributes }) => sum + (attributes["touba.cost.micros"] ?? 0), 0);
const runIdOf = ({ attributes }) => attributes["touba.run.id"];

/** What an untroubled daemon makes of all that was committed. */
async function undisturbed(written) {
  const rig = await Rig.create();
  const journal = rig.journal();
  journal.db.transaction(() => written.forEach((count, segment) => begin(journal, segment, count)))();
  expect((await rig.once(["--abandon-on-exit", "--signals", "traces,logs"])).code).toBe(0);
  const spans = rig.backend.requests.flatMap((request) => (request.path === "/v1/traces" ? request.spans : []));
  return { spans, records: received(rig.backend) };
}

/** A sampled segment is whole, and every failed one is among them. `all` is what an unsampled destination got. */
function expectSampled(sampled, all) {
  const traceIds = new Set(sampled.map(({ traceId }) => traceId));
  expect(new Set(sampled.map(idOf))).toEqual(new Set(all.filter(({ traceId }) => traceIds.has(traceId)).map(idOf)));
  const leftOut = all.filter(({ traceId, parentSpanId }) => !parentSpanId && !traceIds.has(traceId));
  expect(leftOut.filter(({ status }) => status.code === "ERROR")).toEqual([]);
  expect(leftOut).not.toEqual([]);
}

/** The requests that hold a span which a later one holds too. */
function repeatedAmong(requests) {
  const holders = new Map();
  const repeated = new Set();
  for (const request of requests)
    for (const id of request.spans.map(idOf)) {
      if (holders.has(id)) repeated.add(holders.get(id));
      holders.set(id, request);
    }
  return [...repeated];
}

test(
  `every span is accounted for after ${KILLS} kills, with seed ${SEED}`,
  { timeout: 60_000 + 10_000 * KILLS },
  async () => {
    const random = new Random(SEED);
    const rig = await Rig.create();
    const flaky = { answer: ({ index }) => (index % 7 ? undefined : { status: 503 }) };
    const [siem, vendor] = [await startReceiver(flaky), await startReceiver(flaky)];
    const project = new TroubledProject(rig, random);
    const file = join(rig.root, "spans.jsonl");
    const faults = {
      kills: 0,
      terms: 0,
      clockJumps: 0,
      failingWrites: 0,
      reloads: 0,
      replays: 0,
      freezes: 0,
      backendChanges: 0,
    };
    const killed = new Set();
    let life = 0;
    const beginLife = () =>
      rig.configure({
        destinations: {
          file: { file },
          otlp: { endpoint: rig.backend.url, headers: { "x-life": `${++life}` } },
          siem: { endpoint: siem.url, signals: ["logs"] },
          vendor: { endpoint: vendor.url, sample: 0.2 },
        },
      });

    while (faults.kills < KILLS) {
      const room = random.chance(0.3) ? ["--max-store-size", "2MiB"] : [];
      const retention = ["--retention", random.pick(["none", "session", "7d"])];
      const drain = ["--drain-timeout", random.pick(["0s", "300ms"])];
      const flush = ["--flush-interval", random.pick(["0s", "0s", "50ms", "200ms"])];
      const env = { ...JUMPING_CLOCK, OTEL_EXPORTER_OTLP_TIMEOUT: "60000" };
      beginLife();
      const daemon = rig.start([...room, ...retention, ...drain, ...flush], { env });
      const isTerminated = random.chance(0.2);
      // A request that is never answered would keep SIGTERM waiting, and may be repeated whatever we do.
      const changeBackend = () => {
        rig.backend.answer = random.pick(isTerminated ? BACKENDS.filter((answer) => answer !== BACKENDS[6]) : BACKENDS);
        faults.backendChanges++;
      };
      changeBackend();
      const diesEarly = !isTerminated && random.chance(0.15);
      if (diesEarly) await sleep(random.int(0, 400));
      else await until(() => daemon.stderr);
      for (let steps = diesEarly ? 0 : random.int(1, 50); steps > 0; steps--) {
        project.step();
        const crash = await Promise.race([daemon.exited, sleep(random.int(0, 25))]);
        expect(crash, "the daemon has ended by itself").toBeUndefined();
        const roll = random.int(0, 99);
        if (roll < 3) changeBackend();
        else if (roll < 5) faults.clockJumps += Number(process.kill(daemon.pid, "SIGUSR2"));
        else if (roll < 6) faults.reloads += Number(process.kill(daemon.pid, "SIGHUP"));
        else if (roll < 7) {
          faults.replays++;
          expect((await rig.run("replay", "--timeout", "1ms")).stderr).toContain("replaying");
        } else if (roll < 8 && blockWrites(daemon.pid, true)) {
          faults.failingWrites++;
          for (const _ of [1, 2, 3]) await sleep(30).then(() => project.step());
          blockWrites(daemon.pid, false);
        } else if (roll === 8) {
          faults.freezes += Number(process.kill(daemon.pid, "SIGTSTP"));
          await sleep(50).then(() => project.step());
          process.kill(daemon.pid, "SIGCONT");
        }
      }
      if (!diesEarly) process.kill(daemon.pid, "SIGCONT");
      const ending = await daemon.stop(isTerminated ? "SIGTERM" : "SIGKILL");
      expect(ending.code, ending.stderr).toBe(isTerminated ? 0 : null);
      faults[isTerminated ? "terms" : "kills"]++;
      if (!isTerminated) killed.add(String(life));
    }

    // The backend mends, but for one span that it will never take.
    const poisoned = order();
    project.finish();
    project.written.set(poisoned, poisoned.events.length);
    rig.journal([poisoned]);
    const isPoison = (span) => runIdOf(span) === poisoned.header.run.run_id && span.name === "execute_tool Ship";
    rig.backend.answer = ({ spans }) => (spans.some(isPoison) ? { status: 400 } : undefined);
    beginLife();
    const last = await rig.once(["--abandon-on-exit"]);
    expect(logOf(last).at(-1), last.stderr).toMatchObject({ event: "stopped" });
    const status = await rig.status();
    expect(status, (await rig.run("status")).stdout).toMatchObject({
      quarantined_runs: project.tampered.length,
      open_runs: 0,
    });
    expect(status.destinations).toMatchObject([
      { name: "file", queued_spans: 0, parked_spans: 0 },
      { name: "otlp", queued_spans: 0, parked_spans: 1 },
      { name: "siem:logs", queued_spans: 0, parked_spans: 0 },
      { name: "vendor", queued_spans: 0, parked_spans: 0 },
    ]);

    const { spans: expected, records } = await undisturbed(project.written);
    const expectedIds = new Set(expected.map(idOf));
    const accepted = rig.backend.requests.filter((request) => request.accepted && !request.isPage);
    // A rejection is on record unless the daemon was killed before it could note the answer.
    const rejections = accepted.filter((request) => request.rejects).length;
    const onRecord = status.losses.find(({ code }) => code === "SpansRejected")?.count ?? 0;
    expect(onRecord).toBeLessThanOrEqual(rejections);
    expect(onRecord).toBeGreaterThanOrEqual(rejections - faults.kills);
    const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
    const written = lines.map((line) => ({ spans: spansFromJsonLines(line) }));

    const account = (requests, parked) => {
      const spans = [
        ...new Map(requests.flatMap((request) => request.spans).map((span) => [idOf(span), span])).values(),
      ];
      const ids = new Set(spans.map(idOf));
      expect(
        expected.filter((span) => !ids.has(idOf(span))),
        "lost",
      ).toEqual(parked);
      // The bridge has two spans of its own: for a quarantined run, and for the outcome of a run that woke.
      const extra = spans.filter((span) => !expectedIds.has(idOf(span)) && !isLateEnd(span));
      const [markers, outcomes] = ["quarantine", "outcome"].map((type) =>
        extra.filter((span) => typeOf(span) === type),
      );
      expect(
        extra.filter((span) => !markers.includes(span) && !outcomes.includes(span)),
        "invented",
      ).toEqual([]);
      expect(markers.map(runIdOf).toSorted()).toEqual(
        project.tampered.map(({ header }) => header.run.run_id).toSorted(),
      );
      const givenUp = new Set(spans.filter((span) => span.attributes["error.type"] === "Incomplete").map(runIdOf));
      const whole = [...project.written].flatMap(([segment, count]) =>
        count === segment.events.length ? [segment] : [],
      );
      const woken = whole.map(({ header }) => header.run.run_id).filter((id) => givenUp.has(id));
      expect(outcomes.map(runIdOf).toSorted()).toEqual(woken.toSorted());
      // Each span that such a run sent as incomplete has one late end, which tells how it really ended.
      const ofWoken = (list) => list.filter((span) => woken.includes(runIdOf(span)));
      const endingOf = (id, { start, end, status }) => `${id} ${start} ${end} ${status.code}`;
      const awaited = new Set(
        ofWoken(spans)
          .filter((span) => isIncomplete(span) && !isLateEnd(span))
          .map(idOf),
      );
      const lateEnds = ofWoken(spans).filter((span) => isLateEnd(span) && !isIncomplete(span));
      expect(lateEnds.map((span) => endingOf(`${span.traceId}-${span.parentSpanId}`, span)).toSorted()).toEqual(
        expected.flatMap((span) => (awaited.has(idOf(span)) ? endingOf(idOf(span), span) : [])).toSorted(),
      );
      expect(costOf(ofWoken(spans))).toBe(costOf(ofWoken(expected)));
      // All the others must be what the stand-in predicted, which owes nothing to our code.
      const plain = whole.filter((segment) => !givenUp.has(segment.header.run.run_id));
      expectRuns(
        [...spans, ...parked].filter((span) => !givenUp.has(runIdOf(span)) && typeOf(span) !== "quarantine"),
        plain,
      );
      return { received: spans.length, woken: woken.length };
    };
    const figures = account(accepted, expected.filter(isPoison));
    account(written, []);
    expectSampled(
      vendor.spans,
      written.flatMap(({ spans }) => spans),
    );
    expect(new Set(received(siem).map(keyOf))).toEqual(new Set(records.map(keyOf)));
    expect(repeatedAmong(vendor.requests.filter(({ accepted }) => accepted)).length).toBeLessThanOrEqual(faults.kills);

    const repeated = repeatedAmong(accepted);
    const lifeOf = ({ headers }) => headers["x-life"];
    for (const request of repeated) {
      expect(killed, "only a kill may repeat a request").toContain(lifeOf(request));
      const lastOfLife = rig.backend.requests.findLast((other) => lifeOf(other) === lifeOf(request));
      expect(request.index, "and only its last one").toBe(lastOfLife.index);
    }
    expect(repeatedAmong(written).length).toBeLessThanOrEqual(faults.kills);

    // Last, so that its failure shows a false alarm and no real loss.
    expect(status.losses.filter(({ code }) => code !== "SpansRejected")).toEqual([]);

    const segments = { segments: project.written.size, quarantined: project.tampered.length, ...project.counts };
    const spans = {
      expected: expected.length,
      ...figures,
      sampled: new Set(vendor.spans.map(idOf)).size,
      logRecords: records.length,
      parked: status.destinations[1].parked_spans,
      rejections,
      losses: status.losses,
    };
    const requests = {
      accepted: accepted.length,
      repeated: repeated.length,
      repeatedInFile: repeatedAmong(written).length,
    };
    process.stderr.write(`${JSON.stringify({ seed: SEED, ...faults, ...segments, spans, requests })}\n`);
  },
);
