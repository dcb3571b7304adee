import http from "node:http";
import https from "node:https";
import net from "node:net";
import { listen } from "./clients.js";

/** A name that only the proxy knows. */
export const FAR_HOST = "backend.test";

/** A proxy on loopback that takes every host to be loopback. With `status` it refuses, quoting the credentials. */
export async function startProxy({ status = 0, tls = undefined as https.ServerOptions | undefined } = {}) {
  const requests: http.IncomingMessage[] = [];
  const server = tls ? https.createServer(tls) : http.createServer();
  server.on("request", (request, response) => {
    requests.push(request);
    const { "proxy-authorization": login, ...headers } = request.headers;
    if (status) return void response.writeHead(status).end(`denied ${login} ${atob(login?.slice(6) ?? "")}`);
    const { port, pathname: path } = new URL(request.url);
    const onward = http.request({ host: "127.0.0.1", port, path, method: request.method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  server.on("connect", (request, socket) => {
    requests.push(request);
    if (status) return void socket.end(`HTTP/1.1 ${status} No\r\ncontent-length: 0\r\n\r\n`);
    const onward = net.connect(Number(request.url.split(":").at(-1)), "127.0.0.1");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(onward.on("error", () => socket.destroy())).pipe(socket);
  });
  const { port } = await listen(server);
  const origin = `${tls ? "https" : "http"}://127.0.0.1:${port}`;
  return { requests, origin, url: origin.replace("//", "//ann:open%40sesame@") };
}
