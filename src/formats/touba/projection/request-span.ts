// The name and the attributes of a `chat` span, which are known only when its request ends.
import type { Rules } from "../../../mapping/rules.js";
import type { SpanBuilder } from "../../../mapping/span-builder.js";
import type { SpanDraft } from "../../../mapping/span-draft.js";
import { SPAN_KIND } from "../../../otlp/fields.js";
import type { Writer } from "../../../otlp/writer.js";
import { attributesOf, type ToubaAttributes } from "./attributes.js";
import type { ProviderRequest } from "./provider-request.js";

export function nameRequest(draft: SpanDraft, request: ProviderRequest, attributes: ToubaAttributes): void {
  const { spanName } = attributes.template("chat", undefined);
  const model = attributes.span.model.allow(request.model);
  draft.name = model ? `${spanName} ${model}` : spanName;
  draft.kind = SPAN_KIND.client;
}

/** Returns the provider's OpenTelemetry name, if it is known. */
export function writeRequest(
  builder: SpanBuilder,
  out: Writer,
  request: ProviderRequest,
  rules: Rules,
): string | undefined {
  const { span } = attributesOf(rules);
  const label = span.provider.allow(request.provider);
  const provider = label && rules.provider(label);
  if (!label && request.provider !== undefined && span.provider.exported) builder.omissions.value(span.provider.key);
  builder.write(out, span.provider, provider ?? "unknown");
  builder.write(out, span.model, request.model);
  builder.write(out, span.attempts, request.attempts);
  const { micros, currency, unsettled } = request.cost();
  if (micros !== undefined) {
    const amount = Number(micros);
    builder.write(out, span.micros, Number.isSafeInteger(amount) ? amount : String(micros));
    builder.write(out, span.currency, currency);
    if (currency === "USD") builder.write(out, span.dollars, amount / 1e6);
  }
  builder.write(out, span.unsettled, unsettled || undefined);
  if (!request.failure) return provider;
  const { provider_finish_reason: finishReason, provider_http_status: httpStatus } = request.failure;
  if (finishReason !== undefined && !span.finishReasons.writeList(out, [finishReason]))
    builder.omissions.value(span.finishReasons.key);
  builder.write(out, span.httpStatus, httpStatus);
  return provider;
}
