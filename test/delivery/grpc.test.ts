import { ServerCredentials, status } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import { makeCertificate } from "../support/certificates.js";
import { startCli, until } from "../support/cli.js";
import { convert, lineOf, runsOf, treesIn } from "../support/conversions.js";
import { startGrpcReceiver } from "../support/grpc-receiver.js";
import { assertTrees } from "../support/trees.js";

const runs = runsOf(9, 4);
const stdin = runs.map(lineOf).join("");
const argsFor = (port: number) => ["-", "--protocol", "grpc", "--endpoint", `http://127.0.0.1:${port}`];
const send = (port: number, ...args: string[]) => convert([...argsFor(port), ...args], { stdin });

test.each(["none", "gzip"])(
  "spans arrive with their headers, halved to the server's limit (%s)",
  async (compression) => {
    const receiver = await startGrpcReceiver({ options: { "grpc.max_receive_message_length": 12_000 } });
    const { code } = await send(
      receiver.port,
      "--compression",
      compression,
      "--header",
      "X-Key=a b",
      "--header",
      "tag-bin=AAE=",
    );
    expect([code, receiver.calls.length > 2]).toEqual([0, true]);
    assertTrees(receiver.spans(), treesIn(runs));
    expect(receiver.calls[0].metadata).toMatchObject({
      "x-key": "a b",
      "tag-bin": Buffer.from([0, 1]),
      "user-agent": expect.stringContaining("touba-otel/"),
    });
  },
);

test.each(["CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS"])(
  "%s is retried",
  async (name) => {
    const receiver = await startGrpcReceiver({ answer: ({ index }) => (index ? undefined : { code: status[name] }) });
    expect([(await send(receiver.port)).code, receiver.calls.length]).toEqual([0, 2]);
    assertTrees(receiver.spans(), treesIn(runs));
  },
);

test.each(["UNAVAILABLE", "RESOURCE_EXHAUSTED"])("RetryInfo with %s sets the wait", async (name) => {
  const receiver = await startGrpcReceiver({ answer: () => ({ code: status[name], retryMillis: 42_500 }) });
  const cli = startCli(["convert", ...argsFor(receiver.port)], { stdin });
  expect(await until(() => cli.stderr)).toMatch(/Trying again in 4(2\.[5-9]|[3-6]\.\d) s/);
});

test.each(["UNAUTHENTICATED", "UNIMPLEMENTED", "INTERNAL"])(
  "%s is offered again, and is explained without the key",
  async (name) => {
    const receiver = await startGrpcReceiver({
      answer: ({ index }) => (index ? undefined : { code: status[name], details: "not hunter2" }),
    });
    const { code, stderr } = await send(receiver.port, "--header", "authorization=Bearer hunter2");
    expect([code, receiver.calls.length, stderr]).toEqual([
      0,
      2,
      expect.stringContaining(`gRPC ${name} (not [redacted])`),
    ]);
  },
);

test("a partial rejection is counted and never sent again", async () => {
  const receiver = await startGrpcReceiver({ answer: () => ({ rejected: 2, details: "too old" }) });
  const { code, stderr } = await send(receiver.port);
  expect([code, receiver.calls.length, stderr]).toEqual([1, 1, expect.stringMatching(/rejected 2 spans.*too old/)]);
});

test("an endpoint without a scheme uses TLS, which can be mutual, unless it is called insecure", async () => {
  const [server, client] = [makeCertificate(), makeCertificate()];
  const credentials = ServerCredentials.createSsl(
    client.cert,
    [{ cert_chain: server.cert, private_key: server.key }],
    true,
  );
  const [secure, plain] = [await startGrpcReceiver({ credentials }), await startGrpcReceiver()];
  const files = ["--ca-file", server.certFile, "--cert-file", client.certFile, "--key-file", client.keyFile];
  await convert(["-", "--protocol", "grpc", "--endpoint", `localhost:${secure.port}`, ...files], { stdin });
  const env = {
    OTEL_EXPORTER_OTLP_PROTOCOL: "grpc",
    OTEL_EXPORTER_OTLP_ENDPOINT: `127.0.0.1:${plain.port}`,
    OTEL_EXPORTER_OTLP_INSECURE: "TRUE",
  };
  await convert(["-", "--send"], { stdin, env });
  for (const receiver of [secure, plain]) assertTrees(receiver.spans(), treesIn(runs));
});
