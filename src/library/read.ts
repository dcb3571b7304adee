import type { Context } from "@opentelemetry/api";
import type { ReadSettings } from "../ingest/settings.js";
import { readSettings } from "../config/settings.js";
import type { SpanBlock } from "../model/source.js";
import type { SpanReference } from "../model/items.js";
import { decodeSpans, type Span } from "../otlp/decode.js";
import { Conversion } from "../ingest/conversion.js";
import { type Refused, refusedOf, type Report, reportOf } from "../ingest/report.js";
import { layersOf } from "./options.js";
import type { Converted, ConvertOptions, Input, ReadOptions } from "./types.js";

async function spanIn(context: Context): Promise<SpanReference | undefined> {
  const { trace, isSpanContextValid } = await import("@opentelemetry/api");
  const span = trace.getSpanContext(context);
  if (!span || !isSpanContextValid(span)) return undefined;
  const { traceId, spanId, traceFlags, traceState, isRemote = false } = span;
  // The API takes ids in either case, and span ids are derived from their text.
  return {
    traceId: traceId.toLowerCase(),
    spanId: spanId.toLowerCase(),
    traceFlags,
    traceState: traceState?.serialize(),
    isRemote,
  };
}

/** One conversion. Without `take` it only checks, and so takes open runs as they stand. */
export async function read(
  input: Input | Input[],
  settings: ReadSettings,
  { context, journal, signal }: ConvertOptions,
  take?: (spans: SpanBlock) => void | Promise<void>,
): Promise<Report> {
  const inputs = (Array.isArray(input) ? (input as Input[]) : [input]).map((value, index) =>
    typeof value === "string" ? value : { value, name: `input ${index + 1}` },
  );
  const caller = { parent: context && (await spanIn(context)) };
  const conversion = new Conversion(settings, { caller, journal, signal, takesOpenRuns: !take });
  const refusals: Refused[] = [];
  await conversion.read(inputs, async (converted) => {
    signal?.throwIfAborted();
    if (converted.kind === "refused") refusals.push(refusedOf(converted.source, converted.refusal));
    else for (const spans of converted.blocks) if (spans.count) await take?.(spans);
  });
  signal?.throwIfAborted();
  return reportOf(conversion.tally, refusals);
}

export async function validate(input: Input | Input[], options: ReadOptions): Promise<Report> {
  return read(input, await readSettings(await layersOf(options)), options);
}

export async function convert(input: Input | Input[], options: ConvertOptions): Promise<Converted> {
  const blocks: Span[][] = [];
  const settings = await readSettings(await layersOf(options));
  const report = await read(input, settings, options, ({ block }) => void blocks.push(decodeSpans(block)));
  return { ...report, spans: blocks.flat() };
}
