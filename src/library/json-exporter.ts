import type { ClientRequest } from "node:http";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import type { SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Answer, OtlpDestination } from "../delivery/destination.js";
import { answerOf } from "../delivery/http-answer.js";
import { causeOf } from "../errors.js";
import { openAgent } from "../net/agent.js";
import { onTunnelRefused, proxyFor, through } from "../net/proxy.js";
import { counted } from "../text.js";

function troubleIn(answer: Answer): string | undefined {
  if (answer.kind !== "accepted") return answer.reason;
  if (!answer.rejected) return undefined;
  return `the backend rejected ${counted(answer.rejected, "span")}${answer.reason && `: ${answer.reason}`}`;
}

/**
 * OpenTelemetry's exporter for http/json, for one batch at a time.
 * It takes any 2xx for success, a web page or a rejection too, so its responses are read here as well.
 */
export async function jsonExporter(destination: OtlpDestination): Promise<SpanExporter> {
  const { url, headers, gzip, timeoutMillis, tls } = destination;
  const proxy = await proxyFor(url);
  const agent = await openAgent(new URL(url), proxy, tls);
  let lastAnswer: Promise<Answer> | Answer | undefined;
  const observed = agent as typeof agent & { addRequest(request: ClientRequest, options: unknown): void };
  const addRequest = observed.addRequest.bind(agent);
  observed.addRequest = (request, options) => {
    lastAnswer = undefined;
    onTunnelRefused(request, (reason) => (lastAnswer = { kind: "retry", reason }));
    request.on("response", (response) => {
      lastAnswer ??= answerOf(response, destination, url.startsWith("https:") ? undefined : proxy);
    });
    addRequest(request, options);
  };
  const compression = (gzip ? "gzip" : "none") as never;
  const stock = new OTLPTraceExporter({ url, headers, compression, timeoutMillis, httpAgentOptions: () => agent });
  return {
    export: (spans, done) =>
      stock.export(spans, async ({ error }) => {
        const answer = await lastAnswer;
        const trouble = answer ? troubleIn(answer) : causeOf(error);
        done(trouble === undefined ? { code: 0 } : { code: 1, error: new Error(through(proxy, trouble)) });
      }),
    shutdown: () => stock.shutdown().finally(() => agent.destroy()),
  };
}
