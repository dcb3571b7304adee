import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { until } from "../support/cli.js";
import { Machine } from "../support/machine.js";
import { expectRuns, logged, runs, textOf } from "./rig.js";

async function twoProjects() {
  const machine = new Machine();
  return { machine, a: await machine.project("a", runs(2)), b: await machine.project("b's", runs(2)) };
}

describe("without --state-dir", () => {
  test("the first project takes the default folder, and another gets its own and none of the first's spans", async () => {
    const { machine, a, b } = await twoProjects();
    expect((await machine.run(b.root, "doctor", "--out", "-")).code).toBe(0);
    expect((await machine.run(b.root, "status")).code).toBe(1);
    expect((await machine.run(a.root, "watch", ".touba", "--once", "--out", "spans.jsonl")).code).toBe(0);
    expect(await b.once()).toContain(join(machine.home, "projects"));
    expect(await a.once()).toBe(machine.home);
    for (const { backend, segments } of [a, b]) expectRuns(backend.spans, segments);
  });

  test("a project has one folder under all its names", async () => {
    const { machine, a, b } = await twoProjects();
    await a.once();
    const folder = await b.once();
    symlinkSync(b.root, join(machine.root, "link"));
    symlinkSync(join(b.root, ".touba"), join(a.root, "theirs"));
    for (const path of [b.journal, b.root, "../link/.touba/", "theirs"])
      expect(await b.once([path], a.root), path).toBe(folder);
    expectRuns(b.backend.spans, b.segments);
  });

  test("a queue survives one path more and one less, and a folder that two projects share does not join them", async () => {
    const { machine, a, b } = await twoProjects();
    const shared = join(machine.root, "shared");
    mkdirSync(shared);
    await a.once([".touba", shared]);
    b.backend.answer = () => ({ status: 503 });
    const daemon = b.start([".touba", "--listen", "off", "--drain-timeout", "0s"]);
    await logged(daemon, "started");
    await until(() => b.backend.requests.length);
    await daemon.stop();
    b.backend.answer = () => undefined;
    const folder = await b.once([".touba", shared]);
    expect([folder === machine.home, await b.once()]).toEqual([false, folder]);
    expectRuns(b.backend.spans, b.segments);
  });

  test("one daemon may watch several projects, unless they have a folder each", async () => {
    const { machine, a, b } = await twoProjects();
    const daemon = a.start([".touba", b.root, "--listen", "off"]);
    await logged(daemon, "started");
    expect((await machine.run(b.root, "status", "--wait")).code).toBe(0);
    expectRuns(a.backend.spans, [...a.segments, ...b.segments]);
    const c = await machine.project("c", runs(1));
    const folder = await c.once();
    const refused = await machine.run(a.root, "watch", ".touba", c.root, "--once");
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(`--state-dir ${folder}`) });
  });

  test("status finds its project from a subfolder, and outside any takes the only state or names them all", async () => {
    const { machine, a, b } = await twoProjects();
    const [outside, below] = [join(machine.root, "outside"), join(b.root, "src", "deep")];
    for (const folder of [outside, below]) mkdirSync(folder, { recursive: true });
    const pathsIn = async (cwd) => JSON.parse((await machine.run(cwd, "status", "--json")).stdout).paths;
    await a.once();
    expect(await pathsIn(outside)).toEqual([join(a.root, ".touba")]);
    const folder = await b.once();
    expect(await pathsIn(below)).toEqual([join(b.root, ".touba")]);
    const { code, stderr } = await machine.run(outside, "status");
    expect(code).toBe(2);
    for (const each of [machine.home, folder]) expect(stderr).toContain(`--state-dir ${each} `);
  });

  test("status --wait fails where nothing watches the project, or its journal", async () => {
    const { machine, a, b } = await twoProjects();
    writeFileSync(join(a.root, "run.json"), textOf(runs(1)[0]));
    await logged(a.start(["run.json", "--listen", "off"]), "started");
    const waitIn = ({ root }) => machine.run(root, "status", "--wait");
    expect(await waitIn(a)).toMatchObject({ code: 1, stderr: expect.stringContaining(`and not ${a.journal}`) });
    expect(await waitIn(b)).toMatchObject({ code: 1, stderr: expect.stringContaining("nothing has watched") });
  });

  test("a damaged default state is reported, and not passed over for a new one that would send all again", async () => {
    const { machine, a } = await twoProjects();
    mkdirSync(machine.home, { recursive: true });
    writeFileSync(join(machine.home, "state.sqlite"), "x".repeat(1000));
    expect(await a.start([".touba", "--once"]).exited).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is damaged"),
    });
    expect(a.backend.spans).toEqual([]);
  });
});

test("the advice on a nearly full journal is the command that Touba takes for it", async () => {
  const { machine, b } = await twoProjects();
  const advice = async () => (await b.start([".touba", "--once", "--journal-limit", "1KiB"]).exited).stderr;
  const [, store] = /touba trace archive --store (.+) --destination NEW.sqlite --apply/.exec(await advice())!;
  expect(JSON.parse(`"${store}"`)).toBe(`'${machine.root}/b'\\''s/.touba/traces.sqlite'`);
  writeFileSync(join(b.root, ".touba", "server-state.lock"), "");
  expect(await advice()).toContain("touba serve --archive-state --apply");
});
