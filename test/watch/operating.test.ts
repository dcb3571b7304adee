import { chmodSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { jsonLine, Log, readableLine } from "../../src/log.js";
import { paused } from "../shapes/runs.js";
import { until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { begin, codesOf, expectRuns, logged, logOf, order, Rig, runs, tamper, upTo, works } from "./rig.js";

describe("status", () => {
  test("says that there is no state, that nothing was found, that it works, and that it has stopped", async () => {
    const rig = await Rig.create();
    expect(await rig.run("status")).toMatchObject({ code: 1, stderr: expect.stringContaining("there is no state") });
    expect(readdirSync(rig.root)).toEqual([".touba"]);
    const daemon = await rig.watch();
    await logged(daemon, "NoSources");
    expect(codesOf(await rig.settled())).toEqual(["NoSources"]);
    writeJournal(rig.path, [order()]);
    const working = await rig.run("status", "--wait");
    expect(working.code).toBe(0);
    expect(working.stdout).toMatch(/^Working\.\n/);
    expect(working.stdout).toContain(`otlp: ${rig.backend.url}/v1/traces, 5 sent, 0 queued, 0 parked`);
    expect(await rig.status()).toMatchObject({ ok: true, running: true, pid: daemon.pid, counters: { runs: 1 } });
    await daemon.stop("SIGKILL");
    for (const flags of [[], ["--wait"]])
      expect(await rig.run("status", ...flags)).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/^Not running/),
      });
  });

  test("--wait returns only once all is delivered, so that archiving loses nothing", async () => {
    const rig = await Rig.create();
    const journal = rig.journal();
    await rig.watch();
    rig.backend.answer = () => ({ status: 503 });
    const segments = runs(20);
    journal.write(segments);
    const late = await rig.run("status", "--wait", "--timeout", "300ms");
    expect(late).toMatchObject({ code: 1, stderr: expect.stringContaining("the time ran out") });
    const waiting = rig.run("status", "--wait");
    rig.backend.answer = undefined;
    expect((await waiting).code).toBe(0);
    expectRuns(rig.backend.spans, segments);
  });

  test("--wait is not kept waiting by an open run or a writer that never rests", async () => {
    const rig = await Rig.create();
    const [journal, open] = [rig.journal(), order()];
    begin(journal, open, upTo(open, "Charge"));
    await rig.watch();
    const writing = setInterval(() => journal.write([order()]), 5);
    onTestFinished(() => clearInterval(writing));
    expect((await rig.run("status", "--wait")).code).toBe(0);
  });

  test("--wait exits 1 while runs are quarantined or spans parked, and each is explained", async () => {
    const rig = await Rig.create();
    const bad = order();
    tamper(rig.journal([bad], join(rig.folder, "odd\u001b[2J.sqlite")), bad);
    rig.backend.answer = () => ({ status: 400 });
    await rig.watch();
    const { code, stdout } = await rig.run("status", "--wait");
    expect(code).toBe(1);
    expect(stdout).toMatch(/SpansParked: otlp refused 1 span: .*400/);
    expect(stdout).toContain(`run ${bad.header.run.run_id}: TraceStorageCorrupt at $.events[2]`);
    expect(stdout).not.toContain("\u001b");
  });

  test("warns of a journal that is nearly full, which does not stop a script from archiving", async () => {
    const rig = await Rig.create();
    const journal = rig.journal(runs(10));
    await rig.watch(["--journal-limit", "64KiB"]);
    expect((await rig.run("status", "--wait")).code).toBe(0);
    expect(codesOf(await rig.status())).toEqual(["JournalNearlyFull"]);
    journal.archive(join(rig.root, "archive.sqlite"));
    expect(await rig.settled()).toMatchObject({ ok: true, journals: [{ fullness: 0 }] });
  });
});

test("health checks stay up in an outage, and the metrics show it", async () => {
  const rig = await Rig.create();
  const bad = order();
  const journal = rig.journal([order({ runId: "/home/someone/run" }), bad]);
  tamper(journal, bad);
  const { url } = await rig.watch(["--listen", "127.0.0.1:0"]);
  const metrics = async () => {
    const lines = (await (await fetch(`${url}/metrics`)).text()).matchAll(/^touba_otel_(\S+) (\S+)$/gm);
    return Object.fromEntries([...lines].map(([, name, value]) => [name.replace('{destination="otlp"}', ""), +value]));
  };
  await rig.settled();
  rig.backend.answer = () => ({ status: 503 });
  journal.write([order()]);
  await until(async () => (await metrics()).delivery_retries_total);
  const now = await metrics();
  expect(now).toMatchObject({ sent_spans_total: 6, queued_spans: 5, parked_spans: 0, quarantined_runs: 1 });
  expect(now['problems{code="DeliveryFailing"}']).toBe(1);
  for (const name of [
    "delivery_lag_seconds",
    "omitted_values_total",
    "journal_lock_hold_max_seconds",
    "journal_fullness_ratio",
  ])
    expect(now[name], name).toBeGreaterThan(0);
  for (const path of ["healthz", "readyz"]) expect((await fetch(`${url}/${path}`)).status).toBe(200);
});

