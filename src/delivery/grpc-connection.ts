// grpc-js closes a connection only gracefully, which a silent one never completes, and its own tunnel hides what the
// proxy answered. So each socket that it dials passes through here, by way of the credentials' connector.
import { once } from "node:events";
import http from "node:http";
import { isIP, type Socket } from "node:net";
import tls from "node:tls";
import { type ChannelCredentials, Client, compressionAlgorithms, credentials } from "@grpc/grpc-js";
import { USER_AGENT } from "./attempts.js";
import type { OtlpDestination } from "./destination.js";
import { MAX_RESPONSE_BYTES } from "./export-response.js";
import { failureOf } from "./http-answer.js";
import { type Proxy, refusalByProxy } from "../net/proxy.js";

/** An odd size that no server uses as its limit, so an error that names it is about the answer and not the request. */
export const RECEIVE_LIMIT = MAX_RESPONSE_BYTES + 1;

const authorityOf = ({ hostname, port, protocol }: URL): string =>
  `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;

async function tunnel(socket: Socket, { url, headers }: Proxy, authority: string): Promise<Socket> {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const toProxy =
    url.protocol === "https:" ? tls.connect({ socket, host, ...(!isIP(host) && { servername: host }) }) : socket;
  const request = http.request({
    method: "CONNECT",
    path: authority,
    headers: { host: authority, connection: "keep-alive", ...headers },
    createConnection: () => toProxy,
  });
  const [{ statusCode }, , head] = (await once(request.end(), "connect")) as [http.IncomingMessage, Socket, Buffer];
  if (statusCode !== 200) throw new Error(refusalByProxy(statusCode));
  if (head.length) toProxy.unshift(head);
  return toProxy;
}

/** A channel that shares no connection with another, and that can be cut off. */
export class GrpcConnection {
  readonly client: Client;
  /** How often the backend has been reached, TLS included. */
  connections = 0;
  /** Why the last tunnel or handshake failed. */
  failure: string | undefined;
  readonly #sockets = new Set<Socket>();
  #isClosed = false;

  constructor(destination: OtlpDestination, proxy: Proxy | undefined) {
    const authority = authorityOf(new URL(destination.url));
    const target = proxy ? authorityOf(proxy.url) : authority;
    this.client = new Client(`dns:${target}`, this.#credentials(destination, proxy, authority), {
      "grpc.primary_user_agent": USER_AGENT,
      "grpc.default_authority": authority,
      "grpc.enable_retries": 0,
      "grpc.enable_http_proxy": 0,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.service_config_disable_resolution": 1,
      "grpc.max_receive_message_length": RECEIVE_LIMIT,
      "grpc.default_compression_algorithm": compressionAlgorithms[destination.gzip ? "gzip" : "identity"],
    });
  }

  get isOpen(): boolean {
    return this.connections > 0 && this.#sockets.size > 0;
  }

  close(): void {
    this.#isClosed = true;
    this.client.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #credentials({ url, tls: pems }: OtlpDestination, proxy: Proxy | undefined, authority: string): ChannelCredentials {
    const pem = (text: string | undefined): Buffer | null => (text ? Buffer.from(text) : null);
    const made = url.startsWith("https:")
      ? credentials.createSsl(pem(pems.ca), pem(pems.key), pem(pems.cert))
      : credentials.createInsecure();
    const createConnector = made._createSecureConnector.bind(made);
    made._createSecureConnector = (_, ...rest) => {
      const connector = createConnector({ scheme: "dns", path: authority }, ...rest);
      const secure = connector.connect.bind(connector);
      connector.connect = async (socket) => {
        if (this.#isClosed) throw new Error("the client is closed");
        this.#sockets.add(socket.on("error", () => undefined).once("close", () => this.#sockets.delete(socket)));
        try {
          const secured = await secure(proxy ? await tunnel(socket, proxy, authority) : socket);
          this.connections++;
          return secured;
        } catch (error) {
          this.failure = failureOf(error as Error);
          throw error;
        }
      };
      return connector;
    };
    return made;
  }
}
