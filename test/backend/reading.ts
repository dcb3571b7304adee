// What every backend is given, and what it must make of it.
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect } from "vitest";
import { converted } from "../processing/support.js";
import { runCli, tempFolder } from "../support/cli.js";
import type { Span } from "../support/spans.js";
import { execute, generateRuns } from "../support/standin/index.js";
import { failing, journalIn, runOf, ticket } from "../support/ticket.js";

export const CALLER = "POST /tickets";
/** The outcome of the run that pauses. A list cuts long text short, so the cost comes before the reason. */
export const PAUSED = "stopped, 0.0065 USD (human_approval_pending)";
const TYPES = { invoke_workflow: "CHAIN", invoke_agent: "AGENT", execute_tool: "TOOL", chat: "LLM" };

/** The type that MLflow and Phoenix should give a span. */
export const typeOf = ({ attributes }: Span) => TYPES[attributes["gen_ai.operation.name"] as string] ?? "CHAIN";
export const isRunRoot = ({ attributes }: Span) => attributes["touba.span.type"] === "run";
export const succeeded = ({ status, attributes }: Span) =>
  status.code !== "ERROR" && !attributes["touba.span.ended_by"] && attributes["touba.run.status"] !== "stopped";
export const dollarsOf = ({ attributes }: Span) => Number(attributes["touba.total_cost.micros.USD"] ?? 0) / 1e6;
export const byId = (a, b) => a.id.localeCompare(b.id);

/** What a backend's tree should show of these spans. */
export const treeOf = (spans: Span[]) =>
  spans
    .map((span) => {
      const { spanId: id, parentSpanId: parent, name, status } = span;
      return { id, parent, name, failed: status.code === "ERROR", type: typeOf(span) };
    })
    .sort(byId);

/**
 * Sends a run that pauses, one that fails, one that a service has called, and a mix of others, with a backend's preset.
 * The service has the OpenTelemetry SDK, and its span comes last. Gives our spans, and the first run's two roots.
 */
export async function sendRuns(backend: string, url: string, headers: Record<string, string> = {}) {
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes({ "service.name": "helpdesk" }),
    spanProcessors: [new SimpleSpanProcessor(new OTLPTraceExporter({ url: `${url}/v1/traces`, headers }))],
  });
  const startMs = Date.now() - 20_000;
  const span = provider.getTracer("helpdesk").startSpan(CALLER, { startTime: startMs - 20 });
  const caller = span.spanContext();
  const [called] = execute(ticket, { seed: 3, startMs, runId: `ticket-3:00-${caller.traceId}-${caller.spanId}-01` });
  const pausing = runOf(ticket, 1);
  const others = generateRuns(4, 8, { startMs: Date.now() - 1_800_000 });
  const journal = journalIn(tempFolder(), [...pausing, ...runOf(failing, 2), called, ...others]);

  const flags = Object.entries(headers).flatMap(([name, value]) => ["--header", `${name}=${value}`]);
  const { code, stderr } = await runCli(["convert", journal, "--endpoint", url, "--backend", backend, ...flags]);
  expect(code, stderr).toBe(0);
  span.end(startMs + 3000);
  await provider.shutdown();

  const spans = await converted(journal);
  const roots = spans.filter(isRunRoot);
  const runId = pausing[0].header.run.run_id;
  const [paused, resumed] = roots.filter(({ attributes }) => attributes["touba.run.id"] === runId);
  expect(new Set(spans.map(typeOf))).toEqual(new Set(Object.values(TYPES)));
  expect(dollarsOf(paused)).toBe(0.0065);
  const spansOf = (traceId: string) => spans.filter((each) => each.traceId === traceId);
  return { spans, spansOf, roots, paused, resumed, runId, caller };
}
