import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, startCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { asReply, response, step } from "../support/pilotage.js";
import { spansFromJsonLines } from "../support/spans.js";
import { assertWellFormed, notation, treesOf } from "../support/trees.js";

const line = `${JSON.stringify(asReply(response([step("open", { calls: "valve.north" })])))}\n`;
const idsOf = (spans) => spans.map(({ traceId, spanId }) => traceId + spanId).toSorted();

test("the sample converts", async () => {
  const { code, stdout } = await runCli(["convert", "--strict", "fixtures/pilotage"]);
  expect(code).toBe(0);
  const trees = treesOf(spansFromJsonLines(stdout)).map((tree) => notation(tree));
  expect(trees.toSorted().join("\n").split("\n")).toEqual([
    "invoke_workflow !catalog_drift",
    "invoke_workflow !partial",
    "  execute_tool meter.flow",
    "  branch dry",
    "  loop beds",
    "    execute_tool valve.north",
    "    execute_tool valve.north !error",
  ]);
});

test("a bad line is refused, and the others are read", async () => {
  const file = join(tempFolder(), "replies.jsonl");
  writeFileSync(file, line + line.replaceAll('"level":"full"', '"level":"none"') + line);
  const { code, stdout } = await runCli(["validate", "--json", file]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    runs: 2,
    refusals: [{ code: "PilotageResponseInvalid", run_id: "run_0001" }],
  });
});

test("watch sends each line of a growing file once, with the ids that convert gives", async () => {
  const [folder, state, receiver] = [tempFolder(), tempFolder(), await startReceiver()];
  const file = join(folder, "replies.jsonl");
  const args = ["watch", folder, "--endpoint", receiver.url, "--state-dir", state, "--listen", "off"];
  writeFileSync(file, line);
  const daemon = startCli(args);
  await until(() => receiver.spans.length === 2);
  appendFileSync(file, line + line.slice(0, 99));
  await until(() => receiver.spans.length === 4);
  await daemon.stop();
  appendFileSync(file, line.slice(99));
  expect((await runCli([...args, "--once"])).code).toBe(0);
  assertWellFormed(receiver.spans);
  expect(receiver.spans).toHaveLength(6);
  expect(idsOf(receiver.spans)).toEqual(idsOf(spansFromJsonLines((await runCli(["convert", file])).stdout)));
});
