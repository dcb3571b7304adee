// Which destinations there are. `otlp-destination.ts` sets up each one that has an endpoint.
import { resolve } from "node:path";
import { type Destination, logsNameOf, type OtlpDestination } from "../delivery/destination.js";
import { UsageError } from "../errors.js";
import type { Layers } from "./layers.js";
import { otlpDestination } from "./otlp-destination.js";
import { variableLayer } from "./otlp-layers.js";
import { processingOf } from "./processing.js";
import type { DestinationConfig } from "./schema.js";
import { flagsOf, keyPathOf } from "./setting.js";
import { logsDestination, signalsOf } from "./signals.js";
import { spansSwitchedOffBy } from "./switches.js";
import { DESTINATION, PROCESSING } from "./table.js";

/** The variables that set up the spans' destination. */
const SPANS_VARIABLES = /^OTEL_(?:EXPORTER_OTLP_(?!METRICS_|LOGS_)|TRACES_SAMPLER)/;

const PROCESSING_KEYS = Object.entries(PROCESSING).flatMap(([name, setting]) => keyPathOf(name, setting));

/** The destinations of spans, after `OTEL_SDK_DISABLED` and `OTEL_TRACES_EXPORTER` have been applied. */
export interface Routes {
  destinations: Destination[];
  /** The names of the network destinations, with those that are switched off. */
  networkNames: string[];
  /** The variable, as `NAME=value`, that has taken network destinations out of `destinations`. */
  switchedOffBy: string | undefined;
}

const hasEndpointVariable = (layers: Layers): boolean =>
  (["traces", "general"] as const).some((kind) => variableLayer(layers, kind).get("endpoint"));

/** Whether any layer gives the destination named `otlp` an endpoint. */
export function namesEndpoint(layers: Layers): boolean {
  return Boolean(layers.flag("endpoint") ?? layers.config.destinations?.otlp?.endpoint) || hasEndpointVariable(layers);
}

/** The config file's destinations. An endpoint in a flag or a variable replaces them all, unless one is named `otlp`. */
function entriesOf(layers: Layers): [string, DestinationConfig][] {
  const listed = layers.config.destinations ?? {};
  const hasDefault = listed.otlp !== undefined && listed.otlp.file === undefined;
  const isOverridden = (layers.flag("endpoint") ?? hasEndpointVariable(layers)) && !hasDefault;
  if (isOverridden || !Object.keys(listed).length) return [["otlp", {}]];
  const misplaced = hasDefault
    ? undefined
    : flagsOf({ ...DESTINATION, ...PROCESSING }).find((flag) => layers.flag(flag));
  if (misplaced)
    throw new UsageError(
      `--${misplaced}: applies to --endpoint or to a destination named otlp; set it in the config file`,
    );
  for (const [name, config] of Object.entries(listed)) {
    const { where } = layers.inFile("", "destinations", name)!;
    if (
      config.file !== undefined &&
      Object.keys(config).some((key) => key !== "file" && !PROCESSING_KEYS.includes(key))
    )
      throw new UsageError(`${where}: a file destination takes no other key but ${PROCESSING_KEYS.join(", ")}`);
    if (config.file === undefined && config.endpoint === undefined && name !== "otlp")
      throw new UsageError(`${where}: needs an endpoint or a file`);
  }
  return Object.entries(listed);
}

const withProcessing = (destination: Destination, processing: Destination["processing"]): Destination =>
  processing ? { ...destination, processing } : destination;

/** A destination that is switched off is not set up, so a key that it lacks or a bad endpoint stops nothing. */
function sendingRoutes(layers: Layers): Routes {
  const entries = entriesOf(layers);
  const networkNames = entries.filter(([, { file }]) => file === undefined).map(([name]) => name);
  const switchable = networkNames.filter((name) => name !== "otlp" || !layers.flag("endpoint"));
  const switchedOffBy = switchable.length ? spansSwitchedOffBy(layers) : undefined;
  const off = switchedOffBy ? switchable : [];
  const destinations = entries
    .filter(([name]) => !off.includes(name) && signalsOf(layers, name).includes("traces"))
    .map(([name, { file }]): Destination =>
      file === undefined
        ? otlpDestination(layers, name, "traces")
        : { kind: "file", name, path: layers.pathInFile(file)!.text },
    )
    .map((destination) => withProcessing(destination, processingOf(layers, destination.name)));
  if (off.includes("otlp")) layers.variables.noteAllUnused(SPANS_VARIABLES, `${switchedOffBy} switches the export off`);
  return { destinations, networkNames, switchedOffBy };
}

/** Where a one-shot command or call sends spans. The list is empty if all of it is switched off, which is warned of. */
export function sendingDestinations(layers: Layers): Destination[] {
  const { destinations, networkNames, switchedOffBy } = sendingRoutes(layers);
  const off = networkNames.filter((name) => !destinations.some((each) => each.name === name));
  if (switchedOffBy) layers.warn("switched_off", `${switchedOffBy} is set, so no span is sent to ${off.join(", ")}`);
  return destinations;
}

/** Where log records go. `sends` is false when the only output is `--out` or standard output. */
export function logsDestinations(layers: Layers, sends: boolean): Destination[] {
  if (!sends && layers.flag("signals"))
    throw new UsageError("--signals: applies to --endpoint or to a destination named otlp");
  const destinations = sends
    ? entriesOf(layers).flatMap(([name, { file }]) => logsDestination(layers, name, file))
    : [];
  if (!destinations.some(({ name }) => name === logsNameOf("otlp")))
    layers.variables.noteAllUnused(
      /^OTEL_(?:LOGS_EXPORTER|EXPORTER_OTLP_LOGS_)/,
      "no logs go to an endpoint named otlp",
    );
  return destinations;
}

export function watchRoutes(layers: Layers): Routes {
  const out = layers.flag("out")?.text;
  const routes: Routes =
    out === undefined || layers.flag("endpoint")
      ? sendingRoutes(layers)
      : { destinations: [], networkNames: [], switchedOffBy: undefined };
  const { variables } = layers;
  if (!routes.networkNames.includes("otlp"))
    variables.noteAllUnused(SPANS_VARIABLES, "it applies only to an endpoint named otlp, and spans go elsewhere");
  // If these two apply to any destination, they are on record as used, and this reason is never shown.
  variables.noteAllUnused(/^OTEL_(?:SDK_DISABLED|TRACES_EXPORTER)$/, "it does not apply to --endpoint or to files");
  if (out === undefined) return routes;
  const file = withProcessing(
    { kind: "file", name: "file", path: out === "-" ? out : resolve(out) },
    layers.flag("endpoint") ? undefined : processingOf(layers),
  );
  return { ...routes, destinations: [...routes.destinations.filter(({ name }) => name !== "file"), file] };
}

/** Metrics go where the OTEL_ variables say, or else to the first destination that has an endpoint. */
export function metricsDestination(layers: Layers, { destinations, networkNames }: Routes): OtlpDestination {
  const hasOwn = variableLayer(layers, "metrics").get("endpoint") ?? networkNames.includes("otlp");
  const ofSpans = networkNames.find((each) => signalsOf(layers, each).includes("traces"));
  const name = (hasOwn ? undefined : (ofSpans ?? networkNames[0])) ?? "otlp";
  if (name !== "otlp") {
    const reason = `it applies only to an endpoint named otlp, and metrics go to ${name}`;
    layers.variables.noteAllUnused(/^OTEL_EXPORTER_OTLP_METRICS_/, reason);
  }
  const takesSpans = destinations.some((each) => each.kind === "otlp" && each.name === name);
  return otlpDestination(layers, name, "metrics", takesSpans);
}
