// Needs `mlflow` and Chromium on the path; .ci/backend installs them.
import { join } from "node:path";
import { expect, test } from "vitest";
import { open } from "../browser/browser.js";
import { runCli, startCli, tempFolder, until } from "../support/cli.js";
import { Journal } from "../support/journal.js";
import { answers, freePort, start } from "../support/processes.js";
import { spansFromJsonLines } from "../support/spans.js";
import { generateRuns } from "../support/standin/index.js";
import { failing, runOf, ticket } from "../support/ticket.js";
import { byId, CALLER, dollarsOf, PAUSED, sendRuns, succeeded, treeOf, typeOf } from "./reading.js";

const PATIENCE = 180_000;

async function startMlflow(folder: string, port: number) {
  const args = ["--host", "127.0.0.1", "--port", `${port}`, "--workers", "1"];
  const server = start("mlflow", ["server", ...args, "--backend-store-uri", `sqlite:///${folder}/mlflow.db`], {
    cwd: folder,
    env: { ...process.env, MLFLOW_DISABLE_TELEMETRY: "true", MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false" },
  });
  await until(() => server.alive() && answers(`http://127.0.0.1:${port}/health`), PATIENCE);
  return server;
}

const hex = (base64?: string) => (base64 ? Buffer.from(base64, "base64").toString("hex") : undefined);

async function traceIn(url: string, traceId: string) {
  const response = await fetch(`${url}/api/3.0/mlflow/traces/get?trace_id=tr-${traceId}`);
  expect(response.status, traceId).toBe(200);
  const { trace_info: info, spans } = (await response.json()).trace;
  return {
    info,
    spans: spans
      .map((span) => ({
        id: hex(span.span_id),
        parent: hex(span.parent_span_id),
        name: span.name,
        failed: span.status?.code === "STATUS_CODE_ERROR",
        type: span.attributes.find(({ key }) => key === "mlflow.spanType")?.value.string_value,
      }))
      .sort(byId),
  };
}

test("MLflow gets each trace whole, across a restart of each side", { timeout: 4 * PATIENCE }, async () => {
  const [folder, port] = [tempFolder(), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  const state = ["--state-dir", join(folder, "state")];
  const journal = new Journal(join(folder, ".touba", "traces.sqlite"));
  const header = ["--header", "x-mlflow-experiment-id=0"];
  const watch = () => startCli(["watch", journal.path, "--endpoint", url, ...header, ...state, "--listen", "off"]);
  const status = async (...flags: string[]) =>
    JSON.parse((await runCli(["status", "--json", ...flags, ...state])).stdout || "{}");
  const delivered = async () => {
    await until(async () => (await status()).running);
    const { problems, destinations } = await status("--wait", "--timeout", "2m");
    expect(problems.filter(({ code }) => code !== "DeliveryFailing")).toEqual([]);
    expect(destinations).toMatchObject([{ queued_spans: 0, parked_spans: 0, rejected_spans: 0 }]);
  };
  const [paused, resumed] = runOf(ticket, 1);
  const half = paused.events.length >> 1;

  const mlflow = await startMlflow(folder, port);
  const first = watch();
  journal.write(generateRuns(1, 6));
  journal.open(paused);
  journal.append(paused.id, paused.events.slice(0, half));
  await delivered();

  await mlflow.stop();
  journal.write([...runOf(failing, 2), ...generateRuns(3, 6)]);
  await until(async () => (await status()).destinations[0].retries);
  const sentAtFirst = (await status()).destinations[0].sent_spans;
  await first.stop("SIGKILL");
  journal.append(paused.id, paused.events.slice(half));
  journal.write([resumed]);
  journal.close();

  const second = watch();
  await startMlflow(folder, port);
  await delivered();

  const expected = spansFromJsonLines((await runCli(["convert", journal.path])).stdout);
  // MLflow replaces a span that comes twice, so only our own count can show a repeat.
  await second.stop();
  expect(sentAtFirst + (await status()).destinations[0].sent_spans).toBe(expected.length);
  const traceIds = new Set(expected.map(({ traceId }) => traceId));
  const listed = await (await fetch(`${url}/api/2.0/mlflow/traces?experiment_ids=0&max_results=500`)).json();
  expect(listed.traces).toHaveLength(traceIds.size);

  const states = new Set();
  for (const traceId of traceIds) {
    const ours = expected.filter((span) => span.traceId === traceId);
    const { info, spans } = await traceIn(url, traceId);
    expect(info.state).toBe(ours.find((span) => !span.parentSpanId)!.status.code === "ERROR" ? "ERROR" : "OK");
    expect(spans).toEqual(treeOf(ours));
    states.add(info.state);
  }
  expect(states).toEqual(new Set(["OK", "ERROR"]));
});

test("MLflow reads well with its preset", { timeout: 2 * PATIENCE }, async () => {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  await startMlflow(tempFolder(), port);
  const { spans, spansOf, roots, caller } = await sendRuns("mlflow", url, { "x-mlflow-experiment-id": "0" });

  for (const root of roots) {
    const { traceId, attributes } = root;
    const { info, spans: tree } = await traceIn(url, traceId);
    expect(tree.filter(({ name }) => name !== CALLER)).toEqual(treeOf(spansOf(traceId)));
    expect(JSON.parse(info.trace_metadata["mlflow.trace.session"])).toBe(attributes["touba.run.id"]);
    expect(JSON.parse(info.trace_metadata["mlflow.trace.cost"] ?? "{}").total_cost ?? 0).toBeCloseTo(
      dollarsOf(root),
      9,
    );
    if (traceId === caller.traceId) {
      expect(tree.filter(({ parent }) => !parent)).toMatchObject([{ name: CALLER, id: root.parentSpanId }]);
      continue;
    }
    expect(info.request_preview).toContain(attributes["gen_ai.workflow.name"]);
    expect(info.response_preview).toContain(attributes["touba.run.status"]);
    if (dollarsOf(root)) expect(info.response_preview).toContain(`${dollarsOf(root)} USD`);
  }

  // The tab "Tool calls" gets its counts and its success rate from this query.
  const query = {
    experiment_ids: ["0"],
    view_type: "SPANS",
    metric_name: "span_count",
    aggregations: [{ aggregation_type: "COUNT" }],
    filters: ['span.type = "TOOL"'],
    dimensions: ["span_status"],
  };
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(query) };
  const { data_points: points = [] } = await (await fetch(`${url}/api/3.0/mlflow/traces/metrics`, request)).json();
  const tools = spans.filter((span) => typeOf(span) === "TOOL");
  const countOf = (status) => points.find(({ dimensions }) => dimensions.span_status === status)?.values.COUNT;
  expect(countOf("ERROR")).toBe(tools.filter(({ status }) => status.code === "ERROR").length);
  expect(countOf("OK")).toBe(tools.filter(succeeded).length);

  const { page, see, shoot } = await open(`${url}/#/experiments/0/traces`);
  page.setDefaultTimeout(PATIENCE);
  await see("failure (ToolExecutionFailed)");
  await shoot("mlflow-list");
  await page.getByRole("row").filter({ hasText: PAUSED }).getByText("HandleTicket").click();
  await page.getByRole("tab", { name: "Details & Timeline" }).click();
  await see("$0.0065");
  await see("execute_tool FetchInvoice");
  await shoot("mlflow");
});
