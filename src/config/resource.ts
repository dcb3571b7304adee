import { UsageError } from "../errors.js";
import { KIB } from "../limits.js";
import type { ResourceAttributes } from "../otlp/request.js";
import { VERSION } from "../version.js";
import type { Layers } from "./layers.js";
import { parsePairs } from "./values.js";

const MAX_RESOURCE_BYTES = 16 * KIB;
const TOO_LARGE = "the resource attributes take more than 16 KiB, and go with every request";

const isTooLarge = (resource: ResourceAttributes): boolean =>
  Buffer.byteLength(JSON.stringify(resource)) > MAX_RESOURCE_BYTES;

export function resourceOf(layers: Layers): ResourceAttributes {
  const { service_name: inFile, resource_attributes: fromFile } = layers.config;
  const base = {
    "telemetry.sdk.name": "touba-otel",
    "telemetry.sdk.language": "nodejs",
    "telemetry.sdk.version": VERSION,
    ...fromFile,
    "service.name": inFile ?? fromFile?.["service.name"] ?? "touba",
  };
  if (isTooLarge(base)) throw new UsageError(TOO_LARGE);
  const fitting = (attributes: ResourceAttributes, where: string): ResourceAttributes => {
    if (isTooLarge({ ...base, ...attributes })) throw new UsageError(`${where}: with it, ${TOO_LARGE}`);
    return attributes;
  };
  const named = layers.firstValid(
    (text, where) => fitting({ "service.name": text }, where),
    layers.flag("service-name"),
    layers.variables.peek("OTEL_SERVICE_NAME"),
  );
  const listed = layers.firstValid(
    (text, where) => fitting({ ...parsePairs(text, where), ...named }, where),
    layers.variables.peek("OTEL_RESOURCE_ATTRIBUTES"),
  );
  return { ...base, ...listed, ...named };
}
