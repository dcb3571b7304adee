import * as fs from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { canonicalDigest } from "../../src/canonical-json.js";
import { convert } from "../support/conversions.js";
import { asReply, response, step } from "../support/pilotage.js";
import { readOnce } from "../support/read-text.js";
import { Rig } from "../watch/rig.js";

const bodyOf = (name: string) => response([step("open", { calls: "valve.north" })], { runId: `run_${name}` });
/** A line for each letter. `!` is a broken one. */
const lines = (names: string) =>
  [...names]
    .map((name) => `${JSON.stringify(asReply(bodyOf(name))).slice(0, name === "!" ? 150 : undefined)}\n`)
    .join("");
const rootsOf = (spans) => spans.filter(({ name }) => name === "invoke_workflow");

async function watched(first: string, { isNamed = false, prepare = undefined } = {}) {
  const rig = await Rig.create();
  const at = (name: string) => join(rig.folder, name);
  const log = at("replies.jsonl");
  if (isNamed) rig.paths = [log];
  if (prepare) prepare(rig.folder, lines(first));
  else fs.writeFileSync(log, lines(first));
  await rig.watch();
  const sent = async () => {
    await rig.settled();
    const roots = rootsOf(rig.backend.spans);
    expect(new Set(roots.map(({ traceId }) => traceId)).size).toBe(roots.length);
    return roots
      .map(({ attributes }) => attributes["touba.run.id"].slice(4))
      .sort()
      .join("");
  };
  expect(await sent()).toBe([...first.replace("!", "")].sort().join(""));
  return { rig, at, log, sent };
}

describe.each(["a", "aab"])("a log of %s", (first) => {
  const all = (...more: string[]) => [...first, ...more.join("")].sort().join("");

  test("that is rotated by renaming and gzip sends nothing again, and equal runs in the next log are new", async () => {
    const { at, log, sent } = await watched(first);
    fs.appendFileSync(log, lines("c"));
    fs.renameSync(log, at("replies.jsonl.1"));
    fs.writeFileSync(log, lines(first));
    expect(await sent()).toBe(all("c", first));
    fs.writeFileSync(at("replies.jsonl.2.gz"), gzipSync(fs.readFileSync(at("replies.jsonl.1"))));
    fs.renameSync(log, at("replies.jsonl.1"));
    fs.writeFileSync(log, lines("a"));
    expect(await sent()).toBe(all("c", first, "a"));
  });

  test("that is given any other name goes on there", async () => {
    const { at, log, sent } = await watched(first);
    fs.renameSync(log, at("kept"));
    expect(await sent()).toBe(all());
    fs.appendFileSync(at("kept"), lines("a"));
    expect(await sent()).toBe(all("a"));
  });

  test.each([true, false])("that is copied and truncated sends nothing again (seen between: %s)", async (isSeen) => {
    const { at, log, sent } = await watched(first);
    fs.copyFileSync(log, at("replies.jsonl.1"));
    if (isSeen) expect(await sent()).toBe(all());
    fs.writeFileSync(log, lines("a"));
    expect(await sent()).toBe(all("a"));
    fs.appendFileSync(log, lines("ab"));
    expect(await sent()).toBe(all("aab"));
  });

  test.each([true, false])("in a ConfigMap sends only what a refresh adds (named: %s)", async (isNamed) => {
    let version = 0;
    const refresh = (folder: string, text: string) => {
      const name = `..2027_01_02.${++version}`;
      fs.mkdirSync(join(folder, name));
      fs.writeFileSync(join(folder, name, "replies.jsonl"), text);
      fs.symlinkSync(name, join(folder, "..data_tmp"));
      fs.renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
      if (version === 1) fs.symlinkSync("..data/replies.jsonl", join(folder, "replies.jsonl"));
      else fs.rmSync(join(folder, `..2027_01_02.${version - 1}`), { recursive: true });
    };
    const { rig, sent } = await watched(first, { isNamed, prepare: refresh });
    refresh(rig.folder, lines(first));
    expect(await sent()).toBe(all());
    refresh(rig.folder, lines(`${first}a`));
    expect(await sent()).toBe(all("a"));
  });

  test("and an equal one under another name are two, with the ids that convert gives", async () => {
    const { rig, at, sent } = await watched(first);
    fs.writeFileSync(at("replies-2.jsonl"), lines(first));
    expect(await sent()).toBe(all(first));
    const idsOf = (spans) => spans.map(({ traceId, spanId }) => traceId + spanId).sort();
    expect(idsOf(rig.backend.spans)).toEqual(idsOf((await convert([rig.folder])).spans));
  });
});

test.each(["!aab", "a!ab"])("a log of %s that is mended sends only that line", async (first) => {
  const { at, log, sent } = await watched(first);
  fs.renameSync(log, at("replies.jsonl~"));
  fs.writeFileSync(log, lines(first.replace("!", "c")));
  expect(await sent()).toBe("aabc");
  // With a line gone, the next run stands where an equal one stood.
  fs.writeFileSync(log, lines("aab"));
  expect(await sent()).toBe("aabc");
  fs.appendFileSync(log, lines("b"));
  expect(await sent()).toBe("aabbc");
});

test("a log that is emptied, or whose rotated part is out of sight, begins anew", async () => {
  const { log, sent } = await watched("abc", { isNamed: true });
  fs.writeFileSync(log, lines("a"));
  expect(await sent()).toBe("aabc");
  fs.writeFileSync(log, '{"jsonrpc":"2.0","id":0,"method":"initialize"}\n');
  await sent();
  fs.appendFileSync(log, lines("a"));
  expect(await sent()).toBe("aaabc");
  fs.truncateSync(log);
  await sent();
  fs.appendFileSync(log, lines("a"));
  expect(await sent()).toBe("aaaabc");
});

test("a response has the id that 0.1.0 gave it, so that an upgrade sends nothing again", () => {
  const expected = canonicalDigest(["pilotage", 'a "é"', lines("a").length, bodyOf("b")]).slice(0, 32);
  expect(readOnce(lines("ab"), { source: 'a "é"' }).runs[1].traceId).toBe(expected);
});
