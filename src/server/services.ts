import type { Daemon, Service } from "../daemon/daemon.js";
import { observerOf } from "../metrics/measure.js";
import { meterOf } from "../metrics/meter.js";

/** Starts what the settings ask for beside a daemon, and loads nothing else. */
export async function startServices(daemon: Daemon): Promise<Service[]> {
  const { listen, metrics } = daemon.settings;
  const meter = meterOf(daemon);
  const server = listen && (await (await import("./server.js")).startServer(daemon, listen));
  if (server || metrics) daemon.observer = (run) => observerOf(meter, run);
  const exporter =
    metrics &&
    new (await import("../metrics/exporter.js")).MetricsExporter(meter, () => daemon.settings, daemon.health.log);
  return [server, exporter].filter((service) => service !== undefined);
}
