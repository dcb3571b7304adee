import { expect, test } from "vitest";
import { Layers } from "../../src/config/layers.js";
import { replaySettings } from "../../src/config/replay-settings.js";
import { tempFolder } from "../support/cli.js";
import { put } from "../support/shapes.js";

const TARGET = "https://a.test/v1/traces";
const queue = (name, target, protocol = "http/protobuf") => ({ name, target, protocol, configured: true });

/** Nothing is started, so no address here is contacted. */
async function destinationsOf(flags, env, destinations, queues = [queue("otlp", TARGET)]) {
  const config = destinations && put(tempFolder(), "c.json", { destinations });
  const layers = await Layers.load({ ...flags, config, "state-dir": tempFolder() }, env, () => undefined);
  return (await replaySettings(layers, tempFolder(), {} as never, queues as never, [])).destinations;
}

test("the remembered endpoint gets no other destination's key", async () => {
  const listed = { otlp: {}, vendor: { endpoint: "https://b.test", headers: { key: "of-vendor" } } };
  const queues = [queue("otlp", TARGET), queue("file", "standard output", "file")];
  expect(JSON.stringify(await destinationsOf({ out: "-" }, {}, listed, queues))).not.toContain("of-vendor");
});

test("a key without an endpoint goes to the remembered one, not to the default", async () => {
  const destinations = await destinationsOf({}, {}, { otlp: { headers: { key: "of-a" } } });
  expect(destinations).toMatchObject([{ url: TARGET, headers: { key: "of-a" } }]);
});

test("a switch stops a replay to the remembered endpoint, but not to that of a flag", async () => {
  const env = { OTEL_SDK_DISABLED: "true" };
  await expect(destinationsOf({}, env, undefined)).rejects.toThrow("OTEL_SDK_DISABLED=true is set");
  expect(await destinationsOf({ endpoint: TARGET }, env, undefined)).toMatchObject([{ url: TARGET }]);
});
