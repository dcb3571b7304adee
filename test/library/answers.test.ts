import { expect, test } from "vitest";
import { exportRun } from "../../src/index.js";
import { startReceiver } from "../support/cli.js";
import { partialSuccess } from "../support/receiver.js";

const TRACE = "fixtures/ticket.trace.json";

test.each(["http/protobuf", "http/json"] as const)("over %s, a rejection fails exportRun", async (protocol) => {
  const { url } = await startReceiver({ answer: (request) => partialSuccess(request, 3, "too old") });
  await expect(exportRun(TRACE, { endpoint: url, protocol })).rejects.toThrow(/rejected 3 spans.*too old/);
});

test("a web page fails exportRun", async () => {
  const { url } = await startReceiver({ answer: () => ({ body: "<html>" }) });
  await expect(exportRun(TRACE, { endpoint: url, protocol: "http/json" })).rejects.toThrow("not an OTLP response");
});
