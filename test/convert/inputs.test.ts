import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { MIB } from "../../src/limits.js";
import { COMMAND, runCli, startCli, tempFolder, until } from "../support/cli.js";
import { convert, folderWith, lineOf, runsOf, treesIn, withSortedKeys } from "../support/conversions.js";
import { serverValueOf } from "../support/shapes.js";
import { writeJournal } from "../support/journal.js";
import { spansFromJsonLines } from "../support/spans.js";
import { documentOf, execute, loop, PRIVATE, strategy, tool } from "../support/standin/index.js";
import { assertTrees } from "../support/trees.js";

const runs = runsOf(1, 4);
const [first, second, third] = runs;
const pausing = (calls: number) =>
  execute(strategy("Main", loop(calls, tool("A")), { do: "approve", pauseMs: 60_000 }, loop(calls, tool("B"))));

test("a file, a journal, a folder, standard input and a pipe give the same bytes", async () => {
  const text = runs.map(lineOf).join("");
  const cwd = folderWith({
    "all.jsonl": text,
    ...Object.fromEntries(runs.map((run, i) => [`a b/é/${8 + i}.json`, lineOf(run)])),
  });
  writeJournal(join(cwd, "any-name"), runs);
  const expected = await convert(["all.jsonl"], { cwd });
  assertTrees(expected.spans, treesIn(runs));
  expect(expected.stderr).toMatch(
    new RegExp(`^4 runs, ${expected.spans.length} spans, .* to standard output, in .*\n$`),
  );
  for (const input of ["any-name", "a b", "-"])
    expect(await convert([input], { cwd, stdin: text })).toMatchObject({ code: 0, stdout: expected.stdout });
  const script = '"$0" "$1" convert <(cat all.jsonl) 2>/dev/null';
  expect(execFileSync("bash", ["-c", script, process.execPath, COMMAND], { cwd }).toString()).toBe(expected.stdout);
});

describe.each([
  ["small", 2],
  ["large", 1000],
])("a %s trace", (size, calls) => {
  const segments = pausing(calls);
  const trace = documentOf(segments[0]);
  const business = {
    result: { events: [PRIVATE], messages: PRIVATE, api_key: "sk-live-0123456789" },
    messages: [{ text: PRIVATE }],
  };
  const shapes = {
    "bare.json": trace,
    "result.json": {
      schema_version: "touba-run-result-v1",
      status: "stopped",
      ...business,
      trace,
      pending_interaction: { prompt: PRIVATE },
    },
    "sdk.json": { status: "stopped", ...business, pendingInteractions: [{ prompt: PRIVATE }], trace },
    "error.json": { phase: "run", details: { stdout: PRIVATE, trace } },
    "audit.json": {
      trace_audit_export_schema_version: "touba-trace-audit-export-v1",
      artifacts: { air: business, trace },
    },
    "list.json": [trace],
  };

  test("gives the same spans in every shape and layout, and no business field", async () => {
    expect(JSON.stringify(trace).length > 2 * MIB).toBe(size === "large");
    const files: Record<string, any> = {
      "all.txt": `[show]\n${PRIVATE}\n[trace]\n\n[result]\n${JSON.stringify(business, null, 2)}\n\n[trace]\n${lineOf(segments[0])}`,
      "saved.json": `\ufeff${JSON.stringify(withSortedKeys(trace), null, "\t").replaceAll("\n", "\r\n")}\r\n`,
    };
    for (const [name, value] of Object.entries(shapes))
      Object.assign(files, { [name]: value, [`reversed-${name}`]: withSortedKeys(value, -1) });
    const cwd = folderWith(files);
    const expected = await convert(["bare.json"], { cwd });
    assertTrees(expected.spans, [segments[0].tree]);
    // A file counts as a copy only if it has the same ids and the same fingerprint.
    const all = await convert([".", "--strict"], { cwd });
    expect(all.stderr).toContain(`skipped ${Object.keys(files).length - 1}: copy of a run`);
    expect([all.code, all.stdout === expected.stdout]).toEqual([0, true]);
    for (const name of ["reversed-result.json", "reversed-audit.json", "saved.json"]) {
      const { stdout, stderr } = await convert(["-"], { stdin: readFileSync(join(cwd, name)) });
      expect(stdout === expected.stdout, name).toBe(true);
      expect(stdout + stderr).not.toContain(PRIVATE);
    }
  });

  test("in a server export is read only when the digest chain holds", async () => {
    const [good, changed, shortened] = [serverValueOf(segments), serverValueOf(segments), serverValueOf(segments)];
    changed.segments[1].trace.events.at(-1)!.payload!.reason = "edited";
    shortened.segments.shift();
    const cwd = folderWith({ good: withSortedKeys(good, -1), changed, shortened });
    const { code, spans, stderr } = await convert(["changed", "shortened", "good"], { cwd });
    assertTrees(spans, treesIn(segments));
    expect(code).toBe(1);
    expect(stderr).toContain("changed: TraceExportDigestMismatch at $.segments[1].digest");
    expect(stderr).toContain("shortened: TraceExportDigestMismatch at $.segments[0].previous_digest");
  });

  test("with a fault near its end gives none of its spans", async () => {
    const broken = structuredClone(trace);
    broken.events.at(-2)!.sequence_index++;
    const { code, spans, stderr } = await convert(["."], { cwd: folderWith({ a: broken, b: lineOf(first) }) });
    assertTrees(spans, [first.tree]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(`$.events[${trace.events.length - 2}]`)]);
  });
});

