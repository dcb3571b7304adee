import { appendFileSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startDaemon } from "../api/daemon.js";
import { runCli, tempFolder, until } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { outcome, response, step } from "../support/pilotage.js";
import { put, referenceOf } from "../support/shapes.js";
import { documentOf, execute, strategy, tool } from "../support/standin/index.js";
import { RequestLog } from "../support/webcodex.js";
import { order, tamper, textOf } from "./rig.js";

const EDITS = {
  header: (document) => (document.trace_protocol_version = 7),
  "first event": (document) => document.events.shift(),
  "middle event": (document) => document.events.splice(3, 1),
  "last event": (document) => document.events.pop(),
};

function broken(run, edit = EDITS["middle event"]) {
  const document = structuredClone(documentOf(run));
  edit(document);
  return document;
}

const requestLog = (nth = 0) => new RequestLog(`1b6f3a52-8c0d-4e79-a1f4-92d5c7e03b6${nth}`).dispatched().returned();
const laidOut = ({ lines }) => lines.map((line) => JSON.stringify(JSON.parse(line), null, 2)).join("\n");

async function watch(flags = [], folder = tempFolder()) {
  mkdirSync(join(folder, "sources"), { recursive: true });
  const daemon = await startDaemon(["--flush-interval", "0s", ...flags], { folder });
  return {
    ...daemon,
    write: (name, text) => writeFileSync(join(daemon.sources, name), text),
    run: (...args) => runCli([...args, "--state-dir", daemon.stateDir]),
    async held() {
      await daemon.settled();
      return (await daemon.ask("quarantine")).body.entries;
    },
    /** The next daemon finds that every file has been touched. */
    async restart(...names) {
      await daemon.cli.stop();
      for (const name of names) utimesSync(join(daemon.sources, name), 1e9, 1e9);
      return watch(flags, folder);
    },
  };
}

describe("a quarantined run that comes in whole", () => {
  test("leaves the quarantine, by any door and whatever its fault, and its broken copy stays out", async () => {
    const daemon = await watch();
    const cases = ["file", "post", "journal"].flatMap((door) =>
      Object.entries(EDITS).map(([fault, edit]) => ({ name: `${door} ${fault}.json`, door, edit, run: order() })),
    );
    for (const { name, run, edit } of cases) put(daemon.sources, name, broken(run, edit));
    expect(await daemon.held()).toHaveLength(cases.length);
    const by = (chosen) => cases.filter(({ door }) => door === chosen).map(({ run }) => run);
    put(daemon.sources, "whole.jsonl", ...by("file").map((run) => documentOf(run)));
    for (const run of by("post")) await daemon.post(documentOf(run));
    writeJournal(daemon.journal, by("journal"));
    expect(await daemon.held()).toEqual([]);
    expect((await daemon.run("status", "--wait")).code).toBe(0);
    expect(await (await daemon.restart(...cases.map(({ name }) => name))).held()).toEqual([]);
  });

  test("leaves it too when it was refused in a journal, in a POST or as a reference", async () => {
    const daemon = await watch();
    const [first, later, counted, posted, referenced] = [order(), order(), order({ runId: "run-1" }), order(), order()];
    const journal = new Journal(daemon.journal);
    journal.write([first, later, counted]);
    tamper(journal, first, 0);
    for (const run of [later, counted]) tamper(journal, run);
    journal.close();
    await daemon.post(broken(posted));
    put(daemon.sources, "reference.json", referenceOf(referenced));
    expect(await daemon.held()).toHaveLength(5);
    for (const run of [first, later, counted, posted, referenced]) await daemon.post(documentOf(run));
    expect(await daemon.held()).toEqual([]);
    expect(await (await daemon.restart()).held()).toEqual([]);
  });

  test("leaves it when it was cut short or no JSON, unless another trace is lost in that text", async () => {
    const daemon = await watch(["--abandon-after", "100ms"]);
    const runs = [order(), order(), order(), order(), order()];
    const [cut, pretty, last, garbled, glued] = runs.map(textOf);
    daemon.write("cut.json", cut.slice(0, -200));
    daemon.write("pretty.json", JSON.stringify(JSON.parse(pretty), null, 2).slice(0, -200));
    daemon.write("last.jsonl", `${textOf(order())}\n${last.slice(0, -200)}`);
    daemon.write("garbled.json", `${garbled.slice(0, -2)},,]}`);
    daemon.write("glued.json", `${glued.slice(0, -2)},${textOf(order())}`);
    await until(async () => (await daemon.held()).length === 5);
    for (const run of runs) await daemon.post(documentOf(run));
    expect(await daemon.held()).toMatchObject([{ source: join(daemon.sources, "glued.json") }]);
  });

  test("leaves it in the other formats, where its id is its own", async () => {
    const daemon = await watch(["--strict"]);
    const reply = (runId, isWhole) => response([step("a", { outcome: isWhole ? outcome() : 7 })], { runId });
    const ids = ["94e07d2c-5a13-4f68-b7c9-3e1a0f6d8b25", "run_0001"];
    put(daemon.sources, "replies.jsonl", ...ids.map((id) => reply(id, false)));
    daemon.write("laid-out.json", laidOut(requestLog(0)));
    daemon.write("torn.jsonl", `${requestLog(1).text}{"torn\n`);
    expect(await daemon.held()).toHaveLength(4);
    put(daemon.sources, "whole.jsonl", ...ids.map((id) => reply(id, true)));
    daemon.write("events.jsonl", requestLog(0).text + requestLog(1).text);
    expect(await daemon.held()).toMatchObject([{ run_id: "run_0001" }]);
  });

  test("is not mistaken for another segment of its run, or another run with its id", async () => {
    const daemon = await watch();
    const pausing = strategy("Main", tool("Before"), { do: "approve", pauseMs: 5000 }, tool("After"));
    const startMs = Date.now() - 60_000;
    const pairs = Object.values(EDITS).flatMap((edit, nth) => {
      const alike = (runId, options) =>
        [0, 1].map((late) => order({ runId, startMs: startMs + 5000 * late, ...options }));
      return [
        execute(pausing, { seed: 900 + nth, startMs }),
        alike(`nightly-${nth}`),
        alike(`run-${nth}`),
        alike(`run-1${nth}`, { generation: "A" }),
      ].map(([refused, other]) => [broken(refused, edit), documentOf(other)]);
    });
    put(daemon.sources, "broken.jsonl", ...pairs.map(([refused]) => refused));
    expect(await daemon.held()).toHaveLength(pairs.length);
    put(daemon.sources, "others.jsonl", ...pairs.map(([, other]) => other));
    expect(await daemon.held()).toHaveLength(pairs.length);
  });
});

