// OpenTelemetry's variables that switch an export on or off.
import type { Layers } from "./layers.js";
import { exporterAmong, oneOfAnyCase } from "./values.js";
import type { Given } from "./variables.js";

const SDK_DISABLED = "OTEL_SDK_DISABLED";
const TRACES_EXPORTER = "OTEL_TRACES_EXPORTER";

/** Only `true` is true. A bad value is false, and does not give way to another variable, which could be less safe. */
export function isTrue(layers: Layers, ...candidates: (Given | undefined)[]): boolean {
  const [given, ...others] = candidates.filter((each) => each !== undefined);
  for (const other of others) layers.variables.noteUnused(other, `${given!.where} overrides it`);
  return layers.firstValid(oneOfAnyCase(["true", "false"]), given) === "true";
}

export const isSdkDisabled = (layers: Layers): boolean => isTrue(layers, layers.variables.peek(SDK_DISABLED));

/** The variable, as `NAME=value`, that keeps spans from every network destination but that of `--endpoint`. */
export function spansSwitchedOffBy(layers: Layers): string | undefined {
  if (isSdkDisabled(layers)) {
    layers.variables.noteUnused({ where: TRACES_EXPORTER }, `${SDK_DISABLED} overrides it`);
    return `${SDK_DISABLED}=true`;
  }
  const exporter = layers.firstValid(exporterAmong(["otlp", "none"]), layers.variables.peek(TRACES_EXPORTER));
  return exporter === "none" ? `${TRACES_EXPORTER}=none` : undefined;
}

/** Undefined when metrics are exported over OTLP. */
export function whyMetricsAreOff(layers: Layers): string | undefined {
  if (layers.value("metrics-exporter") !== "otlp") return "metrics are exported only with OTEL_METRICS_EXPORTER=otlp";
  if (!isSdkDisabled(layers)) return undefined;
  const reason = `${SDK_DISABLED}=true switches the export of metrics off`;
  layers.variables.revoke("OTEL_METRICS_EXPORTER", reason);
  return reason;
}
