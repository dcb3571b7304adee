import { expect, test } from "vitest";
import { guard } from "../../src/mapping/guards.js";
import { project } from "../support/project.js";
import { agent, parallel, Random, round, strategy, tool } from "../support/standin/index.js";
import { named, spansOf, traceOf } from "../touba/documents.js";
import names from "./names.json" with { type: "json" };

function traceWith({ model = "m", tool: name = "Find", run = "order-1", provider = "openai" }) {
  const asking = agent("Ask", [{ round: round(5) }], { model: { provider, id: model } });
  return traceOf(strategy("Main", parallel(asking, tool(name))), { runId: run });
}

const KEYS = { model: "gen_ai.request.model", tool: "gen_ai.tool.name", run: "touba.run.id" };
const casesOf = (table: Record<string, string[]>) =>
  Object.entries(table).flatMap(([group, values]) => values.map((value) => [group, value] as const));

test.each(casesOf(names.kept))("the %s %s is kept", (place, value) => {
  const document = traceWith({ [place]: value });
  const values = spansOf(document).map(({ attributes }) => attributes[KEYS[place as keyof typeof KEYS]]);
  expect(values).toContain(value);
  expect(project(document, { level: "full" }).omitted).toBe(0);
});

test.each(casesOf(names.withheld))("the %s %s is left out wherever it stands", (_, value) => {
  for (const place of ["model", "run", "provider"]) {
    const { jsonLines, omitted } = project(traceWith({ [place]: value }), { level: "full" });
    expect(jsonLines).toContain("parallel-1/0");
    expect(jsonLines).not.toContain(value);
    expect(omitted).toBeGreaterThan(0);
  }
});

test.each(Object.entries(names.providers))("the provider %s is %s", (provider, name) => {
  expect(named(spansOf(traceWith({ provider })), "chat m").attributes["gen_ai.provider.name"]).toBe(name);
});

test("few random keys pass for names", () => {
  const random = new Random(1);
  const alphabet = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"];
  const keys = Array.from({ length: 5000 }, () => random.list(32, 32, () => random.pick(alphabet)).join(""));
  expect(keys.filter((key) => guard("ref", key)).length / keys.length).toBeLessThan(0.04);
  expect(keys.filter((key) => guard("ref", `sk-${key}`) ?? guard("ref", `hf_${key}`))).toEqual([]);
});
