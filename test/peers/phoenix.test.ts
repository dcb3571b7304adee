import { expect, test } from "vitest";
import { byId, CALLER, dollarsOf, PAUSED, sendRuns, succeeded, treeOf } from "../backend/reading.js";
import { open } from "../browser/browser.js";
import { until } from "../support/cli.js";
import { PATIENCE, startGateway, startPhoenix } from "./servers.js";

test("Phoenix, behind the gateway, reads well with its preset", { timeout: 3 * PATIENCE }, async () => {
  const { url } = await startPhoenix();
  const gateway = await startGateway(url);
  const { spans, roots, paused, resumed, runId, caller } = await sendRuns("phoenix", gateway.url);
  const list = async (what) => (await (await fetch(`${url}/v1/projects/default/${what}?limit=1000`)).json()).data;
  // Phoenix answers first, and stores later.
  await until(async () => (await list("spans")).length > spans.length, PATIENCE);
  const stored = await list("spans");
  const storedAs = (spanId) => stored.find(({ context }) => context.span_id === spanId);

  const tree = stored
    .filter(({ name }) => name !== CALLER)
    .map(({ context, parent_id, name, status_code, span_kind }) => ({
      id: context.span_id,
      parent: parent_id ?? undefined,
      name,
      failed: status_code === "ERROR",
      type: span_kind,
    }));
  expect(tree.sort(byId)).toEqual(treeOf(spans));
  expect(storedAs(caller.spanId)).toMatchObject({ name: CALLER, context: { trace_id: caller.traceId } });
  for (const span of spans) {
    const { context, status_code, status_message, events, attributes } = storedAs(span.spanId);
    expect([context.trace_id, status_code === "OK", status_message]).toEqual([
      span.traceId,
      succeeded(span),
      span.status.message,
    ]);
    expect(events.map(({ name }) => name)).toEqual(span.events.map(({ name }) => name));
    expect(attributes["llm.model_name"]).toBe(span.attributes["gen_ai.request.model"]);
  }
  for (const root of roots) {
    const { "input.value": input, "output.value": output } = storedAs(root.spanId).attributes;
    expect(input).toBe(root.attributes["gen_ai.workflow.name"]);
    expect(output).toContain(root.attributes["touba.run.status"]);
    if (dollarsOf(root)) expect(output).toContain(`${dollarsOf(root)} USD`);
  }
  const { traces } = (await list("sessions")).find(({ session_id }) => session_id === runId);
  expect(traces.map(({ trace_id }) => trace_id)).toEqual([paused.traceId, resumed.traceId]);

  const { page, see, shoot } = await open(`${url}/redirects/traces/${paused.traceId}`);
  page.setDefaultTimeout(PATIENCE);
  await page.getByRole("dialog").getByText(PAUSED).first().waitFor();
  await shoot("phoenix");
  await page.getByRole("dialog").getByText("execute_tool FetchInvoice").first().click();
  await see("Tool: FetchInvoice");
  await page.getByRole("dialog").getByText("ToolExecutionFailed").first().waitFor();
  await page.goto(page.url().replace(/\/(spans|traces)\/.*/, "/traces"));
  await see(PAUSED);
  await shoot("phoenix-list");
});
