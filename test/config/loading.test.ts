import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { folderWith } from "../support/conversions.js";

const HEAVY = ["@opentelemetry/core", "hono", "string-width", "yaml", "zod"];
const folder = () =>
  folderWith({
    "c.yaml": "level: full",
    "note.cjs": 'process.on("exit", () => console.error(Object.keys(require.cache).join()));',
  });

test.each([
  ["convert", []],
  ["inspect", []],
  ["convert --config FOLDER/c.yaml", ["yaml", "zod"]],
  [`convert --parent 00-${"a".repeat(32)}-${"b".repeat(16)}-01`, ["@opentelemetry/core"]],
  ["watch --once --out FOLDER/out --state-dir FOLDER/state --listen 127.0.0.1:0", []],
])("`%s` loads only the libraries that it needs", async (line, needed) => {
  const here = folder();
  const args = [...line.replaceAll("FOLDER", here).split(" "), "fixtures/ticket.trace.json"];
  const { code, stderr } = await runCli(args, { env: { NODE_OPTIONS: `--require ${join(here, "note.cjs")}` } });
  expect([code, HEAVY.filter((name) => stderr.includes(`node_modules/${name}/`))]).toEqual([0, needed]);
});
