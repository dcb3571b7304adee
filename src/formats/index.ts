import type { Mappings } from "../model/mappings.js";
import type { Format } from "./format.js";
import { pilotage } from "./pilotage/index.js";
import { touba } from "./touba/index.js";
import { webcodex } from "./webcodex/index.js";

export const FORMATS: Format[] = [touba, pilotage, webcodex];

export const BUILT_IN_MAPPINGS: Mappings = Object.fromEntries(FORMATS.map(({ mapping }) => [mapping.format, mapping]));
