import { expect, test } from "vitest";
import { makeCertificate } from "../support/certificates.js";
import { otlp, settingsOf } from "./resolved.js";

const [A, B] = ["https://a.test", "https://b.test"];
const inFile = (entry: object) => JSON.stringify({ destinations: { otlp: entry } });
const withMetrics = ({ env = {}, ...rest }) =>
  settingsOf({ ...rest, env: { OTEL_METRICS_EXPORTER: "otlp", ...otlp(env) } });

const [KEY, NONE, OWN] = [{ key: "hunter2" }, {}, { key: "own" }];
const [HEADERS, header] = ["key=hunter2", ["key=hunter2"]];

test.each([
  ["metrics elsewhere", { env: { ENDPOINT: A, HEADERS, METRICS_ENDPOINT: B } }, KEY, NONE, 1],
  ["metrics on another port", { env: { ENDPOINT: A, HEADERS, METRICS_ENDPOINT: `${A}:8443` } }, KEY, NONE, 1],
  ["metrics without TLS", { env: { ENDPOINT: A, HEADERS, METRICS_ENDPOINT: "http://a.test" } }, KEY, NONE, 1],
  ["metrics on the same origin", { env: { ENDPOINT: A, HEADERS, METRICS_ENDPOINT: `${A}:443/m` } }, KEY, KEY, 0],
  ["flags", { flags: { endpoint: A, header }, env: { METRICS_ENDPOINT: B } }, KEY, NONE, 1],
  ["a flag and a variable", { flags: { endpoint: A }, env: { HEADERS, METRICS_ENDPOINT: B } }, KEY, NONE, 1],
  ["the default endpoint", { env: { HEADERS, METRICS_ENDPOINT: B } }, KEY, NONE, 1],
  ["default ports", { env: { HEADERS, TRACES_PROTOCOL: "grpc" } }, KEY, KEY, 0],
  ["a file", { file: inFile({ endpoint: A, headers: KEY }), env: { METRICS_ENDPOINT: B } }, KEY, NONE, 1],
  ["own key", { env: { ENDPOINT: A, HEADERS, METRICS_ENDPOINT: B, METRICS_HEADERS: "key=own" } }, KEY, OWN, 0],
  ["own key against a flag", { flags: { endpoint: A, header }, env: { METRICS_HEADERS: "key=own" } }, KEY, OWN, 0],
  ["the spans' own variables", { env: { TRACES_ENDPOINT: A, TRACES_HEADERS: HEADERS, ENDPOINT: B } }, KEY, NONE, 0],
  ["metrics left at the default", { env: { TRACES_ENDPOINT: A, HEADERS } }, KEY, NONE, 1],
  ["spans elsewhere", { env: { ENDPOINT: A, HEADERS, TRACES_ENDPOINT: B } }, NONE, KEY, 1],
  ["a flag moves the variables' endpoint", { flags: { endpoint: B }, env: { ENDPOINT: A, HEADERS } }, NONE, NONE, 2],
  ["a flag moves the file's", { flags: { endpoint: B }, file: inFile({ endpoint: A, headers: KEY }) }, NONE, NONE, 2],
  ["a variable moves it", { env: { ENDPOINT: B }, file: inFile({ endpoint: A, headers: KEY }) }, NONE, NONE, 2],
  ["a file without an endpoint", { env: { ENDPOINT: B }, file: inFile({ headers: KEY }) }, KEY, KEY, 0],
  ["a variable for the file's endpoint", { env: { HEADERS }, file: inFile({ endpoint: A }) }, KEY, KEY, 0],
  ["only metrics", { flags: { out: "spans" }, env: { HEADERS, METRICS_ENDPOINT: B } }, undefined, KEY, 0],
  [
    "secrets that are not needed",
    { flags: { endpoint: B }, file: inFile({ endpoint: { env: "UNSET" }, headers: { key: { env: "UNSET" } } }) },
    NONE,
    NONE,
    2,
  ],
])("headers keep to their origin: %s", async (_, given, ofSpans, ofMetrics, warningCount) => {
  const { destinations, metrics, warnings } = await withMetrics(given);
  expect([destinations[0].headers, metrics.destination.headers]).toEqual([ofSpans, ofMetrics]);
  expect(warnings).toHaveLength(warningCount);
  expect(warnings.join()).not.toContain("hunter2");
});

test("the warning names what is withheld, from whom, and the remedy", async () => {
  const file = inFile({ endpoint: A, headers: KEY });
  const { warnings } = await settingsOf({ file, flags: { endpoint: "https://ann:hunter2@b.test/?hunter2" } });
  expect(warnings).toEqual([
    expect.stringMatching(/otlp\.headers: .*otlp\.endpoint, and is not sent to https:\/\/b\.test\. .* --header$/),
  ]);
});

test("a URL's password and query stay with its origin", async () => {
  const ENDPOINT = "https://ann:hunter2@a.test/?key=hunter2";
  const { metrics } = await withMetrics({ env: { ENDPOINT, METRICS_ENDPOINT: B } });
  expect(JSON.stringify(metrics)).not.toContain("hunter2");
});

test("a client certificate is shown only to its origin", async () => {
  const { certFile, keyFile } = makeCertificate();
  for (const given of [
    { flags: { endpoint: A, "cert-file": certFile, "key-file": keyFile } },
    { env: { ENDPOINT: A, CLIENT_CERTIFICATE: certFile, CLIENT_KEY: keyFile } },
    { file: inFile({ endpoint: A, tls: { cert_file: certFile, key_file: keyFile } }) },
  ])
    for (const METRICS_ENDPOINT of [A, B]) {
      const { destinations, metrics } = await withMetrics({ ...given, env: { ...given.env, METRICS_ENDPOINT } });
      expect(destinations[0].tls.key).toContain("PRIVATE KEY");
      expect(metrics.destination.tls).toEqual(METRICS_ENDPOINT === A ? destinations[0].tls : {});
    }
});

test("the metrics' own variables beat the flags", async () => {
  const flags = { endpoint: A, protocol: "grpc", compression: "gzip" };
  const env = { METRICS_PROTOCOL: "http/json", METRICS_COMPRESSION: "none" };
  expect(await withMetrics({ flags, env })).toMatchObject({
    destinations: [{ protocol: "grpc", gzip: true }],
    metrics: { destination: { protocol: "http/json", gzip: false } },
  });
});
