import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { describe, type Destination, takesLogs, wordedFor } from "../../delivery/destination.js";
import { processingText } from "../../delivery/processing/description.js";
import { openTransport } from "../../delivery/transport.js";
import { causeOf } from "../../errors.js";
import { EMPTY_BLOCK } from "../../otlp/block.js";
import type { WatchSettings } from "../settings.js";
import { type Finding, finding } from "./finding.js";

function checkFile(path: string): Finding {
  try {
    if (path === "-") return finding("ok", "standard output", "can be written");
    // The file is never opened: opening a pipe would wait for a reader, and closing it would end the reader's input.
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory()) return finding("problem", path, "cannot be written: it is a folder");
    let nearest = path;
    while (!existsSync(nearest)) nearest = dirname(nearest);
    accessSync(nearest, constants.W_OK);
    return finding(
      "ok",
      path,
      stats?.isFIFO() ? "is a pipe that can be written once it has a reader" : "can be written",
    );
  } catch (error) {
    return finding("problem", path, `cannot be written: ${causeOf(error)}`);
  }
}

/** A request without spans tries the address, TLS and credentials, and leaves nothing in the backend. */
export async function checkDestination(destination: Destination, { resource }: WatchSettings): Promise<Finding> {
  if (destination.kind === "file") return checkFile(destination.path);
  const subject = `${destination.name} (${describe(destination)})`;
  const transport = await openTransport(destination, resource);
  const answer = await transport.send(EMPTY_BLOCK);
  transport.close();
  switch (answer.kind) {
    case "accepted":
      return finding("ok", subject, `accepts ${destination.protocol}`);
    case "invalid":
      return finding(
        "warning",
        subject,
        `answers, but refuses a request without spans, as some backends do: ${answer.reason}`,
      );
    case "retry":
    case "unanswered":
      return finding(
        "problem",
        subject,
        `cannot be reached: ${answer.reason}. Check --endpoint and --protocol, and that the backend is up`,
      );
    case "refused":
      return finding(
        "problem",
        subject,
        `refuses requests, so ${wordedFor(destination.name, "no span")} would arrive: ${answer.reason}`,
      );
  }
}

/** Nothing needs saying while all get every span. */
export function whatEachGets({ destinations, level }: WatchSettings): Finding[] {
  if (!destinations.some((each) => each.processing ?? takesLogs(each))) return [];
  return destinations.map(({ name, processing = {} }) =>
    finding(
      "ok",
      name,
      `gets ${takesLogs({ name }) ? "a log record of every governance event" : processingText(processing, level)}`,
    ),
  );
}
