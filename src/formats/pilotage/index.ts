// The shapes that carry a Pilotage response: bare, in an MCP tool result, or in a JSON-RPC reply.
import mapping from "../../../mappings/pilotage.json" with { type: "json" };
import { isObject, type JsonObject, objectOrEmpty } from "../../json.js";
import type { Mapping } from "../../model/mappings.js";
import type { Origin, ReadOptions, Step } from "../../model/items.js";
import type { Format } from "../format.js";
import { embeddedValue, streamed } from "../lazy-values.js";
import { readResponse } from "./projection.js";
import { isText, looksLikeResponse } from "./response.js";

const ERROR_KINDS = new Set<unknown>([
  "not_found",
  "invalid_request",
  "idempotency_conflict",
  "unsupported",
  "bounds_exceeded",
  "unknown_baseline",
]);

const skip = (reason: string): Step[] => [{ kind: "skipped", reason }];

/** A text block holds either the response again or a label, which means nothing. */
function bodyInText(content: unknown[]): unknown {
  try {
    return embeddedValue(objectOrEmpty(content[0]), "text");
  } catch {
    return undefined;
  }
}

function readBody(given: unknown, path: string, origin: Origin, options: ReadOptions): Iterable<Step> | undefined {
  if (!isObject(given)) return undefined;
  const body = streamed(given);
  if (looksLikeResponse(body)) return readResponse(body, path, origin, options);
  const { kind, message } = objectOrEmpty(body.error);
  if (typeof kind !== "string" || !isText(message)) return undefined;
  return skip(`Pilotage request error (${ERROR_KINDS.has(kind) ? kind : "internal"}), which is not a run`);
}

function readResult(
  result: JsonObject,
  path: string,
  origin: Origin,
  options: ReadOptions,
): Iterable<Step> | undefined {
  const { structuredContent } = result;
  if (isObject(structuredContent)) {
    return (
      readBody(structuredContent, `${path}.structuredContent`, origin, options) ?? skip("MCP result that holds no run")
    );
  }
  return (
    readBody(result, path, origin, options) ??
    (Array.isArray(result.content)
      ? readBody(bodyInText(result.content), `${path}.content[0].text`, origin, options)
      : undefined)
  );
}

function readValue(value: JsonObject, origin: Origin, options: ReadOptions): Iterable<Step> | undefined {
  const isMessage = value.jsonrpc === "2.0";
  if (!isMessage) return readResult(value, "$", origin, options);
  if (isObject(value.error)) return skip("JSON-RPC error, which is not a run");
  return (
    readResult(objectOrEmpty(value.result), "$.result", origin, options) ?? skip("JSON-RPC message that holds no run")
  );
}

export const pilotage: Format = {
  mapping: mapping as Mapping,
  marker: /"outcome\\?"\s*:\s*\{[^]{0,1000}?"ok\\?"\s*:|"structuredContent"\s*:|io\.github\.jafarsa0\/pilotage/,
  readValue,
};
