import { context, createContextKey } from "@opentelemetry/api";
import { type Resource, resourceFromAttributes } from "@opentelemetry/resources";
import type { ReadableSpan, SpanExporter, SpanProcessor } from "@opentelemetry/sdk-trace-base";
import { sendingDestinations } from "../config/destinations.js";
import type { Layers } from "../config/layers.js";
import type { ReadSettings } from "../ingest/settings.js";
import { readSettings } from "../config/settings.js";
import type { Destination, OtlpDestination } from "../delivery/destination.js";
import { messageOf } from "../delivery/messages.js";
import { causeOf, OperatorError, UsageError } from "../errors.js";
import type { SpanBlock } from "../model/source.js";
import { leadingSpans } from "../otlp/block.js";
import { decodeSpans } from "../otlp/decode.js";
import { MAX_JSON_BLOCK_BYTES, RESOURCE_SCHEMA_URL } from "../otlp/request.js";
import type { Report } from "../ingest/report.js";
import { counted } from "../text.js";
import { layersOf } from "./options.js";
import { read } from "./read.js";
import { readableSpan } from "./readable-span.js";
import { flushThrough } from "./span-processor.js";
import type { ExportOptions, Input } from "./types.js";

/** The SDK's own key. It keeps the caller's HTTP instrumentation from tracing the export. */
const SUPPRESS_TRACING = createContextKey("OpenTelemetry SDK Context Key SUPPRESS_TRACING");
const STOCK_HEADER_VARIABLES = /^OTEL_EXPORTER_OTLP_(?:TRACES_)?HEADERS$/;

type Reader = (take: (spans: SpanBlock) => Promise<void>) => Promise<Report>;

const undelivered = (message: string, cause?: unknown): OperatorError =>
  new OperatorError("ExportFailed", message, { cause });

function exportBatch(exporter: SpanExporter, spans: ReadableSpan[]): Promise<void> {
  return new Promise((resolve, reject) =>
    exporter.export(spans, ({ code, error }) => {
      const cause = error ? `: ${causeOf(error)}` : "";
      if (code) reject(undelivered(`the exporter did not deliver ${counted(spans.length, "span")}${cause}`, error));
      else resolve();
    }),
  );
}

function processBatch(processor: SpanProcessor, spans: ReadableSpan[]): Promise<void> {
  return flushThrough(processor, spans).catch((error: unknown) => {
    throw undelivered(`the span processor did not deliver: ${causeOf(error)}`, error);
  });
}

async function resourceOf({ resource, serviceName }: ExportOptions, settings: ReadSettings): Promise<Resource> {
  if (!resource) return resourceFromAttributes(settings.resource, { schemaUrl: RESOURCE_SCHEMA_URL });
  await resource.waitForAsyncAttributes?.();
  return serviceName ? resource.merge(resourceFromAttributes({ "service.name": serviceName })) : resource;
}

/** One batch at a time, each small enough for one request in any encoding. */
async function inBatches(
  reader: Reader,
  resource: Resource,
  take: (spans: ReadableSpan[]) => Promise<void>,
): Promise<Report> {
  let pending: Buffer = Buffer.alloc(0);
  const sendSome = (): Promise<void> => {
    const { block } = leadingSpans(pending, MAX_JSON_BLOCK_BYTES);
    pending = pending.subarray(block.length);
    return take(decodeSpans(block).map((span) => readableSpan(span, resource)));
  };
  const report = await reader(async ({ block }) => {
    pending = Buffer.concat([pending, block]);
    while (pending.length > MAX_JSON_BLOCK_BYTES) await sendSome();
  });
  if (pending.length) await sendSome();
  return report;
}

async function toOwnSender(
  reader: Reader,
  destinations: Destination[],
  { attributes }: Resource,
  { mappings }: ReadSettings,
): Promise<Report> {
  const { Dispatch, openTargets } = await import("../delivery/dispatch.js");
  const texts = Object.entries(attributes).map(([key, value]) => [key, String(value)] as const);
  const targets = await openTargets(destinations, Object.fromEntries(texts), mappings);
  const troubles = new Map<string, string | undefined>();
  const dispatch = new Dispatch(
    targets,
    (event, label) => {
      if (event.kind !== "sent" && event.kind !== "old") troubles.set(label, messageOf(event, label));
    },
    Math.max(...destinations.map((each) => (each.kind === "otlp" ? each.timeoutMillis : 10_000))),
  );
  try {
    const report = await reader((spans) => dispatch.add(spans));
    const failed = (await dispatch.finish()).find((result) => result.undelivered);
    if (!failed) return report;
    const trouble = troubles.get(failed.label) ?? `${failed.label} did not answer`;
    throw undelivered(`gave up on ${counted(failed.undelivered, "span")}: ${trouble}`);
  } finally {
    await dispatch.close();
  }
}

/** The destination, if OpenTelemetry's own exporter can serve it: a lone `otlp` over http/json, with no processing. */
function forStockExporter([only, ...others]: Destination[], { variables }: Layers): OtlpDestination | undefined {
  if (others.length || only?.kind !== "otlp" || only.name !== "otlp") return undefined;
  // That exporter adds the headers of both variables by itself, even when they were given for another endpoint.
  const hasOtherHeaders = variables.unused().some(({ name }) => STOCK_HEADER_VARIABLES.test(name));
  return only.protocol === "http/json" && !only.processing && !hasOtherHeaders ? only : undefined;
}

async function send(input: Input | Input[], options: ExportOptions): Promise<Report> {
  const { exporter, spanProcessor } = options;
  if (exporter && spanProcessor) throw new UsageError("give exportRun an exporter or a spanProcessor, not both");
  const layers = await layersOf(options);
  const settings = await readSettings(layers);
  const reader: Reader = (take) => read(input, settings, options, take);
  const resource = await resourceOf(options, settings);
  if (spanProcessor) return inBatches(reader, resource, (spans) => processBatch(spanProcessor, spans));
  if (exporter) return inBatches(reader, resource, (spans) => exportBatch(exporter, spans));
  const destinations = sendingDestinations(layers);
  const only = forStockExporter(destinations, layers);
  if (!only) return toOwnSender(reader, destinations, resource, settings);
  const stock = await (await import("./json-exporter.js")).jsonExporter(only);
  return inBatches(reader, resource, (spans) => exportBatch(stock, spans)).finally(() => stock.shutdown());
}

export function exportRun(input: Input | Input[], options: ExportOptions): Promise<Report> {
  return context.with(context.active().setValue(SUPPRESS_TRACING, true), () => send(input, options));
}
