import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { MIB } from "../../src/limits.js";
import { TOKEN } from "../api/daemon.js";
import { convert, folderWith, lineOf, runsOf, treesIn } from "../support/conversions.js";
import { documentOf } from "../support/standin/index.js";
import { assertTrees } from "../support/trees.js";
import { expectRuns, Rig } from "../watch/rig.js";

const BANNER = "\n> shop@1.0.0 trace\n> touba run main.touba --output trace\n\n";
const pretty = (value) => JSON.stringify(value, null, 2);
const ways = [
  (run) => gzipSync(lineOf(run)),
  (run) => Buffer.concat([gzipSync(BANNER), gzipSync(pretty(documentOf(run)))]),
  (run) => BANNER + lineOf(run),
  (run) => `starting\n${lineOf(run)}done in 3 s\n`,
  (run) => `[INFO] it's "on\r\n[1/3] {a}\r\n{ port: 80 }\r\n${pretty(documentOf(run))}\r\n[====>`,
  (run) => `${BANNER}${pretty([documentOf(run)])}\ndone`,
  (run) => `{"level":30,"msg":"start"}\n${lineOf(run)}{"level":30,"msg":"end"}\n`,
  (run) => `${BANNER}[result]\n{"a":1}\n\n[trace]\n${lineOf(run)}done\n`,
  (run) => `${"compiling\n".repeat(9000)}${lineOf(run)}${"cleaning\n".repeat(9000)}`,
  (run) => "\0".repeat(70_000) + lineOf(run),
];
const runs = runsOf(11, ways.length);
const files = Object.fromEntries(ways.map((save, nth) => [`saved-${nth}`, save(runs[nth])]));
const [run] = runs;

test("gzip, and lines of a log around a trace, change nothing: named, in a folder or on standard input", async () => {
  const cwd = folderWith(files);
  for (const inputs of [["."], Object.keys(files)]) {
    const { code, spans, stderr } = await convert([...inputs, "--strict"], { cwd });
    expect(code, stderr).toBe(0);
    assertTrees(spans, treesIn(runs));
  }
  const piped = await convert(["-"], { stdin: gzipSync(BANNER + runs.map(lineOf).join("done\n")) });
  expect(piped.code).toBe(0);
  assertTrees(piped.spans, treesIn(runs));
});

test("watch reads the same, and waits while a file holds only a banner or half of its gzip", async () => {
  const rig = await Rig.create();
  const [late, packed] = runsOf(12, 2);
  const [named, half, gzip] = [join(rig.root, "out.txt"), join(rig.folder, "run.json.gz"), gzipSync(lineOf(packed))];
  rig.paths = [folderWith(files), named, rig.folder];
  writeFileSync(named, BANNER);
  writeFileSync(half, gzip.subarray(0, 300));
  const daemon = await rig.watch();
  await rig.receives(runs);
  appendFileSync(named, lineOf(late));
  appendFileSync(half, gzip.subarray(300));
  expect(await rig.settled()).toMatchObject({ ok: true, quarantined_runs: 0 });
  await rig.finish(daemon, [...runs, late, packed]);
});

test("a POST reads the same", async () => {
  const rig = await Rig.create();
  const { url } = await rig.watch(["--listen", "127.0.0.1:0"], { env: { TOUBA_OTEL_TOKEN: TOKEN } });
  const post = (body) =>
    fetch(`${url}/v1/runs`, {
      method: "POST",
      body,
      headers: {
        authorization: `Bearer ${TOKEN}`,
        "content-type": "application/json",
        "content-encoding": body[0] === 0x1f ? "gzip" : "identity",
      },
    });
  for (const body of Object.values(files))
    expect(await (await post(body)).json()).toEqual({ runs: [expect.anything()] });
  expect((await post(gzipSync(" ".repeat(33 * MIB)))).status).toBe(413);
  await rig.settled();
  expectRuns(rig.backend.spans, runs);
});

test("what cannot be read is named with its cause, in a folder too, and other programs' files are not", async () => {
  const gzip = gzipSync(lineOf(run));
  const spaces = gzipSync(Buffer.alloc(16 * MIB, " "));
  const bad = {
    "cut.gz": [gzip.subarray(0, -20), "InputIncomplete: is gzip that is cut short"],
    "damaged.json.gz": [Buffer.from(gzip).fill(7, 12, 40), "EncodingInvalid: is damaged gzip"],
    "checksum.json.gz": [Buffer.concat([gzip.subarray(0, -8), Buffer.alloc(8)]), "EncodingInvalid: is damaged gzip"],
    "half.gz": [gzipSync(lineOf(run).slice(0, 900)), "JsonIncomplete"],
    "huge.gz": [Buffer.concat([gzip, ...Array(8).fill(spaces)]), "InputSizeLimitExceeded"],
    "prefixed.log": [`app-1 | up\napp-1 | ${lineOf(run)}app-1 | down\n`, "JsonInvalid: holds a trace that does not"],
    "torn.log": [`${BANNER}${lineOf(run).slice(0, 900)}\nKilled\n`, "value at byte 59: JsonInvalid"],
  };
  const cwd = folderWith({
    ...Object.fromEntries(Object.entries(bad).map(([name, [content]]) => [name, content])),
    "app.log.gz": gzipSync("started\n".repeat(MIB / 4)),
    "notes.md": `A trace:\n\n\`\`\`json\n${lineOf(run)}\`\`\`\n`,
    "traces.zip": "PK\x03\x04\0\0",
  });
  const { spans, stderr } = await convert(["."], { cwd });
  for (const [name, [, cause]] of Object.entries(bad)) expect(stderr).toContain(`${name}: ${cause}`);
  expect([spans, stderr]).toEqual([[], expect.stringContaining(`${Object.keys(bad).length} refused`)]);
  expect((await convert(["traces.zip"], { cwd })).stderr).toContain("is a zip archive; unpack it");
});
