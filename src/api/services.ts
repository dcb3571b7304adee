import type { Daemon, Service } from "../daemon/daemon.js";

/** Starts what the settings ask for beside a daemon, and loads nothing else. */
export async function startServices(daemon: Daemon): Promise<Service[]> {
  const { listen, metrics: push } = daemon.settings;
  if (!listen && !push) return [];
  const metrics = new (await import("../daemon/metrics/metrics.js")).Metrics(daemon);
  const server = listen && (await (await import("./server.js")).startServer(daemon, listen, metrics));
  if (!server && !push) return [];
  await metrics.start();
  // The server closes first, so that the last export holds the last posted run.
  const close = (): Promise<void> => Promise.resolve(server?.close()).finally(() => metrics.close());
  return [{ ...server, close }];
}
