import { type Flags, Layers } from "../config/layers.js";
import type { ExportOptions, WatchOptions } from "./types.js";

/** Options take the place of flags, so they are checked, and laid over the environment, in the same way. */
export function layersOf(options: ExportOptions & WatchOptions): Promise<Layers> {
  const { config, level, strict, mappings, since, endpoint, protocol, headers, out, listen } = options;
  const flags: Flags = {
    config,
    level,
    strict,
    mappings,
    since,
    endpoint,
    protocol,
    out,
    listen,
    header: headers && Object.entries(headers).map(([name, value]) => `${name}=${value}`),
    "abandon-after": options.abandonAfter,
    "service-name": options.serviceName,
    "state-dir": options.stateDir,
    "drain-timeout": options.drainTimeout,
  };
  return Layers.load(flags, process.env);
}
