import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SCHEMAS } from "../../scripts/schemas.js";
import { loadMappings } from "../../src/config/mappings-file.js";
import { BUILT_IN_MAPPINGS } from "../../src/formats/index.js";
import { mappingSchema } from "../../src/mapping/schema.js";
import { mappingVersion } from "../../src/mapping/version.js";
import { convert, folderWith } from "../support/conversions.js";
import { PRIVATE, strategy, tool } from "../support/standin/index.js";
import { insertAfter, traceOf } from "../touba/documents.js";
import { INNER_KINDS } from "../touba/kinds.js";

const load = (text: string) => loadMappings([join(folderWith({ "m.yaml": text }), "m.yaml")]);

test.each(Object.entries(SCHEMAS))("%s is what `npm run schemas` writes", (path, schema) => {
  expect(JSON.parse(readFileSync(new URL(`../../${path}`, import.meta.url), "utf8"))).toEqual(schema);
});

test.each(Object.entries(BUILT_IN_MAPPINGS))(
  "the mapping of %s satisfies the schema, and changes nothing as a user's file",
  (_, mapping) => {
    expect(mappingSchema.parse(mapping)).toEqual(mapping);
    expect(mappingVersion(load(JSON.stringify(mapping, null, "\t")))).toBe(mappingVersion(BUILT_IN_MAPPINGS));
  },
);

test("all 93 of Touba's kinds are mapped", () => {
  const kinds = [...INNER_KINDS, "run_completed", "admission_refused", "kill_switch_disabled"];
  expect(kinds).toHaveLength(93);
  expect(Object.keys(BUILT_IN_MAPPINGS.touba.events!).sort()).toEqual(kinds.sort());
});

test("files extend the mappings in order, and guards still apply", async () => {
  const trace = traceOf(strategy("Main", tool("A")));
  insertAfter(trace, "scope_entered", [
    "cache_hit",
    { region: "eu-1", stats: { hits: 3 }, file: "/home/ann/x", note: PRIVATE },
  ]);
  const cwd = folderWith({
    trace,
    "a.yaml":
      "events:\n  cache_hit:\n    level: summary\n    fields: {region: code, file: ref, note: code}\nrefs: {tool: {name: use}}",
    "b.json": {
      events: { cache_hit: { fields: { stats: { hits: "count" }, note: "text" } } },
      attributes: { "session.id": "omit" },
    },
  });
  const [before, after] = await Promise.all(
    [[], ["--mappings", "a.yaml", "--mappings", "b.json"]].map((args) => convert(["trace", ...args], { cwd })),
  );
  expect(before.stdout).not.toContain("eu-1");
  expect(after.spans.flatMap(({ events }) => events)).toMatchObject([
    { name: "cache_hit", attributes: { "touba.payload.region": "eu-1", "touba.payload.stats.hits": 3 } },
  ]);
  expect(after.stdout).not.toMatch(new RegExp(`${PRIVATE}|/home|session.id`));
  expect(after.stderr).toContain("left out 1 value");
  expect(after.spans.map(({ name, spanId }) => [name, spanId])).toEqual([
    ["use A", before.spans[0].spanId],
    [before.spans[1].name, before.spans[1].spanId],
  ]);
});

test.each([
  [
    "events:\n  cache_hit:\n    fields:\n      region: string",
    "m.yaml:4: events.cache_hit.fields.region: must be nested fields or one of ref,",
  ],
  ["events:\n  a:\n    fields:\n      b:\n        c: txet", "m.yaml:5: events.a.fields.b.c"],
  ['{\n  "events": {\n    "a": {"levle": "full"}\n  }\n}', "m.yaml:3: events.a.levle: is not a known key"],
  ['{\n  "events": {}\n  "refs": {}\n}', "m.yaml:3: is not valid YAML or JSON"],
  ["events:\n  a: {level: all}", "m.yaml:2: events.a.level"],
  ['events:\n  a: {}\n  b"c: {}', "m.yaml:3: events.*: must be one word"],
  ["format: other", "m.yaml:1: format: must be one of touba"],
  ["refs:\n  tools: {name: use}", "m.yaml:2: refs.tools: is not one that touba fills"],
  [`common_fields:\n  ${"a".repeat(60)}:\n    ${"b".repeat(60)}: code`, "more than 110 characters"],
  ["common_fields: &loop {a: *loop}", "m.yaml: has an alias"],
])("a mistake is named by line and key (%#)", (text, message) => {
  expect(() => load(text)).toThrow(message);
});