describe("a discard", () => {
  test("holds for the same bytes, and hides no later refusal", async () => {
    let daemon = await watch();
    const [run, posted, replaced, replacing] = [order(), order(), order(), order()];
    const notJson = (text) => `{"trace_protocol_version": ${text}}`;
    put(daemon.sources, "run.json", broken(run));
    put(daemon.sources, "latest.json", broken(replaced, EDITS.header));
    put(daemon.sources, "log.jsonl", broken(order()));
    daemon.write("text.json", notJson("one"));
    await daemon.post(broken(posted));
    expect(await daemon.held()).toHaveLength(5);
    await daemon.run("replay", "--discard");
    appendFileSync(join(daemon.sources, "log.jsonl"), `\n${JSON.stringify(documentOf(order()))}\n`);
    daemon = await daemon.restart("run.json", "latest.json", "text.json");
    expect(await daemon.held()).toEqual([]);

    put(daemon.sources, "run.json", broken(run, EDITS["last event"]));
    put(daemon.sources, "latest.json", broken(replacing, EDITS.header));
    daemon.write("text.json", notJson("other"));
    await daemon.post(broken(posted));
    const runIds = (await daemon.held()).map(({ run_id: id }) => id);
    expect(runIds.toSorted()).toEqual(
      [null, ...[run, posted, replacing].map(({ header }) => header.run.run_id)].toSorted(),
    );
  });

  test("of a journal's row holds in a copy of that row, and hides no other fault and no whole copy", async () => {
    const daemon = await watch();
    const runs = [order(), order(), order()];
    const write = (name, faults) => {
      const path = join(tempFolder(), name);
      const journal = new Journal(path);
      journal.write(runs);
      faults.forEach((index, nth) => tamper(journal, runs[nth], index));
      journal.close();
      daemon.write(name, readFileSync(path));
    };
    write("traces.sqlite", [2, 2, 2]);
    expect(await daemon.held()).toHaveLength(3);
    await daemon.run("replay", "--discard");
    write("archive.sqlite", [2, 4]);
    expect(await daemon.held()).toMatchObject([{ run_id: runs[1].header.run.run_id, path: "$.events[4]" }]);
    expect((await daemon.ask("runs")).body.runs).toMatchObject([{ run_id: runs[2].header.run.run_id }]);
  });
});

test("a WebCodex log that was laid out anew counts once for each of its requests", async () => {
  const daemon = await watch();
  const log = requestLog();
  daemon.write("jq.json", laidOut(log));
  daemon.write("array.json", `[${log.lines.join(",")}]`);
  daemon.write("two.json", laidOut(requestLog(1)) + laidOut(requestLog(2)));
  expect((await daemon.held()).map(({ code }) => code)).toEqual(Array(4).fill("EventLogInvalid"));
  expect(daemon.receiver.spans.map(({ name }) => name)).toEqual(Array(4).fill("quarantined run"));
  const { stdout, stderr } = await runCli(["validate", daemon.sources]);
  expect(stdout + stderr).toContain("4 refused");
});
