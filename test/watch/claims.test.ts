import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { Machine } from "../support/machine.js";
import { generateRuns } from "../support/standin/index.js";
import { assertWellFormed } from "../support/trees.js";
import { expectRuns, logged, runs, spanCount } from "./rig.js";

test("daemons that start together get a folder and a console each", async () => {
  const machine = new Machine();
  const projects = await Promise.all(["a", "b", "c"].map((name) => machine.project(name, runs(2))));
  await Promise.all(projects.map(({ start }) => logged(start([".touba"]), "started")));
  const urls = new Set();
  for (const { root, backend, segments } of projects) {
    const { code, stdout } = await machine.run(root, "status", "--wait", "--json");
    const { url, console_url: link } = JSON.parse(stdout);
    expect([code, (await fetch(link)).status]).toEqual([0, 200]);
    expectRuns(backend.spans, segments);
    urls.add(url);
  }
  expect(urls.size).toBe(3);
});

test("a project keeps its folder while it is left out, and when it is moved", async () => {
  const machine = new Machine();
  const [a, b] = [await machine.project("a", runs(2)), await machine.project("b", runs(2))];
  await a.once([".touba", b.root]);
  await a.once();
  expect(await b.once()).toBe(machine.home);
  const moved = join(machine.root, "moved");
  renameSync(b.root, moved);
  expect(await b.once([".touba"], moved)).toBe(machine.home);
  expect(b.backend.spans).toEqual([]);
  expect(await (await machine.project("b", runs(1))).once()).not.toBe(machine.home);
});

test("a start that fails because the folder is in use claims nothing", async () => {
  const machine = new Machine();
  const [a, b] = [await machine.project("a", runs(1)), await machine.project("b", runs(1))];
  await logged(a.start(), "started");
  expect((await a.start([".touba", b.root, "--once"]).exited).code).toBe(2);
  expect(await b.once()).not.toBe(machine.home);
});

// 0.1.0 made the fixture. In /projects/a it delivered the runs of seed 1, and queued those of seed 2 in an outage, with
// the first half of a run of seed 4. The outage went on while it queued the runs of seed 3 in /projects/b.
test.each(["a", "b"])("of a folder that 0.1.0 shared, each project gets what it is owed, %s first", async (first) => {
  const of = (seed, count = 3) => [...generateRuns(seed, count, { failures: false, pauses: false })];
  const machine = new Machine();
  // An archive has taken the first of a's queued runs since.
  const a = await machine.project("a", [...of(1), ...of(2).slice(1), ...of(4, 1)]);
  const b = await machine.project("b", of(3));
  const path = join(machine.home, "state.sqlite");
  mkdirSync(machine.home, { recursive: true });
  writeFileSync(path, gunzipSync(readFileSync(new URL("shared-state.sqlite.gz", import.meta.url))));
  const db = new Database(path);
  const sql = "UPDATE meta SET key = replace(key, '/projects', @root), value = replace(value, '/projects', @root)";
  db.prepare(sql).run({ root: machine.root });
  db.close();
  const before = readFileSync(path);

  for (const project of first === "a" ? [a, b, a] : [b, a, b]) await project.once();
  // The queued spans are as 0.1.0 made them, so only their number in each run is compared.
  for (const [{ backend }, owed] of [
    [a, [...of(2), ...of(4, 1)]],
    [b, of(3)],
  ]) {
    assertWellFormed(backend.spans);
    const runIds = owed.flatMap((run) => Array(spanCount([run])).fill(run.header.run.run_id));
    expect(backend.spans.map(({ attributes }) => attributes["touba.run.id"]).toSorted()).toEqual(runIds.toSorted());
  }
  expect(readFileSync(path).equals(before)).toBe(true);
  for (const { root } of [a, b]) {
    const { destinations } = JSON.parse((await machine.run(root, "status", "--json")).stdout);
    expect(destinations).toMatchObject([{ queued_spans: 0 }]);
  }
});
