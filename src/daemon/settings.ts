import type { Destination, OtlpDestination } from "../delivery/destination.js";
import type { ReadSettings } from "../ingest/settings.js";
import type { Retention } from "../query/report.js";
import type { ProjectResource } from "../store/resources.js";

export const DEFAULT_RETENTION_MILLIS = 7 * 86_400_000;

export interface Address {
  host: string;
  port: number;
}

export interface WatchSettings extends ReadSettings {
  paths: string[];
  projects: ProjectResource[];
  destinations: Destination[];
  /** The variable, as `NAME=value`, that has taken network destinations out of `destinations`. */
  switchedOffBy: string | undefined;
  stateDir: string;
  /** Where the settings came from, for a `replay` that must stand in for this daemon. */
  files: { config: string | undefined; mappings: string[] };
  /** `isDefault`: if it is taken, take a free port. */
  listen: (Address & { isDefault: boolean }) | undefined;
  token: string | undefined;
  once: boolean;
  /** A one-shot run over only the sources that a replay needs. It leaves the other sources, and `--since`, as they are. */
  isReplay?: true;
  abandonOnExit: boolean;
  /** Under steady traffic there is one read, one commit and one request in this time. */
  flushIntervalMillis: number;
  drainTimeoutMillis: number;
  retention: Retention;
  maxStoreBytes: number;
  journalLimitBytes: number;
  metrics: { destination: OtlpDestination; intervalMillis: number; isDelta: boolean } | undefined;
}
