// Needs `mlflow` on the path; .ci/backend installs it.
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, startCli, tempFolder, until } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { answers, freePort, start } from "../support/processes.js";
import { spansFromJsonLines } from "../support/spans.js";
import { generateRuns } from "../support/standin/index.js";
import { failing, runOf, ticket } from "../support/ticket.js";

const PATIENCE = 180_000;
const TYPES = { invoke_workflow: "CHAIN", invoke_agent: "AGENT", execute_tool: "TOOL", chat: "LLM" };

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
    state: info.state,
    spans: spans.map((span) => ({
      id: hex(span.span_id),
      parent: hex(span.parent_span_id),
      name: span.name,
      failed: span.status?.code === "STATUS_CODE_ERROR",
      type: span.attributes.find(({ key }) => key === "mlflow.spanType")?.value.string_value,
    })),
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

  const byId = (a, b) => a.id.localeCompare(b.id);
  const [types, states] = [new Set(), new Set()];
  for (const traceId of traceIds) {
    const ours = expected.filter((span) => span.traceId === traceId);
    const theirs = await traceIn(url, traceId);
    expect(theirs.state).toBe(ours.find((span) => !span.parentSpanId)!.status.code === "ERROR" ? "ERROR" : "OK");
    expect(theirs.spans.sort(byId)).toEqual(
      ours
        .map(({ spanId, parentSpanId, name, status, attributes }) => ({
          id: spanId,
          parent: parentSpanId,
          name,
          failed: status.code === "ERROR",
          type: TYPES[attributes["gen_ai.operation.name"] as string] ?? attributes["openinference.span.kind"],
        }))
        .sort(byId),
    );
    states.add(theirs.state);
    for (const { type } of theirs.spans) types.add(type);
  }
  expect([...types]).toEqual(expect.arrayContaining(Object.values(TYPES)));
  expect(states).toEqual(new Set(["OK", "ERROR"]));
});

test(
  "with the preset, MLflow's list has each run's workflow, outcome and cost",
  { timeout: 2 * PATIENCE },
  async () => {
    const [folder, port] = [tempFolder(), await freePort()];
    const url = `http://127.0.0.1:${port}`;
    const journal = writeJournal(join(folder, "traces.sqlite"), [...runOf(ticket, 1), ...runOf(failing, 2)]);
    await startMlflow(folder, port);
    const flags = ["--endpoint", url, "--header", "x-mlflow-experiment-id=0", "--backend", "mlflow"];
    expect(await runCli(["convert", journal, ...flags])).toMatchObject({ code: 0 });

    const spans = spansFromJsonLines((await runCli(["convert", journal])).stdout);
    const roots = spans.filter(({ parentSpanId }) => !parentSpanId);
    expect(roots.filter(({ attributes }) => attributes["touba.total_cost.micros.USD"])).not.toEqual([]);
    for (const { traceId, attributes } of roots) {
      const { trace_info: info } = (await (await fetch(`${url}/api/3.0/mlflow/traces/tr-${traceId}`)).json()).trace;
      const { total_cost: dollars = 0 } = JSON.parse(info.trace_metadata["mlflow.trace.cost"] ?? "{}");
      expect(info.request_preview).toContain(attributes["gen_ai.workflow.name"]);
      expect(info.response_preview).toContain(attributes["touba.run.status"]);
      if (dollars) expect(info.response_preview).toContain(`${attributes["touba.total_cost.micros.USD"] / 1e6} USD`);
      expect(Math.round(dollars * 1e6)).toBe(Number(attributes["touba.total_cost.micros.USD"] ?? 0));
    }
  },
);
