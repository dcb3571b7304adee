// Flags, variables and the config file become complete settings here. Nothing further in reads any of them.
import { resolve } from "node:path";
import { type Address, DEFAULT_RETENTION_MILLIS, type WatchSettings } from "../daemon/settings.js";
import type { ReadSettings } from "../ingest/settings.js";
import { BUILT_IN_MAPPINGS } from "../formats/index.js";
import { MIB } from "../limits.js";
import { metricsDestination, type Routes, watchRoutes } from "./destinations.js";
import type { Layers } from "./layers.js";
import { resourceOf } from "./resource.js";
import { stateDirOf } from "./state-dir.js";
import { whyMetricsAreOff } from "./switches.js";
import {
  oneOf,
  oneOfAnyCase,
  parseCount,
  parseDuration,
  parseListen,
  parseRetention,
  parseSince,
  parseSize,
} from "./values.js";
import { checkOutputFile } from "./written-paths.js";

const DEFAULT_ADDRESS: Address = { host: "127.0.0.1", port: 8792 };
const MAX_THREADS = 64;

function mappingFiles(layers: Layers): string[] {
  const inFile = [layers.config.mappings ?? []].flat().map((path) => layers.pathInFile(path)!.text);
  const given = layers.first(layers.flag("mappings"), layers.variables.peek("TOUBA_OTEL_MAPPINGS"));
  return (layers.flags.mappings as string[] | undefined) ?? (given ? [given.text] : inFile);
}

export async function readSettings(layers: Layers): Promise<ReadSettings> {
  const files = mappingFiles(layers);
  return {
    mappings: files.length ? (await import("./mappings-file.js")).loadMappings(files) : BUILT_IN_MAPPINGS,
    level: layers.parsed("level", oneOf(["summary", "full"])) ?? "summary",
    strict: layers.isOn("strict"),
    since: layers.parsed("since", parseSince),
    abandonAfterMillis: layers.parsed("abandon-after", parseDuration) ?? 3_600_000,
    threads: layers.parsed("threads", (text, where) => Math.min(parseCount(text, where), MAX_THREADS)),
    resource: resourceOf(layers),
    logLevel: layers.logLevel,
  };
}

export function tokenOf(layers: Layers): string | undefined {
  return (layers.variable("TOUBA_OTEL_TOKEN") ?? layers.secretInFile(layers.config.token, "token"))?.text;
}

function metricsOf(layers: Layers, routes: Routes): WatchSettings["metrics"] {
  const { variables } = layers;
  const whyOff = whyMetricsAreOff(layers);
  if (whyOff) return void variables.passOverAll(/^OTEL_(?:METRICS?|EXPORTER_OTLP_METRICS)_/, whyOff);
  const temporality = layers.firstValid(
    oneOfAnyCase(["cumulative", "delta", "lowmemory"]),
    variables.peek("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"),
  );
  return {
    destination: metricsDestination(layers, routes),
    intervalMillis: layers.firstValid(parseCount, variables.peek("OTEL_METRIC_EXPORT_INTERVAL")) ?? 60_000,
    isDelta: temporality !== undefined && temporality !== "cumulative",
  };
}

export async function watchSettings(layers: Layers, paths: string[]): Promise<WatchSettings> {
  const routes = watchRoutes(layers);
  const { destinations, switchedOffBy } = routes;
  for (const destination of destinations)
    if (destination.kind === "file") checkOutputFile(destination.path, "the output file");
  const once = layers.flags.once === true;
  const listen = layers.parsed("listen", parseListen) ?? (once ? "off" : DEFAULT_ADDRESS);
  const inFile = (layers.config.paths ?? []).map((path) => layers.pathInFile(path)!.text);
  const config = layers.setting("config")?.text;
  const watched = paths.length ? paths.map((path) => resolve(path)) : inFile;
  return {
    ...(await readSettings(layers)),
    paths: watched,
    destinations,
    switchedOffBy,
    stateDir: stateDirOf(layers, watched),
    files: { config: config && resolve(config), mappings: mappingFiles(layers).map((path) => resolve(path)) },
    listen: listen === "off" ? undefined : { ...listen, isDefault: listen === DEFAULT_ADDRESS },
    token: tokenOf(layers),
    once,
    abandonOnExit: layers.isOn("abandon-on-exit"),
    flushIntervalMillis: layers.parsed("flush-interval", parseDuration) ?? 1000,
    drainTimeoutMillis: layers.parsed("drain-timeout", parseDuration) ?? 20_000,
    retention: layers.parsed("retention", parseRetention) ?? DEFAULT_RETENTION_MILLIS,
    maxStoreBytes: layers.parsed("max-store-size", parseSize) ?? 1024 * MIB,
    journalLimitBytes: layers.parsed("journal-limit", parseSize) ?? 512 * MIB,
    metrics: metricsOf(layers, routes),
  };
}
