import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { UsageError } from "../../src/errors.js";
import { convert, folderWith, lineOf, runsOf } from "../support/conversions.js";
import { writeJournal } from "../support/journal.js";
import { otlp, settingsOf } from "./resolved.js";

test("watch never appends to a journal", async () => {
  const path = writeJournal(join(folderWith({}), "archive"), runsOf(1, 1));
  for (const given of [{ flags: { out: path } }, { file: `destinations: {copy: {file: "${path}"}}` }])
    await expect(settingsOf(given)).rejects.toThrow(`${path} is a database`);
});

test("a flag beats the environment, which beats the config file", async () => {
  const file =
    "service_name: file\nabandon_after: 1s\ndestinations: {otlp: {endpoint: 'http://a.test/file', headers: {a: file, b: file, c: file}}}";
  const env = {
    OTEL_SERVICE_NAME: "env",
    TOUBA_OTEL_ABANDON_AFTER: "2s",
    ...otlp({ ENDPOINT: "http://a.test/env", HEADERS: "A=env,b=env" }),
  };
  const flags = { "service-name": "flag", "abandon-after": "3s", endpoint: "http://a.test/flag", header: ["a=flag"] };
  const cases = [
    [{ file }, "file", 1000, ["file", "file", "file"]],
    [{ file, env }, "env", 2000, ["env", "env", "file"]],
    [{ file, env, flags }, "flag", 3000, ["flag", "env", "file"]],
  ] as const;
  for (const [given, winner, abandonAfterMillis, [a, b, c]] of cases) {
    const destinations = [{ url: `http://a.test/${winner}/v1/traces`, headers: { a, b, c } }];
    expect(await settingsOf(given)).toMatchObject({
      resource: { "service.name": winner },
      abandonAfterMillis,
      destinations,
    });
  }
});

test.each([
  [{}, { url: "http://localhost:4318/v1/traces", protocol: "http/protobuf", gzip: false, timeoutMillis: 10_000 }],
  [{ ENDPOINT: "", PROTOCOL: " " }, { url: "http://localhost:4318/v1/traces" }],
  [{ PROTOCOL: "GRPC" }, { url: "http://localhost:4317/", protocol: "grpc" }],
  [{ ENDPOINT: "https://a.test/otlp/?x=1" }, { url: "https://a.test/otlp/v1/traces?x=1" }],
  [{ ENDPOINT: "https://a.test/v1/traces" }, { url: "https://a.test/v1/traces" }],
  [{ ENDPOINT: "http://a.test", TRACES_ENDPOINT: "http://b.test" }, { url: "http://b.test/" }],
  [{ PROTOCOL: "grpc", ENDPOINT: "a.test:4317" }, { url: "https://a.test:4317/" }],
  [{ PROTOCOL: "grpc", ENDPOINT: "dns:///a.test:4317" }, { url: "https://a.test:4317/" }],
  [{ PROTOCOL: "grpc", ENDPOINT: "dns:a.test:4317", INSECURE: "true" }, { url: "http://a.test:4317/" }],
  [{ PROTOCOL: "grpc", ENDPOINT: "DNS:///[::1]:4317" }, { url: "https://[::1]:4317/" }],
  [{ PROTOCOL: "grpc", ENDPOINT: "dns:4317" }, { url: "https://dns:4317/" }],
  [
    { HEADERS: "a=1", TRACES_HEADERS: "Authorization=Basic%20eA==, b = 2" },
    { headers: { authorization: "Basic eA==", b: "2" } },
  ],
  [
    { COMPRESSION: "none", TRACES_COMPRESSION: "gzip", TIMEOUT: "250" },
    { gzip: true, timeoutMillis: 250 },
  ],
  [{ TIMEOUT: "0" }, { timeoutMillis: 2 ** 31 - 1 }],
])("OTEL_EXPORTER_OTLP_ %j", async (variables, destination) => {
  expect((await settingsOf({ env: otlp(variables) })).destinations).toMatchObject([destination]);
});

