import { UsageError } from "../errors.js";
import type { Conversion } from "../ingest/conversion.js";
import { noticeMessage } from "../ingest/messages.js";
import type { Tally } from "../ingest/tally.js";
import { counted, formatDuration } from "../text.js";

export function requireInputs(command: string, operands: string[]): void {
  if (!operands.length)
    throw new UsageError(
      `${command} needs a file, a journal, a folder, or - for standard input. See \`touba-otel ${command} --help\``,
    );
}

/** The share is left out where it says nothing: for a pipe, and once all input has been taken up. */
export function progressLine({ progress, tally }: Conversion): string {
  const share = progress > 0 && progress < 1 ? `${Math.floor(100 * progress)}%  ` : "";
  return `${share}${counted(tally.spans, "span")}, ${formatDuration(performance.now())}`;
}

/** What was tolerated, left out or passed over, a line for each. */
export function remarksOf({ notices, skipped, runs, refused }: Tally, hasRuns: boolean = runs > 0): string[] {
  return [
    ...[...notices.values()].map((notice) => `notice: ${noticeMessage(notice.source, notice)}`),
    ...[...skipped].map(([reason, count]) => `skipped ${count}: ${reason}`),
    ...(hasRuns || refused || skipped.size ? [] : ["notice: no run was found in the input"]),
  ];
}
