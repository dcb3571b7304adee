import type { LogLevel } from "../log.js";
import type { ReadOptions } from "../model/items.js";
import type { ResourceAttributes } from "../otlp/request.js";

/** Runs that ended before `millis` are left out. `text` is how that was asked for. */
export interface Since {
  text: string;
  millis: number;
}

/** What every command that reads traces needs. */
export interface ReadSettings extends ReadOptions {
  since: Since | undefined;
  abandonAfterMillis: number;
  threads: number | undefined;
  resource: ResourceAttributes;
  logLevel: LogLevel;
}
