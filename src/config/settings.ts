// Flags, variables and the config file become complete settings here. Nothing further in reads any of them.
import { resolve } from "node:path";
import type { WatchSettings } from "../daemon/settings.js";
import type { ReadSettings } from "../ingest/settings.js";
import { BUILT_IN_MAPPINGS } from "../formats/index.js";
import { logsDestinations, metricsDestination, type Routes, watchRoutes } from "./destinations.js";
import type { Layers } from "./layers.js";
import { projectResourcesOf, resourceOf } from "./resource.js";
import { stateDirOf } from "./state-dir.js";
import { whyMetricsAreOff } from "./switches.js";
import { READING, WATCHING } from "./table.js";
import { oneOfAnyCase, parseCount } from "./values.js";
import { checkOutputFile } from "./written-paths.js";

function mappingFiles(layers: Layers): string[] {
  const inFile = layers.pathsInFile("mappings") ?? [];
  const given = layers.first(layers.flag("mappings"), layers.variables.peek("TOUBA_OTEL_MAPPINGS"));
  return (layers.flags.mappings as string[] | undefined) ?? (given ? [given.text] : inFile);
}

export async function readSettings(layers: Layers): Promise<ReadSettings> {
  const files = mappingFiles(layers);
  return {
    mappings: files.length ? (await import("./mappings-file.js")).loadMappings(files) : BUILT_IN_MAPPINGS,
    ...layers.fields(READING),
    resource: resourceOf(layers),
    logLevel: layers.logLevel,
  };
}

function metricsOf(layers: Layers, routes: Routes): WatchSettings["metrics"] {
  const { variables } = layers;
  const whyOff = whyMetricsAreOff(layers);
  if (whyOff) return void variables.noteAllUnused(/^OTEL_(?:METRICS?|EXPORTER_OTLP_METRICS)_/, whyOff);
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
  const forLogs = logsDestinations(layers, !layers.flag("out") || layers.flag("endpoint") !== undefined);
  const routes = watchRoutes(layers);
  const { switchedOffBy } = routes;
  const destinations = [...routes.destinations, ...forLogs];
  for (const destination of destinations)
    if (destination.kind === "file") checkOutputFile(destination.path, "the output file");
  const once = layers.flags.once === true;
  const isDefault = !layers.setting("listen");
  const listen = once && isDefault ? "off" : layers.value("listen");
  const config = layers.setting("config")?.text;
  const watched = paths.length ? paths.map((path) => resolve(path)) : (layers.pathsInFile("paths") ?? []);
  return {
    ...(await readSettings(layers)),
    ...layers.fields(WATCHING),
    paths: watched,
    projects: projectResourcesOf(layers),
    destinations,
    logs: forLogs.length > 0,
    switchedOffBy,
    stateDir: stateDirOf(layers, watched),
    files: { config: config && resolve(config), mappings: mappingFiles(layers).map((path) => resolve(path)) },
    listen: listen === "off" ? undefined : { ...listen, isDefault },
    token: layers.setting("token")?.text,
    once,
    metrics: metricsOf(layers, routes),
  };
}
