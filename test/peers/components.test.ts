// The Collector's other components, on our output.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { converted, fileOf, idsOf } from "../processing/support.js";
import { runCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { generateRuns } from "../support/standin/index.js";
import { startCollector, startGateway } from "./servers.js";

const thresholdOf = ({ traceState }) => /\bth:(\w+)/.exec(traceState)![1];
const byId = (a, b) => (a.traceId + a.spanId).localeCompare(b.traceId + b.spanId);

/** What the backend gets of a file, with `--sample 0.5` before a Collector that samples too. */
async function sampledTwice(path: string, mode: string, percentage: number) {
  const backend = await startReceiver();
  const gateway = await startGateway(backend.url, {
    processors: { probabilistic_sampler: { mode, sampling_percentage: percentage } },
    service: { pipelines: { traces: { processors: ["probabilistic_sampler"] } } },
  });
  expect(await runCli(["convert", path, "--sample", "0.5", "--endpoint", gateway.url])).toMatchObject({ code: 0 });
  return backend.spans;
}

test("the probabilistic sampler reads our thresholds and our randomness", async () => {
  const path = fileOf([...generateRuns(1, 120)]);
  const ours = await converted(path, "--sample", "0.5");
  expect(new Set(ours.map(thresholdOf))).toEqual(new Set(["0", "8"]));
  const randomnessOf = ({ traceState, traceId }) => /\brv:(\w+)/.exec(traceState)?.[1] ?? traceId.slice(18);

  // To keep a quarter of all, it halves what we halved, and keeps just the runs that we would have kept.
  const equalized = await sampledTwice(path, "equalizing", 25);
  expect(idsOf(equalized)).toEqual(idsOf(ours.filter((span) => randomnessOf(span) >= "c")));
  expect(new Set(equalized.map(thresholdOf))).toEqual(new Set(["c"]));

  // To keep half of what comes, it multiplies: our 1 becomes a half (8), and our half a quarter (c).
  const halved = { 0: "8", 8: "c" };
  const expected = ours.filter((span) => randomnessOf(span) >= halved[thresholdOf(span)]).toSorted(byId);
  const proportional = (await sampledTwice(path, "proportional", 50)).toSorted(byId);
  expect(idsOf(proportional)).toEqual(idsOf(expected));
  expect(proportional.map(thresholdOf)).toEqual(expected.map((span) => halved[thresholdOf(span)]));
  expect(new Set(proportional.map(thresholdOf))).toEqual(new Set(["8", "c"]));
});

test("the manual's file_log and otlp_json take the JSON Lines of `convert` and `watch` unchanged", async () => {
  const [folder, backend] = [tempFolder(), await startReceiver()];
  const expected = [];
  for (const [seed, command] of [["convert"], ["watch", "--once"]].entries()) {
    const path = fileOf([...generateRuns(seed, 150)]);
    const out = join(folder, `${command[0]}.jsonl`);
    expect(await runCli([...command, path, "--level", "full", "--out", out])).toMatchObject({ code: 0 });
    expect(readFileSync(out, "utf8").split("\n").length).toBeGreaterThan(5);
    expected.push(...(await converted(path, "--level", "full")));
  }
  const [, recipe] = /```yaml\n([^`]*otlp_json[^`]*)```/.exec(readFileSync("docs/backends.md", "utf8"))!;
  await startCollector(parse(recipe), {
    receivers: { file_log: { include: [join(folder, "*.jsonl")] } },
    exporters: { otlp_http: { endpoint: backend.url } },
    extensions: { file_storage: { directory: tempFolder() } },
  });
  await until(() => backend.spans.length >= expected.length);
  const withoutResource = (spans) => spans.map((span) => ({ ...span, resource: span.resource["service.name"] }));
  expect(withoutResource(backend.spans).toSorted(byId)).toEqual(withoutResource(expected).toSorted(byId));
});