describe("doctor", () => {
  const examine = async (rig, ...flags) => {
    const { code, stdout } = await rig.run("doctor", "--json", ...flags);
    return { code, findings: JSON.parse(stdout).findings.map(({ level, message }) => `${level}: ${message}`) };
  };
  const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

  test("passes a sound set-up, beside its daemon too, and sends no span", async () => {
    const rig = await Rig.withRuns(runs(1));
    expect(await examine(rig, rig.folder, ...rig.sending)).toEqual({
      code: 0,
      findings: like(/^ok: is a readable journal/, /^ok: .*no state yet/, /^ok: accepts http\/protobuf/),
    });
    expect(rig.backend.spans).toEqual([]);
    await rig.watch();
    expect((await examine(rig, rig.folder, ...rig.sending)).findings[1]).toMatch(/in use by a running daemon/);
  });

  test("says what to mend, and shows no key", async () => {
    const rig = await Rig.withRuns([]);
    chmodSync(rig.path, 0o640);
    writeFileSync(join(rig.root, "traces.sqlite"), "");
    rig.backend.answer = ({ headers }) => ({ status: 401, body: `who is ${headers.authorization}?` });
    const paths = [rig.path, join(rig.root, "traces.sqlite"), join(rig.root, "missing")];
    const result = await examine(
      rig,
      ...paths,
      ...rig.sending,
      "--header",
      "authorization=Bearer key-77ab31",
      "--out",
      rig.root,
    );
    expect(result).toEqual({
      code: 1,
      findings: like(
        /^ok/,
        /^warning: .*chmod 600/,
        /^warning: is empty/,
        /^problem: does not exist/,
        /^ok/,
        /^problem: refuses.*401/,
        /^problem: .*is a folder/,
      ),
    });
    expect(JSON.stringify(result)).not.toContain("key-77ab31");
  });

  test("names a backend that drops the connection, and says that no source was given", async () => {
    const rig = await Rig.create();
    rig.backend.answer = () => "reset";
    expect((await examine(rig, ...rig.sending)).findings).toEqual(
      like(/^warning: none was checked/, /^ok/, /^problem: cannot be reached/),
    );
  });
});

describe("the log", () => {
  test("is JSON on a pipe, keeps standard output clear, and holds no credential", async () => {
    const rig = await Rig.withRuns([order()]);
    rig.sending = ["--endpoint", `${rig.backend.url.replace("//", "//user:secret-1a@")}/?key=secret-2b`];
    rig.backend.answer = ({ index, headers }) => (index ? undefined : { status: 503, body: JSON.stringify(headers) });
    const env = {
      TOUBA_OTEL_TOKEN: "secret-3c-0123456789",
      OTEL_EXPORTER_OTLP_HEADERS: "x-key=secret-4d",
      OTEL_LOG_LEVEL: "debug",
    };
    const result = await rig.once(["--listen", "127.0.0.1:0"], { env });
    expect(logOf(result)).toHaveLength(result.stderr.trimEnd().split("\n").length);
    expect(logOf(result).map(({ event }) => event)).toEqual(
      expect.arrayContaining(["started", "delivery_retrying", "stopped"]),
    );
    expect(result.stdout).toBe("");
    expect((result.stderr + rig.stateText()).match(/secret-\d/)).toBeNull();
  });

  test("is readable on a terminal", async ({ skip }) => {
    // `script` gives its command a terminal, and takes the command as one string.
    const onTerminal = ["sh", "-c", `script --quiet --return --command "$(printf "'%s' " "$@")" /dev/null >&2`, "sh"];
    skip(!works(onTerminal), "this machine has no script command from util-linux");
    const rig = await Rig.withRuns([order()]);
    const { stderr } = await rig.once([], { under: onTerminal });
    expect(stderr).toMatch(/^\d\d:\d\d:\d\d info {2}stopped: read 1 new run, exported 5 spans/m);
  });

  test("counts a run that was resumed once", async () => {
    const rig = await Rig.withRuns(paused);
    expect((await rig.once()).stderr).toContain("stopped: read 1 new run and 1 resume,");
  });

  test("lets ten lines of a kind through each minute, and then says how many it held back", () => {
    const now = vi.spyOn(performance, "now").mockReturnValue(0);
    onTestFinished(() => now.mockRestore());
    const lines = [];
    const log = new Log("info", (entry) => lines.push(entry));
    for (let count = 0; count < 25; count++) log.write("warn", "noisy", "again");
    log.write("debug", "quiet", "below the level");
    log.write("warn", "other", "its own allowance");
    now.mockReturnValue(61_000);
    log.write("warn", "noisy", "again");
    expect(lines.map(({ event }) => event)).toEqual([...Array(10).fill("noisy"), "other", "noisy"]);
    expect(readableLine(lines.at(-1))).toMatch(/^\d\d:\d\d:\d\d warn {2}again \(and 15 more like it\)$/);
  });

  test("shows control characters as text in both forms", () => {
    const entry = { time: new Date().toISOString(), level: "info", event: "any", message: "a\u001b[2J\n\u009b" };
    for (const line of [readableLine(entry), jsonLine(entry)]) expect(line).not.toMatch(/[\u001b\n\u009b]/);
  });
});
