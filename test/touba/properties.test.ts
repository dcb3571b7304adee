import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { project } from "../support/project.js";
import { mappingsWith } from "../support/read-text.js";
import { spansFromJsonLines, type Span } from "../support/spans.js";
import { documentOf, generateRuns, PRIVATE, Random } from "../support/standin/index.js";
import type { Fields, TraceDocument } from "../support/standin/index.js";
import { assertTrees } from "../support/trees.js";
import { MODES, renumber, spansOf } from "./documents.js";

/** `SEED=7 RUNS=5000 npx vitest run properties` searches further. */
const settings = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 120), endOnFailure: true };
const LIMIT = { timeout: settings.numRuns * 500 };

const seed = fc.noBias(fc.nat());
const scenario = fc.record({
  seed,
  hardCases: fc.boolean(),
  generation: fc.constantFrom("D", "C", "B", "A"),
  level: fc.constantFrom("summary", "full"),
  mode: fc.constantFrom(...MODES),
});
type Scenario = typeof scenario extends fc.Arbitrary<infer Value> ? Value : never;

function forAll(check: (scenario: Scenario, random: Random) => void): void {
  fc.assert(
    fc.property(scenario, (value) => check(value, new Random(value.seed))),
    settings,
  );
}

const segmentsOf = ({ seed: runSeed, generation, hardCases }: Scenario) => [
  ...generateRuns(runSeed, 1, { generation, hardCases }),
];
const anyDocument = (value: Scenario, random: Random) => documentOf(random.pick(segmentsOf(value)));

const CHECKED_FIELDS = new Set(["trace_context", "call_started_event_id", "runtime_error_code", "failure_family"]);
const JUNK = [null, -1, 1e300, 0.5, true, "", " ", "constructor", "tool:", "\ud800", [], [null], {}, { length: 9 }];

/** Damages a trace in every way that Touba's rules allow. */
function mangle(document: TraceDocument, random: Random): TraceDocument {
  const inner = document.events.slice(1, -1);
  const index = () => random.int(0, inner.length - 1);
  for (let left = random.int(1, 25); left > 0 && inner.length > 0; left--) {
    const [event, other] = [random.pick(inner), structuredClone(random.pick(inner))];
    const fields: Fields = random.chance(0.8) ? (event.payload ??= {}) : (event.air_ref ??= {});
    const key = random.pick(Object.keys(fields).filter((name) => !CHECKED_FIELDS.has(name))) ?? "branch_id";
    const [context, otherContext] = [event.payload?.trace_context, other.payload?.trace_context];
    random.pick<() => unknown>([
      () => inner.splice(index(), random.int(1, 4)),
      () => inner.splice(index(), 0, other),
      () => inner.splice(index(), 0, ...inner.splice(index(), random.int(1, 4))),
      () => (fields[key] = random.pick(JUNK)),
      () => (fields[key] = other.payload?.[key] ?? other.air_ref?.[key]),
      () => (event.payload = { ...event.payload, branch_id: other.payload?.branch_id }),
      () => (event.payload = { ...event.payload, trace_context: otherContext }),
      () => context && otherContext?.span_id !== context.span_id && (context.parent_span_id = otherContext?.span_id),
      () => other.kind !== "failure_detected" && (event.kind = other.kind),
      () => (event.observed_at = other.observed_at),
      () => (event.observed_at = new Date(random.int(0, 2e12)).toISOString()),
    ])();
  }
  document.events.splice(1, document.events.length - 2, ...inner);
  return JSON.parse(JSON.stringify(renumber(document)));
}

const NO_IDS = { traceId: "", spanId: "", parentSpanId: "" };

