import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Glob } from "../../src/sources/glob.js";
import { runCli, startCli, tempFolder, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { order, Rig, textOf } from "./rig.js";

test.each([
  ["/x/*/.touba", "/x/.a/.touba/traces.sqlite", "within"],
  ["/x/*/.touba", "/x/a", "above"],
  ["/x/*/.touba", "/x/a/b/.touba", undefined],
  ["/x/*/.touba", "/x/a/_touba", undefined],
  ["/x/**/.touba", "/x/.touba", "within"],
  ["/x/**/.touba", "/x/a/b/.touba/t", "within"],
  ["/x/{eu,us-*}/run-?.json", "/x/us-1/run-é.json", "within"],
  ["/x/{eu,us}", "/x/eus", undefined],
  ["/x/[a-c][!0-9]", "/x/bz", "within"],
  ["/x/[a-c][!0-9]", "/x/b1", undefined],
  ["/x/[id]/(a)", "/x/[id]/(a)", "within"],
  ["/x/[z-a]", "/x/[z-a]", "within"],
])("to %s, %s is %s", (pattern, path, relation) => {
  expect(new Glob(pattern).relation(path)).toBe(relation);
});

test("a path that exists is no glob", () => {
  const folder = join(tempFolder(), "[ab]");
  mkdirSync(folder);
  expect(new Glob(join(folder, "*"))).toMatchObject({ base: folder, isPlain: false });
  expect(new Glob(folder).isPlain).toBe(true);
});

test("a glob takes what matches, also later, and nothing on the way there", async () => {
  const rig = await Rig.create();
  const at = (path) => join(rig.root, "teams", path);
  const segments = [order(), order(), order()];
  writeJournal(at("a/.touba/traces.sqlite"), [segments[0]]);
  writeJournal(at("a/old/traces.sqlite"), [order()]);
  writeFileSync(at("run.json"), textOf(order()));
  writeJournal(at("plain/b/other/traces.sqlite"), [segments[1]]);
  rig.paths = [at("*/.touba"), at("plain"), at("plain/b/*/none")];
  const daemon = await rig.watch();
  await rig.receives(segments.slice(0, 2));
  writeJournal(at("later/.touba/traces.sqlite"), [segments[2]]);
  await rig.receives(segments);
  expect((await rig.settled()).problems).toEqual([]);
  await rig.finish(daemon, segments);
});

test("status finds a glob's daemon from a project that appeared later", async () => {
  const { root, backend } = await Rig.create();
  const env = { XDG_STATE_HOME: join(root, "home") };
  writeJournal(join(root, "teams/a/.touba/traces.sqlite"), [order()]);
  const args = ["watch", join(root, "teams/*/.touba/traces.sqlite"), "--listen", "off", "--endpoint", backend.url];
  startCli(args, { env });
  await until(() => backend.spans.length === 5);
  writeJournal(join(root, "teams/b/.touba/traces.sqlite"), [order()]);
  const { code, stderr } = await runCli(["status", "--wait"], { env, cwd: join(root, "teams/b") });
  expect([code, backend.spans.length], stderr).toEqual([0, 10]);
});

test("to a conversion, a glob that matches nothing is a missing file", async () => {
  const { code, stderr } = await runCli(["convert", "fixtures/t*.json", "fixtures/no*.json", "--dry-run"]);
  expect([code, stderr.match(/\S+ InputUnreadable/g)]).toEqual([1, ["fixtures/no*.json: InputUnreadable"]]);
});
