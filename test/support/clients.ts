import { once } from "node:events";
import type net from "node:net";
import { onTestFinished } from "vitest";
import { openClient } from "../../src/delivery/transport.js";
import { protobufRequests } from "../../src/otlp/request.js";

export const EMPTY_REQUEST = protobufRequests({ "service.name": "shop" })(Buffer.alloc(0));

/** A client in this process, closed after the test. `post` sends a request without spans. */
export async function clientFor(url: string, settings = {}, signal: "traces" | "metrics" = "traces") {
  const defaults = { protocol: "http/protobuf", headers: {}, gzip: false, timeoutMillis: 10_000, tls: {} } as const;
  const client = await openClient({ kind: "otlp", name: "otlp", url, ...defaults, ...settings }, signal);
  onTestFinished(() => client.close());
  return { post: () => client.post(EMPTY_REQUEST) };
}

/** Starts a server on loopback until the test ends. `sockets` holds each connection that it has had. */
export async function listen(server: net.Server) {
  const sockets: net.Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => (sockets.forEach((socket) => socket.destroy()), void server.close()));
  const { port } = server.address() as net.AddressInfo;
  return { port, url: `http://127.0.0.1:${port}`, sockets };
}
