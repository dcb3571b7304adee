// Validates and projects a trace in process, through the same readers that files and journals use.
import { BUILT_IN_MAPPINGS } from "../../src/formats/index.js";
import { readSegment } from "../../src/formats/touba/document.js";
import { SegmentReader } from "../../src/formats/touba/segment-reader.js";
import { assignIds } from "../../src/otlp/block.js";
import { jsonRequests } from "../../src/otlp/request.js";

export const FILE_TIME = Date.UTC(2026, 5, 1);

function* streamed({ events, ...header }, options, pageSizes) {
  const reader = new SegmentReader({ modifiedAt: FILE_TIME, takesAggregate: true }, options);
  try {
    reader.begin(header, "stream");
    let [page, left] = [0, pageSizes[0] ?? Infinity];
    for (const event of events) {
      reader.push([event]);
      if (--left > 0) continue;
      yield { kind: "spans", block: reader.progress().spans };
      left = pageSizes[++page % pageSizes.length];
    }
    if (reader.sawTerminal) reader.end();
    yield reader.progress() ?? { kind: "skipped" };
  } catch (error) {
    yield reader.refuse(error);
  }
}

export function project(
  document,
  { level = "summary", strict = false, mode = "document", pageSizes = [], mappings = BUILT_IN_MAPPINGS } = {},
) {
  const options = { mappings, level, strict };
  const input = JSON.parse(JSON.stringify(document));
  const origin = { source: "test", offset: 0, modifiedAt: FILE_TIME, named: true };
  const steps = [...(mode === "stream" ? streamed(input, options, pageSizes) : readSegment(input, origin, options))];
  const last = steps.pop();
  if (last.kind !== "segment")
    return { jsonLines: "", refusal: last.kind === "refused" ? last : undefined, notices: {} };
  const unsigned = Buffer.concat([...steps.map((step) => step.block), last.spans]);
  const { block, count } = assignIds(unsigned, last.traceId);
  return {
    jsonLines: count ? Buffer.concat(jsonRequests({})(block)).toString() : "",
    notices: Object.fromEntries(last.notices.map(({ code, count }) => [code, count])),
    omitted: last.omitted,
  };
}
