import { counted, formatBytes, formatDuration } from "../../text.js";
import type { LeftOut, Processing, Sampling } from "./settings.js";

function samplingText({ share, keep, followsCaller }: Sampling): string {
  const { failed, governed, slowerThanMillis: millis, costlierThan: cost } = keep;
  const rules = [
    failed && "failed",
    governed && "governed",
    millis !== undefined && `slower than ${formatDuration(millis)}`,
    cost && `costlier than ${cost.micros / 1e6} ${cost.currency}`,
    followsCaller && "under a sampled caller",
  ].filter(Boolean);
  const percent = `${Number((100 * share).toPrecision(6))}%`;
  if (!rules.length) return share ? `${percent} of runs` : "no run";
  return `every run that is ${rules.join(" or ")}, and ${share ? percent : "none"} of the others`;
}

/** What a destination gets, in words. */
export function processingText({ sampling, maxTraceBytes, isSummarised, backend }: Processing, level: string): string {
  return [
    sampling ? samplingText(sampling) : "every run",
    `at level ${isSummarised ? "summary" : level}`,
    maxTraceBytes && `at most ${formatBytes(maxTraceBytes)} of each trace`,
    backend && `with the attributes for ${backend.name}`,
  ]
    .filter(Boolean)
    .join("; ");
}

/** Empty if nothing was left out. */
export const leftOutTexts = (leftOut: LeftOut): string[] => [
  ...(leftOut.sampled_out_runs
    ? [`${counted(leftOut.sampled_out_spans, "span")} in ${counted(leftOut.sampled_out_runs, "trace")} sampled out`]
    : []),
  ...(leftOut.omitted_spans ? [`${counted(leftOut.omitted_spans, "span")} over the cap on a trace`] : []),
];
