import { describe, expect, test } from "vitest";
import { until } from "../support/cli.js";
import { workers } from "../support/workers.js";
import { expectRuns, logged, logOf, order, Rig, runs, spanCount } from "./rig.js";

/** Large enough for workers to start, and for several requests. */
const BACKLOG = runs(450);
const THREADS = ["--threads", "2"];

const spansOf = ({ header }, spans) => spans.filter((span) => span.attributes["touba.run.id"] === header.run.run_id);
const queued = async (rig) => (await rig.status()).destinations[0]?.queued_spans;

describe("a new run goes ahead of a backlog, and a kill then loses and doubles nothing", () => {
  test("while the backlog is being read", async () => {
    const rig = await Rig.create();
    const journal = rig.journal(BACKLOG);
    const daemon = await rig.watch(THREADS, { env: workers("stall", { job: 4 }) });
    await logged(daemon, "worker_stalled");
    const run = order();
    journal.write([run]);
    await until(() => spansOf(run, rig.backend.spans).length === 5);
    // A kill may repeat the request in flight.
    await until(async () => (await queued(rig)) === 0);
    await daemon.stop("SIGKILL");
    expect(rig.backend.spans.length).toBeLessThan(spanCount(BACKLOG));
    expect((await rig.once()).code).toBe(0);
    expectRuns(rig.backend.spans, [...BACKLOG, run]);
  });

  test("while the backlog is being delivered", async () => {
    const rig = await Rig.create();
    const journal = rig.journal(BACKLOG);
    let release;
    const held = new Promise((resolve) => (release = resolve));
    // The first request is answered once the run is stored, the second at once, and the third never.
    rig.backend.answer = ({ index }) => [held, undefined, "hang"][index];
    const daemon = await rig.watch([], { env: { OTEL_EXPORTER_OTLP_TIMEOUT: "60000" } });
    await until(async () => (await queued(rig)) === spanCount(BACKLOG));
    const run = order();
    journal.write([run]);
    await until(async () => (await queued(rig)) === spanCount([...BACKLOG, run]));
    release();
    await until(() => rig.backend.requests.length === 3);
    await daemon.stop("SIGKILL");
    expect(spansOf(run, rig.backend.requests[1].spans)).toHaveLength(5);
    expect(rig.backend.spans.length).toBeLessThan(spanCount(BACKLOG));
    expect((await rig.once()).code).toBe(0);
    expectRuns(rig.backend.spans, [...BACKLOG, run]);
  });
});

describe("a worker that dies in a backlog", () => {
  test.each([
    ["throw", []],
    ["exit", ["--once"]],
  ])("by %s is replaced, and each span is sent once (%j)", async (how, flags) => {
    const rig = await Rig.withRuns(BACKLOG);
    const daemon = rig.start([...THREADS, ...flags], { env: workers(how, { job: 4 }) });
    expect((await logged(daemon, "worker_failed")).message).toContain("a worker thread has failed");
    if (!flags.length) await rig.receives(BACKLOG).then(() => daemon.stop());
    expect((await daemon.exited).code, daemon.stderr).toBe(0);
    expectRuns(rig.backend.spans, BACKLOG);
  });

  test("every time ends the daemon with the way out, which then loses nothing", async () => {
    const rig = await Rig.withRuns(BACKLOG);
    const ended = await rig.start(THREADS, { env: workers("throw", { count: Infinity }) }).exited;
    expect(ended.code).toBeGreaterThan(0);
    expect(logOf(ended).at(-1).message).toMatch(/a worker thread has failed: .+\. Try --threads 1/);
    expect((await rig.once(["--threads", "1"])).code).toBe(0);
    expectRuns(rig.backend.spans, BACKLOG);
  });
});
