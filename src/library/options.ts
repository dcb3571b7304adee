import { type Flags, Layers } from "../config/layers.js";
import { flagsOf, type Setting } from "../config/setting.js";
import { DESTINATION, SETTINGS } from "../config/table.js";
import { UsageError } from "../errors.js";
import { type LogSink, toStandardError } from "../log.js";
import type { ExportOptions, WatchOptions } from "./types.js";

/** One wrapper for each logger, so that a logger which is passed again is not given the same warning again. */
const guarded = new WeakMap<LogSink, LogSink>();

/** A fault in the caller's logger must not end the work. */
export function logSinkOf({ onLog }: Pick<WatchOptions, "onLog">): LogSink {
  if (!onLog) return toStandardError;
  if (!guarded.has(onLog))
    guarded.set(onLog, (entry) => {
      try {
        onLog(entry);
      } catch {
        toStandardError(entry);
      }
    });
  return guarded.get(onLog)!;
}

/** Options take the place of flags, so they are checked, and laid over the environment, in the same way. */
export function layersOf(options: ExportOptions & WatchOptions): Promise<Layers> {
  const flags: Flags = {};
  const settings = { ...SETTINGS, ...DESTINATION };
  for (const name of flagsOf(settings)) {
    const setting: Setting = settings[name];
    const option = name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
    flags[name] = (options as Flags)[option];
    // An empty path would resolve to the current folder.
    if (/^paths?$/.test(setting.type ?? "") && [flags[name]].flat().includes(""))
      throw new UsageError(`the option ${option} is empty`);
  }
  flags.header = options.headers && Object.entries(options.headers).map(([name, value]) => `${name}=${value}`);
  return Layers.load(flags, process.env, logSinkOf(options));
}
