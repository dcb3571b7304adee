import { cpSync, existsSync, mkdtempSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startReceiver, tempFolder, until } from "../support/cli.js";
import { run, start, urlIn } from "../support/processes.js";
import { spansFromJsonLines } from "../support/spans.js";
import { generateRuns } from "../support/standin/index.js";
import { failing, journalIn, runOf } from "../support/ticket.js";
import { CHECKOUT, PREBUILDS_VARIABLE, writePrebuild } from "./native-module.js";

const INSTALL_MILLIS = 600_000;
const folder = mkdtempSync(join(tmpdir(), "touba-otel-install-"));
const repository = join(folder, "repository");
const env = { ...process.env, [PREBUILDS_VARIABLE]: join(folder, "prebuilds") };

// A repository of the working tree: it has what is not committed yet, and no dist.
beforeAll(async () => {
  const files = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: CHECKOUT });
  for (const file of files.split("\0"))
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(repository, file));
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Test"]])
    await run("git", args, { cwd: repository });
  await writePrebuild(env[PREBUILDS_VARIABLE]);
});

afterAll(() => rmSync(folder, { recursive: true, force: true }));

const SOURCES = {
  "npm pack": async () => {
    symlinkSync(join(CHECKOUT, "node_modules"), join(repository, "node_modules"));
    const said = await run("npm", ["pack", "--pack-destination", folder], { cwd: repository });
    return join(folder, said.trim().split("\n").at(-1)!);
  },
  "a git URL": async () => `git+file://${repository}`,
};

describe.each(Object.entries(SOURCES))("installed from %s", (name, sourceOf) => {
  const cwd = join(folder, name);
  const command = join(cwd, "node_modules", ".bin", "touba-otel");

  beforeAll(async () => {
    cpSync(new URL("consumer", import.meta.url), cwd, { recursive: true });
    writeFileSync(join(cwd, "package.json"), JSON.stringify({ private: true, type: "module" }));
    await run("npm", ["install", "--prefer-offline", await sourceOf(), "@types/node@20"], { cwd, env });
  }, INSTALL_MILLIS);

  test("converts, with a config file", async () => {
    const config = join(tempFolder(), "config.yaml");
    writeFileSync(config, "service_name: installed\n");
    const output = await run(command, ["convert", journalIn(tempFolder(), runOf(failing, 1)), "--config", config]);
    expect(spansFromJsonLines(output)).toMatchObject([
      { name: "execute_tool ChargeCard", resource: { "service.name": "installed" } },
      { name: "invoke_workflow Refund" },
    ]);
  });

  test("watches a backlog with its workers, and serves the console and metrics", { timeout: 180_000 }, async () => {
    const receiver = await startReceiver();
    const segments = [...generateRuns(1, 1500)];
    const journal = journalIn(tempFolder(), segments);
    expect(statSync(journal).size).toBeGreaterThan(24 << 20);
    const state = ["--state-dir", tempFolder()];
    const daemon = start(
      command,
      ["watch", journal, ...state, "--endpoint", receiver.url, "--threads=2", "--listen=127.0.0.1:0"],
      { cwd, env: { ...process.env, NODE_OPTIONS: "--require ./note-workers.cjs" } },
    );
    const url = await until(() => daemon.alive() && urlIn(daemon.output()));
    await run(command, ["status", "--wait", ...state]);
    expect(receiver.spans.filter((span) => !span.parentSpanId)).toHaveLength(segments.length);
    expect(daemon.output()).toContain("a worker answered");

    const page = await (await fetch(url)).text();
    const assets = [...page.matchAll(/(?:src|href)="([^"#]+)"/g)].map(([, path]) => path);
    expect(assets).toContainEqual(expect.stringMatching(/\.js$/));
    for (const path of [...assets, "metrics"]) expect((await fetch(new URL(path, url))).status, path).toBe(200);
    expect(await daemon.stop()).toBe(0);
  });

  test("is a library with types", async () => {
    const receiver = await startReceiver();
    await run(join(CHECKOUT, "node_modules", ".bin", "tsc"), [], { cwd });
    const output = await run("node", ["main.js", journalIn(tempFolder(), runOf(failing, 1)), receiver.url], { cwd });
    expect(JSON.parse(output)).toEqual({ valid: true, converted: 2, exported: 2, watched: 2, refused: true });
    expect(receiver.spans).toHaveLength(4);
  });
});
