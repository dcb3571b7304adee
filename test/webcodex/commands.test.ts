import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { runCli, startCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { response } from "../support/pilotage.js";
import { spansFromJsonLines } from "../support/spans.js";
import { PRIVATE } from "../support/standin/index.js";
import { stateText } from "../support/state-text.js";
import { RequestLog, writeRoot } from "../support/webcodex.js";
import { outline } from "./outline.js";

const convert = async (...args) => spansFromJsonLines((await runCli(["convert", ...args])).stdout);
const byId = (spans) => spans.toSorted((a, b) => a.spanId.localeCompare(b.spanId));

test("the sample converts", async () => {
  expect(outline(await convert("--strict", "fixtures/webcodex"))).toEqual([
    "execute_tool run_script",
    "  runner start_job",
    "    job",
    "execute_tool run_shell !tool_error",
    "  runner shell",
  ]);
});

test("a root whose logs were gzipped gives the same spans", async () => {
  const root = tempFolder();
  writeRoot(root, 2, 5);
  const plain = await convert(root);
  for (const log of readdirSync(root).map((name) => join(root, name, "events.jsonl"))) {
    writeFileSync(`${log}.gz`, gzipSync(readFileSync(log)));
    rmSync(log);
  }
  expect(plain.length).toBeGreaterThan(0);
  expect(byId(await convert(root))).toEqual(byId(plain));
});

test("a root validates, and its payload folders are not entered", async () => {
  const root = tempFolder();
  const { traces, spans } = writeRoot(root, 1, 60);
  for (const [index, name] of readdirSync(root).entries()) {
    mkdirSync(join(root, name, "payloads"));
    writeFileSync(join(root, name, "payloads", "bait.json"), JSON.stringify(response([])));
    if (index % 2) rmSync(join(root, name, ".webcodex-tool-trace"));
  }
  const { code, stdout } = await runCli(["validate", "--strict", "--json", root]);
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ runs: traces, spans });
});

test("convert leaves a request that is still at work, and takes one whose Job is", async () => {
  const root = tempFolder();
  new RequestLog("a", { start: Date.now() }).dispatched().write(root);
  new RequestLog("b", { start: Date.now() }).dispatched().enqueued("r", "j").returned().write(root);
  const { code, stdout, stderr } = await runCli(["convert", root]);
  expect([code, outline(spansFromJsonLines(stdout))]).toEqual([0, ["execute_tool run_shell", "  runner start_job"]]);
  expect(stderr).toContain("still open");
});

test("watch follows a request through a half-written line, a restart and eviction", async () => {
  const [root, state, receiver] = [join(tempFolder(), "traces"), tempFolder(), await startReceiver()];
  const args = ["watch", root, "--endpoint", receiver.url, "--state-dir", state, "--listen", "off"];
  const log = new RequestLog("a", { start: Date.now() }).dispatched().enqueued("r1").runner("result_accepted", "r1");
  const half = log.enqueued("r2", "j").returned().text.length - 40;
  let daemon = startCli(args);
  const file = log.write(root, log.text.slice(0, half));
  await until(() => receiver.spans.length === 1);
  appendFileSync(file, log.text.slice(half));
  await until(() => receiver.spans.length === 2);
  await daemon.stop();

  daemon = startCli(args);
  appendFileSync(file, log.runner("job_terminal_accepted", "r2", { runner_job_id: "j" }).lines.at(-1));
  await until(() => receiver.spans.length === 4);
  expect(byId(receiver.spans)).toEqual(byId(await convert(root)));

  rmSync(join(root, "a"), { recursive: true });
  log.write(root, log.lines.at(-1));
  new RequestLog("b", { start: Date.now() }).dispatched().returned().write(root);
  await until(() => receiver.spans.length >= 5);
  const { code, stderr } = await daemon.stop();
  expect([code, outline(receiver.spans).length]).toEqual([0, 5]);
  expect(stateText(state)).toContain("gen_ai.operation.name");
  expect(stderr + stateText(state)).not.toContain(PRIVATE);
});