test("OTEL_SERVICE_NAME beats the resource variable, which beats the file", async () => {
  const [file, OTEL_RESOURCE_ATTRIBUTES] = [
    "service_name: file\nresource_attributes: {a: file, b: file}",
    "service.name=listed,a=x%2Cy",
  ];
  expect((await settingsOf({ file, env: { OTEL_RESOURCE_ATTRIBUTES } })).resource).toMatchObject({
    "service.name": "listed",
    a: "x,y",
    b: "file",
  });
  expect(
    (await settingsOf({ env: { OTEL_RESOURCE_ATTRIBUTES, OTEL_SERVICE_NAME: "named" } })).resource["service.name"],
  ).toBe("named");
});

test("a faulty OTEL_RESOURCE_ATTRIBUTES is reported and discarded whole", async () => {
  const { code, spans, stderr } = await convert(["-"], {
    stdin: lineOf(runsOf(1, 1)[0]),
    env: { OTEL_RESOURCE_ATTRIBUTES: "a=1,b" },
  });
  expect([code, spans[0].resource.a, stderr]).toEqual([
    0,
    undefined,
    expect.stringContaining("OTEL_RESOURCE_ATTRIBUTES: entry 2"),
  ]);
});

describe("the config file", () => {
  test("takes secrets from variables and files, and paths from its own folder", async () => {
    const file = `
      state_dir: ~/state
      paths: [.touba]
      token: {file: key}
      destinations:
        a: {endpoint: {env: URL}, timeout: 52w, headers: {authorization: {file: key, prefix: "Bearer "}}}
        b: {file: out.jsonl}`;
    const { folder, ...settings } = await settingsOf({ file, env: { URL: "http://a.test" } });
    expect(settings).toMatchObject({
      stateDir: join(homedir(), "state"),
      paths: [join(folder, ".touba")],
      token: "hunter2",
      destinations: [
        {
          name: "a",
          url: "http://a.test/v1/traces",
          timeoutMillis: 2 ** 31 - 1,
          headers: { authorization: "Bearer hunter2" },
        },
        { name: "b", path: join(folder, "out.jsonl") },
      ],
    });
  });

  test("keeps numbers as they were typed where text is wanted", async () => {
    const file =
      "drain_timeout: 0\nresource_attributes: {v: 1.10, on: true}\ndestinations: {otlp: {headers: {id: 007}}}";
    expect(await settingsOf({ file })).toMatchObject({
      drainTimeoutMillis: 0,
      resource: { v: "1.10", on: "true" },
      destinations: [{ headers: { id: "007" } }],
    });
  });

  test.each(["a: {endpoint: 'http://a.test', headers: {key: of-a}}", "otlp: {file: out}"])(
    "with %s gives way to --endpoint",
    async (entry) => {
      const { destinations } = await settingsOf({
        file: `destinations: {${entry}}`,
        flags: { endpoint: "http://b.test" },
      });
      expect(destinations.map(({ url, headers }) => [url, headers])).toEqual([["http://b.test/v1/traces", {}]]);
    },
  );
});

const grpc = (endpoint: string) => ({ flags: { endpoint, protocol: "grpc" } });
const header = (line: string) => `destinations:\n  otlp:\n    headers:\n      ${line}`;