describe("bad input", () => {
  const bad = {
    empty: ["", "InputEmpty"],
    cut: [lineOf(second).slice(0, 500), "JsonIncomplete"],
    broken: [lineOf(second).replace('"events":', `${PRIVATE} "events":`), "JsonInvalid"],
    prose: [`${PRIVATE}\n`, "JsonInvalid"],
    other: [{ [PRIVATE]: 1 }, "FormatUnknown"],
    number: ["12", "FormatUnknown"],
    utf16: [Buffer.from(`\ufeff${lineOf(second)}`, "utf16le"), "EncodingInvalid"],
    latin1: [Buffer.from(lineOf(second).replace("Main", "é").replace("shop", "é"), "latin1"), "EncodingInvalid"],
    summary: [{ schema_version: "touba-trace-timeline-v1" }, "TraceLossy"],
    database: [`SQLite format 3\0${PRIVATE.repeat(100)}`, "TraceStorageCorrupt"],
  } as const;
  const files = Object.fromEntries(Object.entries(bad).map(([name, [content]]) => [name, content]));

  test("is named with its cause, and the other inputs are still done", async () => {
    const cwd = folderWith({ ...files, good: lineOf(first) });
    const { code, spans, stderr } = await convert([...Object.keys(bad), "missing", "good"], { cwd });
    assertTrees(spans, [first.tree]);
    for (const [name, [, cause]] of Object.entries(bad)) expect(stderr).toContain(`${name}: ${cause}`);
    expect(stderr).toContain("missing: InputUnreadable: cannot be read: no such file");
    expect(stderr).not.toMatch(new RegExp(`${PRIVATE}|\n +at `));
    expect([code, stderr]).toEqual([1, expect.stringContaining("; 11 refused")]);
  });

  test("is reported by validate, in text and as JSON", async () => {
    const cwd = folderWith({ cut: files.cut, good: lineOf(first) });
    const [text, json, good] = await Promise.all(
      [["."], [".", "--json"], ["good"]].map((args) => runCli(["validate", ...args], { cwd })),
    );
    expect(text).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/cut: JsonIncomplete.*\n1 run valid, 1 refused\n$/),
    });
    expect([json.code, JSON.parse(json.stdout)]).toMatchObject([
      1,
      { valid: false, runs: 1, refusals: [{ source: "./cut", code: "JsonIncomplete" }] },
    ]);
    expect(good).toMatchObject({ code: 0, stdout: "1 run valid, 0 refused\n", stderr: "" });
  });

  test("in a list or on a line costs only itself", async () => {
    const cutAtComma = lineOf(second).slice(0, lineOf(second).indexOf("},{") + 2);
    const cwd = folderWith({
      lines: `${cutAtComma}\n${lineOf(first)}${cutAtComma}\n${lineOf(third)}`,
      list: [{}, { ...serverValueOf([second]), run_id: "other" }, documentOf(runs[3])],
    });
    const { spans, stderr } = await convert(["lines", "list"], { cwd });
    assertTrees(spans, treesIn([first, third, runs[3]]));
    expect(stderr).toMatch(/list: TraceExportInvalid at \$\[1\]\.segments\[0\][^]*; 4 refused/);
  });

  test("cannot drive the terminal or forge a line through its name", async () => {
    const { stderr } = await convert(["."], { cwd: folderWith({ "a\u001b[2J\nb": files.cut }) });
    expect(stderr).toContain("a\\u001b[2J\\u000ab: JsonIncomplete");
  });
});

test("in a folder, what is plainly something else is passed over", async () => {
  const cwd = folderWith({
    "run.json": lineOf(first),
    "package.json": { name: "shop" },
    "notes.md": 'A trace begins with "trace_protocol_version".\n',
    "image.png": Buffer.from([0x89, 0x50, 0, 0]),
    empty: "",
    ".run.json.0123.tmp": lineOf(second),
  });
  new Database(join(cwd, "orders.sqlite")).exec("CREATE TABLE orders (id)").close();
  const { code, spans, stderr } = await convert(["."], { cwd });
  assertTrees(spans, [first.tree]);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^1 run, .*\n$/)]);
});

test("a file that is still being written is waited for, and each run in it is read once", async () => {
  const cwd = folderWith({ other: "12" });
  const padded = lineOf(second);
  writeFileSync(join(cwd, "growing"), lineOf(first) + padded.slice(0, 100));
  const cli = startCli(["convert", "growing", "other"], { cwd });
  // The refusal shows that both files have been read once. Until then the file keeps changing.
  let written = 100;
  await until(() => (appendFileSync(join(cwd, "growing"), padded[written++]), cli.stderr.includes("other: ")));
  appendFileSync(join(cwd, "growing"), padded.slice(written));
  const { stdout, stderr } = await cli.exited;
  assertTrees(spansFromJsonLines(stdout), treesIn([first, second]));
  expect(stderr).toContain("; 1 refused");
});

test("a journal on standard input is refused with the remedy", async () => {
  const stdin = readFileSync(writeJournal(join(tempFolder(), "traces.sqlite"), runs));
  expect(await convert(["-"], { stdin })).toMatchObject({ code: 1, stderr: expect.stringContaining("give its path") });
});
