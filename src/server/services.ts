import type { Daemon, Service } from "../daemon/daemon.js";

/** Starts what the settings ask for beside a daemon, and loads nothing else. */
export async function startServices(daemon: Daemon): Promise<Service[]> {
  const { listen } = daemon.settings;
  const server = listen && (await (await import("./server.js")).startServer(daemon, listen));
  return server ? [server] : [];
}
