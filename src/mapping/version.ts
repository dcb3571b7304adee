import { hash } from "node:crypto";
import stringify from "fast-json-stable-stringify";
import type { Mappings } from "../model/mappings.js";

/** The canonical digest of the mappings in force. Compare it for equality only. */
export function mappingVersion(mappings: Mappings): string {
  const content = Object.values(mappings).map((mapping) => ({ ...mapping, $schema: undefined }));
  return `mv_${hash("sha256", stringify(content)).slice(0, 16)}`;
}
