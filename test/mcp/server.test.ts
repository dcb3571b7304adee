import { join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { brokenTrace, newTrace, recent, startDaemon } from "../api/daemon.js";
import { runCli, tempFolder } from "../support/cli.js";
import { Machine } from "../support/machine.js";
import { DEFAULT_START_MS, documentOf, loop, skill, strategy, tool } from "../support/standin/index.js";
import { order } from "../watch/rig.js";

async function connect(stateDir?: string, options = {}) {
  const client = new Client({ name: "test", version: "1" });
  const args = [resolve("dist/touba-otel.cjs"), "mcp", ...(stateDir ? ["--state-dir", stateDir] : [])];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, ...options }));
  onTestFinished(() => client.close());
  const call = (name: string, given = {}): Promise<any> => client.callTool({ name, arguments: given });
  const answer = async (name: string, given = {}) => {
    const { content, structuredContent, isError } = await call(name, given);
    expect([JSON.parse(content[0].text), isError]).toEqual([structuredContent, "error" in structuredContent]);
    return structuredContent;
  };
  return { client, call, answer };
}

test("an agent can learn why a long run failed, and why another never arrived", async () => {
  const { post, ask, stateDir } = await startDaemon();
  const failing = strategy(
    "Order",
    loop(300, tool("Check")),
    skill("Pay", tool("Charge", 5, { error: "ToolHandlerFailed" })),
  );
  await post([newTrace(), newTrace(failing)]);
  await post(brokenTrace());
  const { client, answer } = await connect(stateDir);
  const { tools } = await client.listTools();
  expect(tools.map(({ name, annotations }) => annotations?.readOnlyHint && name)).toEqual([
    "search_runs",
    "explain_run",
    "trace_run",
    "run_stats",
    "read_quarantine",
  ]);

  const { runs } = await answer("search_runs", { status: "error" });
  expect(runs).toMatchObject([{ entry: "Order" }]);
  const given = { trace_id: runs[0].trace_id };
  const first = await answer("trace_run", given);
  expect(first).toEqual((await ask(`runs/${given.trace_id}?limit=50`)).body);
  expect(
    (await answer("trace_run", { ...given, cursor: first.trace.next_cursor, limit: 1000 })).trace.spans,
  ).toHaveLength(253);
  const { spans } = (await answer("trace_run", { ...given, only_errors: true })).trace;
  expect(spans.map(({ name }) => name)).toEqual(["execute_tool Charge", "skill Pay", "invoke_workflow Order"]);
  expect(await answer("read_quarantine")).toEqual((await ask("quarantine")).body);
});

test("a resumed run is found once, and explained in a few KB by the short id that inspect prints", async () => {
  const { post, stateDir } = await startDaemon();
  const charge = tool("Charge", 5000, { error: "ToolHandlerTimeout", timeoutMs: 5000 });
  const program = strategy("Order", loop(26, tool("Check")), { do: "approve", pauseMs: 9000 }, skill("Pay", charge));
  const waiting = recent(program, { startMs: Date.now() - 3 * 86_400_000 })[0];
  await post([...recent(program, { runId: "order-7" }), waiting].map(documentOf));
  await post(newTrace(strategy("Long", loop(2000, tool("Check")), skill("Pay", charge)), { runId: "long-1" }));
  const [ahead] = recent(program, { startMs: Date.now() + 60_000 });
  await post([documentOf(ahead)]);
  const { call, answer } = await connect(stateDir);
  const found = async (given) => (await answer("search_runs", given)).runs;
  expect(await found({ status: "human_approval_pending" })).toMatchObject(
    [ahead, waiting].map(({ header }) => ({ run_id: header.run.run_id })),
  );
  expect([await found({ run_id: "order" }), await found({ run_id: "order-7" })]).toMatchObject([[], [{}]]);
  const [run, ...others] = await found({ status: "error", tool: "Check", entry: "Order" });
  expect(others).toEqual([]);
  expect(JSON.stringify(run).length).toBeLessThan(600);
  const { spans } = (await answer("trace_run", { trace_id: run.trace_id.slice(0, 8), only_errors: true })).trace;
  expect(spans[0].name).toBe("execute_tool Charge");

  const { content, structuredContent: story } = await call("explain_run", { id: run.segments[0].slice(0, 8) });
  expect(story).toMatchObject({
    span_count: 30,
    waited_ms: 9000,
    cause: { span_id: spans[0].span_id, timeout_ms: 5000 },
  });
  expect(story.segments.flatMap((segment) => segment.spans)).toHaveLength(30);
  expect(story.segments[1].spans.at(-1)).toBe("  execute_tool Charge, 5.0 s, ERROR ToolHandlerTimeout");
  expect(content[0].text.length).toBeLessThan(4000);
  const [long] = (await answer("explain_run", { id: "long" })).segments;
  expect([long.spans.length, long.spans_not_shown, long.spans.at(-1)]).toEqual([
    53,
    1950,
    story.segments[1].spans.at(-1),
  ]);
});

test("errors are the API's, a misspelt filter is one, and an empty search says where to look", async () => {
  const { posted, ask, stateDir } = await startDaemon();
  const old = await posted(newTrace(undefined, { startMs: DEFAULT_START_MS }));
  const { call, answer } = await connect(stateDir);
  const unknown = "0".repeat(32);
  expect(await answer("trace_run", { trace_id: unknown })).toEqual((await ask(`runs/${unknown}`)).body);
  expect((await answer("trace_run", { trace_id: old.trace_id, trace_level: "none" })).error.kind).toBe(
    "invalid_request",
  );
  expect((await call("search_runs", { agnet: "Support" })).isError).toBe(true);
  const empty = await answer("search_runs");
  expect(empty).toMatchObject({ runs: [], newest_run_at: old.started_at });
  expect((await answer("search_runs", { until: empty.newest_run_at })).runs).toHaveLength(1);
});

test.each([
  ["7d", undefined],
  ["session", "not_found"],
])("it outlives daemons, and follows retention %s", async (retention, afterwards) => {
  const folder = tempFolder();
  const { answer } = await connect(join(folder, "state"));
  expect((await answer("search_runs")).error).toMatchObject({
    kind: "store_unavailable",
    message: expect.stringContaining(folder),
  });
  const { posted, cli } = await startDaemon(["--retention", retention], { folder });
  const run = await posted(newTrace());
  expect(await answer("trace_run", { trace_id: run.trace_id })).toEqual(run);
  await cli.stop("SIGKILL");
  expect((await answer("trace_run", { trace_id: run.trace_id })).error?.kind).toBe(afterwards);
});

test("it ends with its input, having written nothing", async () => {
  expect(await runCli(["mcp"])).toMatchObject({ code: 0, stdout: "", stderr: "" });
});

test("started before its project's daemon, it finds that daemon's runs and no other's", async () => {
  const machine = new Machine();
  const [a, b] = [await machine.project("a", [order(), order()]), await machine.project("b", [order()])];
  const { answer } = await connect(undefined, { cwd: b.root, env: machine.env });
  expect(await answer("search_runs")).toMatchObject({ error: { kind: "store_unavailable" } });
  await a.once();
  expect((await answer("search_runs")).error.message).toContain(`nothing has watched the project ${b.root}`);
  await b.once();
  expect((await answer("search_runs")).runs).toHaveLength(1);
});
