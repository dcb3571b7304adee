import type { Mappings } from "../mapping/types.js";
import type { Format } from "./format.js";
import { touba } from "./touba/index.js";

export const FORMATS: Format[] = [touba];

export const BUILT_IN_MAPPINGS: Mappings = Object.fromEntries(FORMATS.map(({ mapping }) => [mapping.format, mapping]));
