import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { watch } from "../../src/index.js";
import { runCli, tempFolder, until } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { pagesOf, put, referenceOf } from "../support/shapes.js";
import { spansFromJsonLines } from "../support/spans.js";
import { documentOf, PRIVATE } from "../support/standin/index.js";
import { stateText } from "../support/state-text.js";
import { idsOf, long, plain } from "./runs.js";

function project() {
  const root = tempFolder();
  const [inbox, stateDir, out] = ["inbox", "state", "spans.jsonl"].map((name) => join(root, name));
  const spans = () => {
    const text = existsSync(out) ? readFileSync(out, "utf8") : "";
    return spansFromJsonLines(text.slice(0, text.lastIndexOf("\n") + 1));
  };
  return {
    root,
    inbox,
    spans,
    ofRuns: () => spans().filter(({ name }) => /^(invoke|execute)_/.test(name)),
    stateText: () => stateText(stateDir),
    once: () => runCli(["watch", inbox, "--once", "--state-dir", stateDir, "--out", out]),
    async start(options = {}) {
      const watcher = await watch(inbox, { stateDir, out, onLog: () => {}, ...options });
      onTestFinished(async () => void (await watcher.stop()));
      return watcher;
    },
  };
}

test("watch reads a reference from the project's journal, once", async () => {
  const { root, inbox, once, spans } = project();
  writeJournal(join(root, ".touba/traces.sqlite"), [plain, long]);
  put(inbox, "a.json", referenceOf(plain));
  expect((await once()).code).toBe(0);
  put(inbox, "b.json", referenceOf(plain));
  expect((await once()).code).toBe(0);
  expect(spans()).toHaveLength(3);
});

test("watch waits out a locked journal, and quarantines a reference without one", async () => {
  const { root, inbox, start, ofRuns } = project();
  put(inbox, "a.json", referenceOf(long));
  const watcher = await start();
  await until(() => watcher.status().quarantined_runs === 1);
  const journal = new Journal(writeJournal(join(root, ".touba/traces.sqlite"), [plain]));
  journal.db.exec("BEGIN EXCLUSIVE");
  put(inbox, "b.json", referenceOf(plain));
  await until(() => watcher.status().problems.some(({ message }) => message.includes("is locked")));
  journal.close();
  await until(() => ofRuns().length === 3);
  expect(watcher.status().quarantined_runs).toBe(1);
});

test("pages survive a restart without reaching the state, and their gap is quarantined until it closes", async () => {
  const { inbox, once, ofRuns, stateText } = project();
  const pages = pagesOf(long, 1000);
  expect(JSON.stringify(pages)).toContain(PRIVATE);
  for (const [index, page] of pages.entries()) if (index !== 1) put(inbox, `${index}.json`, page);
  expect(await once()).toMatchObject({ code: 1, stderr: expect.stringContaining("sequence index 1000 to 1999") });
  expect([ofRuns(), stateText().includes(PRIVATE)]).toEqual([[], false]);
  put(inbox, "1.json", pages[1]);
  for (const _ of ["completes", "repeats nothing"]) {
    expect(await once()).toMatchObject({ code: 0, stderr: expect.not.stringContaining("quarantine") });
    expect([ofRuns().length, new Set(idsOf(ofRuns())).size]).toEqual([601, 601]);
  }
});

test("a page that comes late, or is mended, completes its set in a running watcher", async () => {
  const { inbox, start, ofRuns } = project();
  const [first, ...rest] = pagesOf(plain, 4);
  put(inbox, "rest.jsonl", ...rest);
  const log = [];
  const watcher = await start({ abandonAfter: "10ms", onLog: ({ code }) => log.push(code) });
  await until(() => log.includes("TracePagesIncomplete"));
  put(inbox, "first.json", { ...first, events: first.events.map((event) => ({ ...event, message: "changed" })) });
  await until(() => log.includes("TraceReferenceMismatch"));
  put(inbox, "first.json", first);
  await until(() => ofRuns().length === 3 && watcher.status().quarantined_runs === 0);
  await watcher.stop();
  expect(ofRuns()).toHaveLength(3);
});

test("a file that was cut short leaves quarantine once it is whole", async () => {
  const { inbox, start, ofRuns } = project();
  put(inbox, "a.json", JSON.stringify(documentOf(plain)).slice(0, -9));
  const watcher = await start({ abandonAfter: "10ms" });
  await until(() => watcher.status().quarantined_runs === 1);
  put(inbox, "a.json", documentOf(plain));
  await until(() => ofRuns().length === 3);
  expect((await watcher.stop()).quarantined_runs).toBe(0);
});

test("a request may hold a whole set of pages, and is told what else is missing", async () => {
  vi.stubEnv("TOUBA_OTEL_TOKEN", "token-of-this-test");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { start, ofRuns } = project();
  const watcher = await start({ listen: "127.0.0.1:0" });
  const post = async (value) => {
    const headers = { authorization: "Bearer token-of-this-test", "content-type": "application/json" };
    return (
      await fetch(`${watcher.status().url}/v1/runs`, { method: "POST", headers, body: JSON.stringify(value) })
    ).json();
  };
  expect((await post(referenceOf(plain))).error.message).toContain("send the trace itself");
  expect((await post(pagesOf(plain, 4).slice(1))).error.message).toContain("sequence index 0 to 3");
  expect((await post(pagesOf(plain, 4).reverse())).runs).toMatchObject([{ outcome: { ok: true } }]);
  await watcher.stop();
  expect(ofRuns()).toHaveLength(3);
});
