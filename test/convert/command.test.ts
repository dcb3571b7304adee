import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import packageJson from "../../package.json" with { type: "json" };
import { COMMANDS } from "../../src/cli/commands.js";
import { formatBytes } from "../../src/text.js";
import { COMMAND, runCli, startReceiver, until } from "../support/cli.js";
import { convert, folderWith, lineOf, runsOf, treesIn } from "../support/conversions.js";
import { writeJournal } from "../support/journal.js";
import { spansFromJsonLines } from "../support/spans.js";
import { assertTrees } from "../support/trees.js";

const runs = runsOf(6, 60);
const text = runs.map(lineOf).join("");
const read = (...path: string[]) => readFileSync(join(...path), "utf8");

/** For tests that keep standard input open, or close standard output. */
function start(program: string, args: string[], cwd: string) {
  const child = spawn(program, args, { cwd, env: { PATH: process.env.PATH, NODE: process.execPath, COMMAND } });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}
const shell = (script: string, cwd: string) =>
  spawnSync("bash", ["-c", `otel() { "$0" "${COMMAND}" "$@"; }; ${script}`, process.execPath], {
    cwd,
    encoding: "utf8",
  });

describe("--out", () => {
  test("replaces the file that a link leads to, keeps its mode, and is not read as an input", async () => {
    const cwd = folderWith({ in: text, real: "old" });
    chmodSync(join(cwd, "real"), 0o640);
    symlinkSync("real", join(cwd, "link"));
    for (const out of ["link", "new/folder/out"]) {
      expect(await convert([".", "--out", out], { cwd })).toMatchObject({ code: 0, stdout: "" });
      assertTrees(spansFromJsonLines(read(cwd, out)), treesIn(runs));
    }
    expect([lstatSync(join(cwd, "link")).isSymbolicLink(), statSync(join(cwd, "real")).mode & 0o777]).toEqual([
      true,
      0o640,
    ]);
    expect(readdirSync(cwd)).toEqual(["in", "link", "new", "real"]);
  });

  test.each(["SIGINT", "SIGTERM", "SIGKILL"] as const)("leaves the old file after %s", async (signal) => {
    const cwd = folderWith({ in: text, out: "old" });
    const child = start(process.execPath, [COMMAND, "convert", "in", "-", "--out", "out"], cwd);
    await until(() => readdirSync(cwd).some((name) => name.endsWith(".tmp") && statSync(join(cwd, name)).size));
    child.kill(signal);
    expect(await once(child, "exit")).toEqual([null, signal]);
    expect([read(cwd, "out"), readdirSync(cwd).length]).toEqual(["old", signal === "SIGKILL" ? 3 : 2]);
  });

  test("leaves the old file when nothing could be converted, or the new one cannot be written whole", async () => {
    const cwd = folderWith({ in: text, out: "old" });
    expect(await convert(["missing", "--out", "out"], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("out is left as it was"),
    });
    expect(shell("trap '' XFSZ; ulimit -f 8; otel convert in --out out", cwd)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^touba-otel: cannot write out: .*\n$/),
    });
    expect([read(cwd, "out"), readdirSync(cwd)]).toEqual(["old", ["in", "out"]]);
  });

  test.each([
    ["in", "is also an input"],
    ["journal", "is a database"],
    [".touba/out", "inside .touba"],
    [".", "it is a folder"],
    ["new/", "it is a folder"],
    ["in/out", "is not a folder"],
    ["", "--out is empty"],
  ])("refuses %j", async (out, cause) => {
    const cwd = folderWith({ in: lineOf(runs[0]) });
    writeJournal(join(cwd, "journal"), []);
    expect(await convert(["in", "--out", out], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
    expect(readdirSync(cwd)).toEqual(["in", "journal"]);
  });

  test("appends through /dev/stdout", () => {
    const cwd = folderWith({ in: text, out: "old\n" });
    shell("otel convert in --out /dev/stdout >> out", cwd);
    expect(read(cwd, "out")).toMatch(/^old\n\{"resourceSpans"/);
  });
});

test("--dry-run gives the summary, and writes and sends nothing", async () => {
  const [cwd, receiver] = [folderWith({ in: text }), await startReceiver()];
  const { stdout, spans } = await convert(["in"], { cwd });
  const dry = await convert(["in", "--dry-run", "--out", "out", "--endpoint", receiver.url], { cwd });
  expect(dry.stderr.replace(/(?<=\d),(?=\d)/g, "")).toMatch(
    `60 runs, ${spans.length} spans, ${formatBytes(Buffer.byteLength(stdout))}`,
  );
  expect([dry.code, dry.stdout, readdirSync(cwd), receiver.requests]).toEqual([0, "", ["in"], []]);
});

describe("a reader that has gone", () => {
  test("ends the conversion quietly", () => {
    const { status, stdout, stderr } = shell("set -o pipefail; otel convert in | head -c 2", folderWith({ in: text }));
    expect([status, stdout, stderr]).toEqual([0, '{"', ""]);
  });

  test("does not stop delivery", async () => {
    const receiver = await startReceiver();
    const child = start(
      process.execPath,
      [COMMAND, "convert", "in", "--out", "-", "--endpoint", receiver.url],
      folderWith({ in: text }),
    );
    child.stdout.destroy();
    expect(await once(child, "exit")).toEqual([0, null]);
    assertTrees(receiver.spans, treesIn(runs));
  });
});

const hasScript = String(spawnSync("script", ["--version"]).stdout).includes("util-linux");

test.runIf(hasScript)("progress is shown on a terminal, and cleared before the summary", async () => {
  const cwd = folderWith({ in: text });
  shell("mkfifo pipe", cwd);
  const child = start("script", ["-qec", '"$NODE" "$COMMAND" convert in pipe --dry-run', "/dev/null"], cwd);
  let screen = "";
  child.stdout.on("data", (data) => (screen += data));
  await until(() => /\r\u001b\[K[\d,]+ spans, [\d.]+ m?s/.test(screen));
  const closed = once(child, "close");
  shell("head -n 1 in > pipe", cwd);
  expect(await closed).toEqual([0, null]);
  expect(screen.split("\r\u001b[K").at(-1)).toMatch(/^skipped 1: .*\r\n60 runs, .*dry run.*\r\n$/);
});

test("help and version go to standard output, and every example uses real options", async () => {
  expect(await runCli(["--version"])).toMatchObject({ code: 0, stdout: `${packageJson.version}\n`, stderr: "" });
  const general = await runCli(["--help"]);
  for (const [name, { examples }] of Object.entries(COMMANDS)) {
    expect(general.stdout).toContain(`\n  ${name} `);
    const { code, stdout } = await runCli(name === "convert" ? ["help", name] : [name, "--help"]);
    expect(code).toBe(0);
    for (const flag of examples.flatMap((example) => example.split(/[&|]/)[0].match(/--[\w-]+/g) ?? []))
      expect(stdout).toContain(`\n  ${flag} `);
  }
});

test.each([
  ["", "Usage:"],
  ["constructor", 'no command "constructor"'],
  ["--header=key=hunter2 convert", "the command comes before"],
  ["convert", "convert needs a file"],
  ["validate", "validate needs a file"],
  ["convert - --hedaer=key=hunter2", "Unknown option '--hedaer'"],
  ["convert - --level", "--level"],
  ["convert - --level most", "one of summary, full"],
  ["convert - --parent 00-1-2-01", "traceparent"],
  ["convert - --dry-run --endpoint ann:hunter2@127.0.0.1", "must be a URL"],
  ["convert - --config missing.yaml", "missing.yaml: no such file"],
])("`%s` is bad usage", async (line, message) => {
  const { code, stdout, stderr } = await runCli(line.split(" ").filter(Boolean));
  expect([code, stdout, stderr]).toEqual([2, "", expect.stringContaining(message)]);
  expect(stderr).not.toContain("hunter2");
});
