// A value of the wrong type, wherever it stands, is passed over or refused. It never throws, and harms no other run.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { BUILT_IN_MAPPINGS } from "../../src/formats/index.js";
import { audit } from "../../src/formats/touba/audit/audit.js";
import { readTraceFile } from "../../src/formats/touba/audit/trace-file.js";
import { MIB } from "../../src/limits.js";
import { rulesOf } from "../../src/mapping/rules.js";
import { folderWith } from "../support/conversions.js";
import { readOnce } from "../support/read-text.js";
import { documentOf, execute, strategy, tool } from "../support/standin/index.js";
import { RequestLog } from "../support/webcodex.js";

/** JavaScript throws when it is asked to make a string or a number of this. */
const UNCONVERTIBLE = { toString: 1 };

const trace = () => documentOf(execute(strategy("Main", tool("Step")))[0]);
const fixture = (name: string) => JSON.parse(readFileSync(`fixtures/${name}`, "utf8"));

/** Copies of a JSON value, each with one of its members replaced. */
function* variantsOf(value: any, odd: unknown): Generator<any> {
  if (typeof value !== "object" || value === null) return;
  for (const key of Object.keys(value)) {
    for (const member of [odd, ...variantsOf(value[key], odd)])
      yield Array.isArray(value) ? value.with(Number(key), member) : { ...value, [key]: member };
  }
}

function webcodexEvents() {
  const log = new RequestLog("0f8e2c1a-7b3d-4e5f-9a6b-1c2d3e4f5a6b").parsed().enqueued("r1");
  return log.lifecycle("handler_returned", "ok").lines.map((line) => JSON.parse(line));
}

test.each([
  ["Touba", trace(), JSON.stringify],
  ["Pilotage", fixture("pilotage/irrigation.json"), JSON.stringify],
  ["WebCodex", webcodexEvents(), (events) => events.map((event) => `${JSON.stringify(event)}\n`).join("")],
])("no member of a %s trace makes reading throw", (_, value, textOf) => {
  const codes = [...variantsOf(value, UNCONVERTIBLE)].flatMap((variant) =>
    readOnce(textOf(variant), { level: "full" }).refusals.map(({ code }) => code),
  );
  expect(codes).not.toContain("InternalError");
});

test("no member of a trace makes the audit throw", async () => {
  const document = trace();
  document.events[1].air_ref = { flow_graph_ref: "graph:tool-approval:tool:m/Step", node_id: "node:1" };
  const air = { json: { definitions: { tools: [{ id: "tool:m/Step" }] } }, digest: "" };
  const others = { air, sources: [], collection: undefined, manifest: undefined, auditManifest: undefined };
  for (const json of variantsOf(document, UNCONVERTIBLE)) {
    const result = await audit({ ...others, trace: { json, digest: "" } }, {}, rulesOf(BUILT_IN_MAPPINGS.touba));
    expect(result.validationReport.status).toBe("failed");
  }
  const folder = folderWith({ "trace.json": { ...document, schema_version: UNCONVERTIBLE } });
  expect(readTraceFile(`${folder}/trace.json`).traces).toHaveLength(1);
});

test("what was found in a header that then proves to be no JSON is not held against the next run", () => {
  const extra = { large: ["x".repeat(3 * MIB), "broken"] };
  const text = JSON.stringify({ ...trace(), payload: { secret_value: 1 }, extra }).replace('"broken"', "broken");
  expect(readOnce(text).refusals).toMatchObject([{ code: "JsonInvalid" }]);
  expect(readOnce(JSON.stringify(trace())).refusals).toEqual([]);
});