test.each([
  [{ file: "level: full\nlevle: hunter2" }, "c.yaml:2: levle: is not a known key"],
  [{ file: "level: full\nlevel: hunter2" }, "c.yaml:2: is not valid YAML or JSON (duplicate key)"],
  [{ file: "- hunter2" }, "c.yaml:1: the file"],
  [{ file: "token: 'hunter2" }, "c.yaml:1: is not valid YAML"],
  [{ file: "token: *hunter2" }, "c.yaml: has an alias"],
  [{ file: "token: !env hunter2" }, "c.yaml:1: is not valid YAML or JSON (tag resolve failed)"],
  [{ file: "\nretention: soon" }, 'c.yaml:2: retention: "soon" is not'],
  [{ file: "service_name:" }, "c.yaml:1: service_name: has no value"],
  [{ file: "level:full\nstrict: true" }, "a colon and a space"],
  [{ file: "strict: hunter2" }, "c.yaml:1: strict: must be true or false"],
  [{ file: "threads: 0" }, "c.yaml:1: threads: Too small"],
  [{ file: "destinations:\n  a: {protocol: grpc}" }, "c.yaml:2: destinations.a: needs an endpoint or a file"],
  [{ file: "destinations:\n  a: {file: x, timeout: 1s}" }, "takes no other key"],
  [{ file: "destinations: {a: {file: x}}", flags: { header: ["a=hunter2"] } }, "--header: applies to"],
  [{ file: header("key: {env: UNSET}") }, "c.yaml:4: destinations.otlp.headers.key: the variable UNSET is not set"],
  [{ file: header("key: {file: empty}") }, "empty is empty"],
  [{ file: header("key: {file: missing}") }, "no such file"],
  [{ file: header("key: {evn: hunter2}") }, "c.yaml:4: destinations.otlp.headers.key"],
  [{ file: header("key: Bearer ${env:hunter2}") }, "write {env: NAME}"],
  [{ file: header("{Authorization Bearer hunter2}") }, "c.yaml:4: destinations.otlp.headers.*"],
  [{ file: header('key: "hunter2\\nmore: 1"') }, "holds a line break"],
  [{ file: "destinations: {otlp: {tls: {ca_file: key}}}" }, "is not a PEM file"],
  [
    { env: otlp({ ENDPOINT: "https://a.test", CLIENT_KEY: "-----BEGIN PRIVATE KEY-----\nhunter2" }) },
    "must be the path of a file",
  ],
  [{ env: otlp({ HEADERS: "Bearer hunter2" }) }, "OTEL_EXPORTER_OTLP_HEADERS: entry 1 is not key=value"],
  [{ env: otlp({ HEADERS: "Bearer hunter2==" }) }, "a header's name"],
  [{ env: otlp({ HEADERS: "a=hunter2%" }) }, "%25"],
  [{ env: otlp({ ENDPOINT: "http://ann:hunter2%@a.test" }) }, "%25"],
  [{ env: otlp({ ENDPOINT: "ftp://ann:hunter2@a.test" }) }, "must be a URL"],
  [{ flags: { protocol: "http" } }, "one of http/protobuf, http/json, grpc"],
  [{ env: { TOUBA_OTEL_STRICT: "yes" } }, 'TOUBA_OTEL_STRICT: "yes" is not true or false'],
  [{ flags: { "log-level": "constructor" } }, "--log-level"],
  [{ flags: { compression: "zstd" } }, "--compression"],
  [{ env: otlp({ ENDPOINT: "https://a.test", CERTIFICATE: "missing.pem" }) }, "no such file"],
  [{ env: otlp({ TRACES_ENDPOINT: "hunter2", ENDPOINT: "http://a.test" }) }, "must be a URL"],
  [{ env: otlp({ ENDPOINT: "dns:///a.test:4317" }) }, "needs the protocol grpc"],
  [grpc("unix:///run/hunter2.sock"), "unix: targets are not supported"],
  [grpc("unix:hunter2.sock"), "unix: targets are not supported"],
  [grpc("ipv4:127.0.0.1:4317"), "ipv4: targets are not supported"],
  [grpc("dns://hunter2.test/a.test:4317"), "names a DNS server is not supported"],
  [grpc("dns:///https://hunter2.test"), "must be dns:///HOST:PORT"],
  [grpc("dns:///"), "must be dns:///HOST:PORT"],
  [{ flags: { "state-dir": "app/.touba/otel" } }, "inside .touba"],
  [{ flags: { "service-name": "é".repeat(9000) } }, "16 KiB"],
])("a mistake is named, and no secret with it (%#)", async (given, message) => {
  const error = await settingsOf(given).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain("hunter2");
});
