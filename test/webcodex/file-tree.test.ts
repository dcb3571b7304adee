import { appendFileSync, mkdirSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { inputTree } from "../../src/formats/discovery.js";
import { PollSchedule } from "../../src/sources/poll-schedule.js";
import { tempFolder, until } from "../support/cli.js";
import { RequestLog } from "../support/webcodex.js";

const addTrace = (root, id) => new RequestLog(id).parsed().write(root);

function follow(root, roots = [root]) {
  const tree = inputTree(roots);
  const changes = (everything = false) =>
    [...tree.poll(everything)].map((change) => `${change.kind} ${relative(root, change.file?.path ?? change.path)}`);
  const poll = (everything = false) => changes(everything).filter((change) => !change.startsWith("folder"));
  return { tree, changes, poll };
}

test("a trace folder is followed as its one file, and takes no watch", () => {
  const root = tempFolder();
  const file = addTrace(root, "a");
  const { changes, poll } = follow(root);
  expect(changes()).toEqual(["folder ", "file a/events.jsonl"]);
  expect(poll()).toEqual([]);
  appendFileSync(file, "\n");
  expect(poll()).toEqual(["file a/events.jsonl"]);
  rmSync(file);
  expect(poll()).toEqual(["gone a/events.jsonl"]);
  addTrace(root, "a");
  expect(poll()).toEqual(["file a/events.jsonl"]);
  rmSync(join(root, "a"), { recursive: true });
  expect(poll()).toContain("gone a/events.jsonl");
});

test("a trace folder that is met before its files is followed too", () => {
  const root = tempFolder();
  mkdirSync(join(root, "a"));
  const { poll } = follow(root);
  expect(poll()).toEqual([]);
  mkdirSync(join(root, "a/payloads"));
  writeFileSync(join(root, "a/payloads/p.json.zst"), "x");
  expect(poll()).toEqual([]);
  addTrace(root, "a");
  expect(poll().filter((change) => change.startsWith("file"))).toEqual(["file a/events.jsonl"]);
});

test("in a large root, new folders, late events and evictions are all found", async () => {
  const root = tempFolder();
  const files = Array.from({ length: 1100 }, (_, index) => addTrace(root, `t${index}`));
  for (const file of files) utimesSync(file, 1e9, 1e9);
  const { tree, poll } = follow(root);
  expect(poll()).toHaveLength(1100);

  appendFileSync(files[900], "\n");
  tree.touch(files[900]);
  tree.touch(files[901], true);
  expect(poll().toSorted()).toEqual(["file t900/events.jsonl", "file t901/events.jsonl"]);

  addTrace(root, "told");
  for (const name of ["told", "never made"]) tree.touch(join(root, name));
  expect(poll()).toEqual(["file told/events.jsonl"]);

  addTrace(root, "new");
  appendFileSync(files[700], "\n");
  rmSync(join(root, "t800"), { recursive: true });
  const seen = [];
  await until(() => seen.push(...poll()) >= 3);
  expect(seen.toSorted()).toEqual(["file new/events.jsonl", "file t700/events.jsonl", "gone t800/events.jsonl"]);

  appendFileSync(files[5], "\n");
  addTrace(root, "newer");
  expect(poll(true)).toEqual(["file t5/events.jsonl", "file newer/events.jsonl"]);
});

test("what a poll did not get to is reported by the next", () => {
  const root = tempFolder();
  for (const name of ["1.json", "2.json", "10.json"]) writeFileSync(join(root, name), "{}");
  const { tree, poll } = follow(root);
  for (const change of tree.poll(false)) if (change.kind === "file") break;
  expect(poll().toSorted()).toEqual(["file 1.json", "file 10.json", "file 2.json"]);
});

test("a circle of links, a link to nowhere and a root inside a root give each file once", () => {
  const root = tempFolder();
  mkdirSync(join(root, "in"));
  writeFileSync(join(root, "in/a.json"), "{}");
  symlinkSync(root, join(root, "in/back"));
  const file = addTrace(root, "t");
  rmSync(file);
  symlinkSync(join(root, "nowhere"), file);
  const { poll } = follow(root, [root, join(root, "in/a.json")]);
  expect([...poll(true), ...poll(), ...poll(true)]).toEqual(["file in/a.json"]);
});

test("a poll's share is bounded, and holds what changed last", () => {
  const schedule = new PollSchedule();
  for (let item = 0; item < 100_000; item++) schedule.add(item, 0);
  schedule.changed(7);
  const due = schedule.due();
  expect(due.length).toBeLessThanOrEqual(1300);
  expect(due).toContain(7);
  expect(schedule.due().length).toBeLessThan(due.length);
});
