// An empty path, as from an unset shell variable, must not come to mean the current folder.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { convert, validate, watch } from "../../src/index.js";
import { runCli, tempFolder } from "../support/cli.js";

const TRACE = "fixtures/ticket.trace.json";

test.each([
  [["watch", "", "--once", "--out", "-"], "", "an argument is empty"],
  [["convert", ""], "", "an argument is empty"],
  [["watch", "--once", "--out", "-"], 'paths: [""]', "paths.0: has no value"],
  [["watch", "--once", "--out", "-"], 'paths: ""', "paths: has no value"],
  [["validate", "."], 'mappings: [""]', "mappings.0: has no value"],
])("%j with the config %j is refused", async (args, config, message) => {
  const cwd = tempFolder();
  writeFileSync(join(cwd, "c.yaml"), config);
  expect(await runCli([...args, "--config", "c.yaml"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

test("the library refuses empty paths and options", async () => {
  const out = join(tempFolder(), "out.jsonl");
  await expect(watch("", { stateDir: tempFolder(), out })).rejects.toThrow("a path is empty");
  await expect(watch(TRACE, { stateDir: "", out })).rejects.toThrow("the option stateDir is empty");
  await expect(validate(TRACE, { mappings: [""] })).rejects.toThrow("the option mappings is empty");
  await expect(convert(TRACE, { config: "" })).rejects.toThrow("the option config is empty");
});
