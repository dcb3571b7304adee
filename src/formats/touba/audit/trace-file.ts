// Finds the traces in a file. The audit looks at every value, so it needs them whole and not as spans.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { causeOf, UsageError } from "../../../errors.js";
import { objectOrEmpty, stringOrNone } from "../../../json.js";
import { touba } from "../index.js";

/** These hold events, but no whole trace. */
const IN_PARTS = /"touba-(?:trace-page|run-trace-export)-v1"/;

export interface TraceFile {
  traces: unknown[];
  /** Of the file's text. */
  digest: string;
  /** Something in it that is Touba's and gave no trace. */
  unaudited: "broken" | "parts" | undefined;
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A bare trace, or the one in a run's result, an SDK error or an audit's export. */
function tracesIn(value: unknown): unknown[] {
  if (Array.isArray(value)) return value.flatMap((item) => (Array.isArray(item) ? [] : tracesIn(item)));
  const { trace, details, artifacts } = objectOrEmpty(value);
  const isTrace = (each: unknown): boolean =>
    (objectOrEmpty(each).trace_protocol_version ?? objectOrEmpty(each).trace_capability_profile) !== undefined;
  const found = [trace, objectOrEmpty(details).trace, objectOrEmpty(artifacts).trace, value].find(isTrace);
  return found && !stringOrNone(objectOrEmpty(found).schema_version)?.startsWith("touba-") ? [found] : [];
}

/** Values on a line each, or laid out over several, with any other lines between them. */
function valueTexts(text: string): string[] {
  const texts: string[] = [];
  let open: string[] | undefined;
  for (const line of text.split(/\r?\n/)) {
    if (open) open.push(line);
    else if (line.trimEnd() === "{") open = [line];
    else if (line.startsWith("{")) texts.push(line);
    if (open && line.startsWith("}")) {
      texts.push(open.join("\n"));
      open = undefined;
    }
  }
  return open ? [...texts, open.join("\n")] : texts;
}

export function readTraceFile(path: string): TraceFile {
  let text: string;
  try {
    const bytes = readFileSync(path);
    text = (bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes).toString();
  } catch (error) {
    throw new UsageError(`--trace: cannot read ${path}: ${causeOf(error)}`);
  }
  const file: TraceFile = { traces: [], digest: hash("sha256", text), unaudited: undefined };
  text = text.replace(/^\ufeff/, "");
  const whole = parsed(text);
  for (const part of whole === undefined ? valueTexts(text) : [text]) {
    const value = whole ?? parsed(part);
    const traces = tracesIn(value);
    for (const trace of traces) file.traces.push(trace);
    if (value === undefined && touba.marker.test(part)) file.unaudited = "broken";
    else if (!traces.length && IN_PARTS.test(part)) file.unaudited ??= "parts";
  }
  // Text in UTF-16 has a zero beside each letter.
  if (text.includes("\0") && touba.marker.test(text.slice(0, 4096).replaceAll("\0", ""))) file.unaudited = "broken";
  return file;
}