describe("any valid trace", LIMIT, () => {
  test("gives the spans that happened, and breaks no rule", () => {
    forAll((value) => {
      const { level, mode } = value;
      for (const segment of segmentsOf(value)) {
        const { jsonLines, refusal, notices } = project(documentOf(segment), { level, mode, strict: true });
        const spans = spansFromJsonLines(jsonLines);
        const dropped = spans.reduce((sum, span) => sum + span.dropped.events, 0);
        expect([refusal, notices]).toEqual([undefined, dropped ? { RoutineEventsDropped: dropped } : {}]);
        assertTrees(spans, [level === "full" ? segment.fullTree : segment.tree]);
        for (const { attributes, status } of spans) {
          expect(["CHAIN", "AGENT", "TOOL", "LLM"]).toContain(attributes["openinference.span.kind"]);
          expect(status.message).toBe(attributes["error.type"] ?? "");
        }
      }
    });
  });

  test("gives each of its governance events once, however it is mangled", () => {
    forAll((value, random) => {
      const document = anyDocument(value, random);
      if (random.chance(0.5)) mangle(document, random);
      const isGovernance = (kind: string) =>
        /^(human_approval|secret|memory_access)_/.test(kind) ||
        (value.level === "full" && /_authorized$|^memory_/.test(kind));
      const spans = spansOf(document, { level: value.level, mode: value.mode });
      const sent = spans.flatMap(({ events }) => events.filter(({ name }) => isGovernance(name)));
      expect(
        sent.map(({ attributes }) => Number(attributes["touba.event.sequence_index"])).toSorted((a, b) => a - b),
      ).toEqual(document.events.filter(({ kind }) => isGovernance(kind)).map((event) => event.sequence_index));
    });
  });

  test("names no run id that a mapping withholds", () => {
    const mappings = mappingsWith("touba", "attributes", { "touba.run.id": "omit" });
    forAll(({ seed: runSeed, generation, hardCases, level }) => {
      for (const segment of generateRuns(runSeed, 1, { generation, hardCases, runId: `refund-${PRIVATE}` })) {
        const { jsonLines } = project(documentOf(segment), { level, mappings });
        expect(jsonLines.includes("touba.parallel.id")).toBe(segment.events.some(({ payload }) => payload?.group_id));
        expect(jsonLines.match(new RegExp(`.{0,120}${PRIVATE}`))?.[0]).toBeUndefined();
      }
    });
  });

  test("gives one tree with children inside their parents, however it is mangled", () => {
    forAll((value, random) => {
      const document = mangle(anyDocument(value, random), random);
      const root = spansOf(document, { level: value.level, mode: value.mode }).find((span) => !span.parentSpanId)!;
      expect(root.attributes["touba.run.status"]).toBe(document.events.at(-1)!.payload!.status);
    });
  });

  test("gives the same spans for any split into pages", () => {
    forAll((value, random) => {
      const document = anyDocument(value, random);
      if (random.chance(0.5)) mangle(document, random);
      const options = { level: value.level, mode: "stream" } as const;
      const largest = random.pick([1, 3, 40]);
      const pageSizes = document.events.map(() => random.int(1, largest));
      expect(spansOf(document, { ...options, pageSizes })).toEqual(spansOf(document, options));
    });
  });

  test("gives, while it is open, only spans that it will never change", () => {
    forAll((value, random) => {
      const document = anyDocument(value, random);
      const options = { level: value.level, mode: "stream" } as const;
      const whole = spansOf(document, options);
      document.events.length = random.int(1, document.events.length - 1);
      const early = spansFromJsonLines(project(document, options).jsonLines);
      // Without times, and outside a journal, ids come from a digest of all the events.
      const settled = (span: Span) => (value.generation === "A" ? { ...span, ...NO_IDS } : span);
      expect(early.map(settled)).toEqual(whole.slice(0, early.length).map(settled));
    });
  });
});

/** Each holds the marker, so one search finds them all. They are joined here so that no scanner takes them for real. */
const CREDENTIALS_AND_PATHS = [
  ["sk-", "proj-", PRIVATE, "A1b2C3d4E5f6G7h8I9j0"],
  ["sk-", "live-", PRIVATE],
  ["ghp", "_", PRIVATE, "A1b2C3d4E5f6G7h8I9j0K1l"],
  ["xoxb", "-1234567890-", PRIVATE],
  ["eyJhbGciOiJIUzI1NiJ9", ".eyJzdWIiOiIxIn0.", PRIVATE],
  ["Bearer ", PRIVATE],
  ["postgres://app:", PRIVATE, "@db.example/shop"],
  ["/home/", PRIVATE, "/project/main.touba"],
  ["/Users/", PRIVATE],
  ["C:\\Users\\", PRIVATE],
  ["~/", PRIVATE],
  ["file:///srv/", PRIVATE],
  [PRIVATE, "@example.com"],
  ["Please tell ", PRIVATE, " that the order is late"],
].map((parts) => parts.join(""));

describe("nothing private comes out", LIMIT, () => {
  const expectClean = (document: TraceDocument, { level, mode }: Scenario) => {
    const result = project(document, { level, mode });
    expect(result.refusal).toBeUndefined();
    expect(result.jsonLines).toContain("invoke_workflow");
    expect(JSON.stringify(result).match(new RegExp(`.{0,120}${PRIVATE}`, "i"))?.[0]).toBeUndefined();
  };

  test("of the fields that may hold text, or of keys and kinds that are not known", () => {
    forAll((value, random) => {
      const document = anyDocument(value, random);
      Object.assign(document.run, { [PRIVATE]: PRIVATE });
      for (const event of document.events) {
        const { payload = {}, air_ref = {} } = event;
        for (const fields of [event, payload, air_ref, payload.provider_metadata, payload.trace_context]) {
          if (fields && random.chance(0.3)) Object.assign(fields, { [PRIVATE]: PRIVATE, note: PRIVATE });
        }
        if (!event.kind.startsWith("run_") && random.chance(0.05)) {
          Object.assign(event, { kind: `${PRIVATE}_seen`, payload: { reason: PRIVATE, status: PRIVATE } });
        }
      }
      expectClean(document, value);
    });
  });

  test.for(CREDENTIALS_AND_PATHS)("of any field that holds %s", (planted) => {
    const plant = (fields: Fields) => {
      for (const [key, value] of Object.entries(fields)) {
        if (value && typeof value === "object") plant(value);
        else if (key === "span_id" || key === "parent_span_id") fields[key] = `${value}:${planted}`;
        else if (key !== "failure_family" && random.chance(0.4)) {
          // A ref stays a ref half of the time, with the planted text for its name.
          const module = typeof value === "string" && random.chance(0.5) && /^\w+:shop\//.exec(value);
          fields[key] = module && !/[ /\\]/.test(planted) ? module[0] + planted : planted;
        }
      }
    };
    const random = new Random(settings.seed);
    for (const value of fc.sample(scenario, { seed: settings.seed, numRuns: settings.numRuns / 10 })) {
      const document = anyDocument(value, random);
      const { status } = document.events.at(-1)!.payload!;
      for (const { payload, air_ref } of document.events) plant([payload, air_ref]);
      document.events.at(-1)!.payload!.status = status;
      for (const key of ["run_id", "module_ref", "entry_ref"]) if (random.chance(0.5)) document.run[key] = planted;
      expectClean(renumber(document), value);
    }
  });
});
