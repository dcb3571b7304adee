import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { startReceiver, tempFolder } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { put, sdkResultOf } from "../support/shapes.js";

const TRACE = "fixtures/ticket.trace.json";
const trace = JSON.parse(readFileSync(TRACE, "utf8"));
const examples = [...readFileSync("docs/library.md", "utf8").matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);

/** Runs a module in an application that has the built package, and waits for it to end by itself. */
async function runInApplication(code: string, env = {}) {
  const cwd = tempFolder();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(resolve("."), join(cwd, "node_modules/touba-otel"));
  symlinkSync(resolve("node_modules/@opentelemetry"), join(cwd, "node_modules/@opentelemetry"));
  copyFileSync(TRACE, join(cwd, "run.trace.json"));
  const { events, ...header } = trace;
  writeJournal(join(cwd, ".touba/traces.sqlite"), [{ id: crypto.randomUUID(), header, events }]);
  return (await promisify(execFile)(process.execPath, [put(cwd, "main.mjs", code)], { cwd, env })).stdout;
}

test.each([0, 1, 2, 3, 4, 5])("example %i prints what its comment says", async (index) => {
  expect(examples).toHaveLength(6);
  const { url } = await startReceiver();
  const code = `const result = ${JSON.stringify(sdkResultOf({ trace }))};\n${examples[index]}`;
  const printed = /console\.log.*\/\/ (.*)/.exec(examples[index])![1];
  expect(await runInApplication(code, { OTEL_EXPORTER_OTLP_ENDPOINT: url })).toBe(`${printed}\n`);
});

test("importing sets no global and adds no listener", async () => {
  const code = `
    const state = () => [...Reflect.ownKeys(globalThis), ...process.eventNames()].map(String).join();
    const before = state();
    const library = await import("touba-otel");
    console.log(state() === before, Object.keys(library).join());`;
  expect(await runInApplication(code)).toBe("true convert,exportRun,spanContextOf,validate,watch\n");
});

test("the public types lead only to packages that users get", () => {
  const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  const [files, packages] = [new Set([resolve("dist/types/index.d.ts")]), new Set<string>()];
  for (const file of files) {
    for (const [, name] of readFileSync(file, "utf8").matchAll(/(?:from |import\()"([^"]+)"/g)) {
      if (name.startsWith(".")) files.add(join(dirname(file), name.replace(/\.js$/, ".d.ts")));
      else packages.add(name);
    }
  }
  expect(packages).toContain("@opentelemetry/api");
  expect([...packages].filter((name) => !dependencies[name] || name === "better-sqlite3")).toEqual([]);
});
