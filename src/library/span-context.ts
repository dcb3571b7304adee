import type { SpanContext } from "@opentelemetry/api";
import { readSettings } from "../config/settings.js";
import { OperatorError } from "../errors.js";
import { Conversion, type Converted } from "../ingest/conversion.js";
import { refusalMessage } from "../ingest/messages.js";
import { rootOf } from "../ingest/placement.js";
import { layersOf } from "./options.js";
import type { Input, ReadOptions } from "./types.js";

const unknown = (why: string): OperatorError => new OperatorError("SpanContextUnknown", why);

export async function spanContextOf(input: Input, options: ReadOptions): Promise<SpanContext> {
  const settings = { ...(await readSettings(await layersOf(options))), since: undefined };
  const { journal, signal } = options;
  const found: (Converted & { kind: "run" })[] = [];
  const inputs = [typeof input === "string" ? input : { value: input, name: "the input" }];
  await new Conversion(settings, { journal, signal, takesOpenRuns: true }).read(inputs, (converted) => {
    if (converted.kind === "refused") throw unknown(refusalMessage(converted.source, converted.refusal));
    if (found.push(converted) > 1) throw unknown("the input holds more than one run, or a run and its resume");
  });
  signal?.throwIfAborted();
  const [only] = found;
  if (!only) throw unknown("the input holds no run");
  const { family, segmentId, place } = only.run;
  if (typeof input !== "string" && segmentId === undefined && (place || only.traceId !== family))
    throw unknown(
      "this run's ids depend on where it is stored, as with a run id such as run-1; give each run an id of its own",
    );
  const { traceId, spanId, traceFlags = 0 } = rootOf(only);
  return { traceId, spanId, traceFlags, isRemote: true };
}
