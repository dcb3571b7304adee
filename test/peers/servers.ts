// The real programs. Each listens on loopback only, and gets none of the developer's variables, proxies included.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempFolder, until } from "../support/cli.js";
import { answers, freePort, start } from "../support/processes.js";
import { peerProgram } from "../support/tools.js";

export const PATIENCE = 180_000;
export const GATEWAY_KEY = "Bearer only-the-gateway-knows-this";

const NO_METRICS = { metrics: { level: "none" } };
const loopback = async () => `127.0.0.1:${await freePort()}`;

/** Jaeger is built on the Collector, so both start alike. Later configurations are laid over earlier ones. */
async function serve(program: "otelcol" | "jaeger", configs: (string | object)[], env = {}) {
  const paths = [...configs, { service: { telemetry: NO_METRICS } }].map((config) => {
    if (typeof config === "string") return config;
    const path = join(tempFolder(), "config.json");
    writeFileSync(path, JSON.stringify(config));
    return path;
  });
  let server: ReturnType<typeof start>;
  const begin = async () => {
    server = start(
      peerProgram(program),
      paths.flatMap((path) => ["--config", path]),
      { env },
    );
    await until(() => server.alive() && server.output().includes("Everything is ready"), PATIENCE);
  };
  await begin();
  return {
    /** Starts it again after `stop`, on the same ports. */
    start: begin,
    stop: (signal?: NodeJS.Signals) => server.stop(signal),
    log: () => server.output(),
  };
}

export const startCollector = (...configs: (string | object)[]) => serve("otelcol", configs);

/** A Collector that runs deploy/collector.yaml. `flags` make a sidecar send to it. */
export async function startGateway(backendUrl: string, changes: object = {}) {
  const [http, grpc] = [await loopback(), await loopback()];
  const ports = { receivers: { otlp: { protocols: { http: { endpoint: http }, grpc: { endpoint: grpc } } } } };
  const env = { BACKEND_ENDPOINT: backendUrl, BACKEND_AUTHORIZATION: GATEWAY_KEY };
  const gateway = await serve("otelcol", ["deploy/collector.yaml", ports, changes], env);
  const flags = (protocol: string) => [
    "--endpoint",
    `http://${protocol === "grpc" ? grpc : http}`,
    "--protocol",
    protocol,
  ];
  return { ...gateway, url: `http://${http}`, flags };
}

/** It answers only once the spans are on disk, so that it can be restarted. */
export async function startJaeger() {
  const [otlp, query, folder] = [await loopback(), await loopback(), tempFolder()];
  const badger = { directories: { keys: folder, values: folder }, ephemeral: false };
  const config = {
    receivers: { otlp: { protocols: { http: { endpoint: otlp } } } },
    exporters: { jaeger_storage_exporter: { trace_storage: "disk" } },
    extensions: {
      jaeger_storage: { backends: { disk: { badger } } },
      jaeger_query: {
        storage: { traces: "disk" },
        enable_tracing: false,
        http: { endpoint: query },
        grpc: { endpoint: await loopback() },
      },
    },
    service: {
      extensions: ["jaeger_storage", "jaeger_query"],
      pipelines: { traces: { receivers: ["otlp"], exporters: ["jaeger_storage_exporter"] } },
    },
  };
  const jaeger = await serve("jaeger", [config]);
  return { ...jaeger, url: `http://${otlp}`, api: `http://${query}/api` };
}

export async function startPhoenix() {
  const [port, folder] = [await freePort(), tempFolder()];
  const env = {
    HOME: folder,
    PHOENIX_WORKING_DIR: folder,
    PHOENIX_HOST: "127.0.0.1",
    PHOENIX_PORT: `${port}`,
    PHOENIX_TELEMETRY_ENABLED: "false",
    PHOENIX_ALLOW_EXTERNAL_RESOURCES: "false",
    PHOENIX_DISABLE_AGENT_ASSISTANT: "true",
    PHOENIX_ENABLE_MCP_SERVER: "false",
    PHOENIX_ALLOWED_SANDBOX_PROVIDERS: "NONE",
  };
  const server = start(peerProgram("phoenix", "python"), ["test/peers/phoenix/serve.py", "serve"], { env });
  const url = `http://127.0.0.1:${port}`;
  await until(() => server.alive() && answers(`${url}/healthz`), PATIENCE);
  return { url };
}
