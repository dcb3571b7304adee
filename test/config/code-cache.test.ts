import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/conversions.js";

const program = (word) => `(() => console.log("${word}"))()`;
const call = (name, bundle, ...flags) =>
  execFileSync(
    process.execPath,
    [...flags, "-e", `require(process.argv[1]).${name}(process.argv[2])`, resolve("dist/code-cache.cjs"), bundle],
    { encoding: "utf8" },
  );

test("a bundle runs from its code cache, and from its text when the cache is missing, cut or made under other flags", () => {
  const folder = folderWith({ "a.cjs": program("old") });
  const bundle = join(folder, "a.cjs");
  expect(call("runBundle", bundle)).toBe("old\n");

  // V8 compares only the text's length, so the word shows which of the two ran.
  call("writeCodeCache", bundle);
  writeFileSync(bundle, program("new"));
  expect(call("runBundle", bundle)).toBe("old\n");
  expect(call("runBundle", bundle, "--no-opt")).toBe("new\n");

  const cache = readdirSync(folder).find((name) => name.endsWith(".cache"));
  writeFileSync(join(folder, cache), "cut");
  expect(call("runBundle", bundle)).toBe("new\n");
});
