import { type Flags, Layers } from "../config/layers.js";
import { type LogSink, toStandardError } from "../log.js";
import type { ExportOptions, WatchOptions } from "./types.js";

/** One wrapper for each logger, so that a logger which is passed again is not given the same warning again. */
const harmless = new WeakMap<LogSink, LogSink>();

/** A fault in the caller's logger must not end the work. */
export function logSinkOf({ onLog }: Pick<WatchOptions, "onLog">): LogSink {
  if (!onLog) return toStandardError;
  if (!harmless.has(onLog))
    harmless.set(onLog, (entry) => {
      try {
        onLog(entry);
      } catch {
        toStandardError(entry);
      }
    });
  return harmless.get(onLog)!;
}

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
    "flush-interval": options.flushInterval,
    "drain-timeout": options.drainTimeout,
  };
  return Layers.load(flags, process.env, logSinkOf(options));
}
