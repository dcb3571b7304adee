import { UsageError } from "../errors.js";
import { KIB } from "../limits.js";
import type { ResourceAttributes } from "../otlp/request.js";
import type { ProjectResource } from "../store/resources.js";
import { VERSION } from "../version.js";
import type { Layers } from "./layers.js";
import { RESOURCE } from "./table.js";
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
    "service.name": inFile ?? fromFile?.["service.name"] ?? RESOURCE["service-name"].default,
  };
  if (isTooLarge(base)) throw new UsageError(TOO_LARGE);
  const fitting = (attributes: ResourceAttributes, where: string): ResourceAttributes => {
    if (isTooLarge({ ...base, ...attributes })) throw new UsageError(`${where}: with it, ${TOO_LARGE}`);
    return attributes;
  };
  const named = layers.firstValid(
    (text, where) => fitting({ "service.name": text }, where),
    layers.flag("service-name"),
    layers.variables.peek(RESOURCE["service-name"].variable),
  );
  const listed = layers.firstValid(
    (text, where) => fitting({ ...parsePairs(text, where), ...named }, where),
    layers.variables.peek(RESOURCE["resource-attributes"].variable),
  );
  return { ...base, ...listed, ...named };
}

/** The items of `paths` that say more than a path, each laid over the general resource. */
export function projectResourcesOf(layers: Layers): ProjectResource[] {
  return [layers.config.paths ?? []].flat().flatMap((item) => {
    if (typeof item === "string" || !(item.service_name || item.resource_attributes)) return [];
    const { path, service_name: name, resource_attributes: attributes } = item;
    const resource = { ...resourceOf(layers), ...attributes, ...(name && { "service.name": name }) };
    if (isTooLarge(resource)) throw new UsageError(`paths: for ${path}, ${TOO_LARGE}`);
    return [{ path: layers.pathInFile(path)!.text, resource }];
  });
}
