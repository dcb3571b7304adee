import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { convert, folderWith, lineOf } from "../support/conversions.js";
import { execute, generateRuns, PRIVATE, strategy, tool } from "../support/standin/index.js";

const explain = (...args: string[]) => runCli(["convert", ...args, "--dry-run", "--explain"]);

test("it lists exactly the keys that a conversion writes, and nothing private", async () => {
  const folder = folderWith({ "runs.jsonl": [...generateRuns(3, 30)].map(lineOf).join("") });
  const [{ stdout }, written] = await Promise.all([explain(folder), convert([folder])]);
  const listed = [...stdout.matchAll(/^ {2}(?:resource|span|event|link) +([^\s(]+)/gm)].map(([, key]) => key);
  expect(new Set(listed)).toEqual(new Set([...written.stdout.matchAll(/"key":"(.*?)"/g)].map(([, key]) => key)));
  expect(stdout).toMatch(/^ {2}span +gen_ai.tool.name +\d+ {2}\w+, \w+, \w+$/m);
  expect(stdout).not.toContain(PRIVATE);
});

test("each withheld field of the input stands under its reason", async () => {
  const [segment] = execute(strategy("Main", tool("Pay"), { do: "approve" }));
  const { payload } = segment.events.find(({ kind }) => kind === "human_approval_decided");
  Object.assign(payload, { [PRIVATE]: 1, request_id: "awa@example.org" });
  const folder = folderWith({ "run.json": lineOf(segment) });
  const { stdout } = await explain(folder);
  const reasonOf = (field) => stdout.split("\n\n").find((part) => part.split("\n").includes(`  ${field}`));
  expect(reasonOf("human_approval_decided.signer_ref")).toContain("Class text");
  expect(reasonOf("human_approval_decided.*")).toContain("do not list");
  expect(reasonOf("touba.payload.request_id")).toContain("guard");
  expect(reasonOf("tool_binding_authorized.tool_ref")).toContain("Class omit");
  expect(reasonOf("tool_binding_authorized.handler_kind")).toContain("At this level");
  expect(stdout).not.toMatch(new RegExp(`${PRIVATE}|awa@|user_interaction|webcodex`));
  expect((await explain(folder, "--level", "full")).stdout).not.toContain("At this level");
});

test("it is refused without --dry-run", async () => {
  expect(await runCli(["convert", "fixtures/ticket.trace.json", "--explain"])).toMatchObject({ code: 2, stdout: "" });
});
