import { hash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { runCli, tempFolder } from "../support/cli.js";
import { otlp, spansFromJsonLines } from "../support/spans.js";
import { textOf } from "../watch/rig.js";

/** A run id that a sample of a half keeps, or drops. */
export function runIdThat(isKept, nth = 0) {
  for (let i = 0; ; i++) if (hash("sha256", `order-${nth}-${i}`) >= "8" === isKept) return `order-${nth}-${i}`;
}

export function fileOf(segments) {
  const path = join(tempFolder(), "runs.jsonl");
  writeFileSync(path, segments.map(textOf).join("\n"));
  return path;
}

export async function converted(path, ...flags) {
  const { code, stdout, stderr } = await runCli(["convert", path, ...flags]);
  expect(code, stderr).toBe(0);
  return spansFromJsonLines(stdout);
}

export const idsOf = (spans) => spans.map(({ traceId, spanId }) => traceId + spanId).toSorted();
export const rootOf = (spans) => spans.find(({ parentSpanId }) => !parentSpanId);
export const costOf = (spans) =>
  spans.reduce((sum, { attributes }) => sum + Number(attributes["touba.cost.micros"] ?? 0), 0);

/** The encoded spans that a receiver has accepted, without their envelopes. */
export function spanBytesOf({ requests }) {
  const [request, span] = [otlp.lookupType("Request"), otlp.lookupType("Span")];
  return requests
    .flatMap(({ accepted, content }) => (accepted ? (request.decode(content) as any).resourceSpans : []))
    .flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans))
    .reduce((sum, each) => sum + span.encode(each).finish().length + 3, 0);
}
