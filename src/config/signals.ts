// Which signals each destination gets: its key `signals`, and OpenTelemetry's switch for logs.
import { type Destination, logsNameOf } from "../delivery/destination.js";
import { UsageError } from "../errors.js";
import type { Layers } from "./layers.js";
import { otlpDestination } from "./otlp-destination.js";
import { processingSetting } from "./processing.js";
import { isSdkDisabled } from "./switches.js";
import { exporterAmong, oneOfAnyCase } from "./values.js";

const LOGS_EXPORTER = "OTEL_LOGS_EXPORTER";

export function signalsOf(layers: Layers, name: string): string[] {
  const given = processingSetting(layers, "signals", name);
  if (!given) return ["traces"];
  return given.text.split(",").map((signal) => oneOfAnyCase(["traces", "logs"])(signal.trim(), given.where));
}

/**
 * `--signals` beats `OTEL_LOGS_EXPORTER`, whose `otlp` adds logs to that destination alone and whose `none` stops all.
 */
function sendsLogs(layers: Layers, name: string): boolean {
  const isListed = signalsOf(layers, name).includes("logs");
  if (name === "otlp" && layers.flag("signals")) return isListed;
  if (name !== "otlp" && !isListed) return false;
  const exporter = layers.firstValid(exporterAmong(["otlp", "none"]), layers.variables.peek(LOGS_EXPORTER));
  return (exporter ? exporter === "otlp" : isListed) && !isSdkDisabled(layers);
}

/** A destination's log records have a queue of their own, `NAME:logs`. Empty if it gets none. */
export function logsDestination(layers: Layers, name: string, file: string | undefined): Destination[] {
  if (file === undefined)
    return sendsLogs(layers, name) ? [{ ...otlpDestination(layers, name, "logs"), name: logsNameOf(name) }] : [];
  const signals = signalsOf(layers, name);
  if (!signals.includes("logs")) return [];
  if (signals.includes("traces"))
    throw new UsageError(`${layers.inFile("", "destinations", name, "signals")!.where}: a file holds only one signal`);
  return [{ kind: "file", name: logsNameOf(name), path: layers.pathInFile(file)!.text }];
}
