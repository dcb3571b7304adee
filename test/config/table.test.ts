import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { flagsOf } from "../../src/config/setting.js";
import { SETTINGS } from "../../src/config/table.js";
import { watchSettings } from "../../src/config/settings.js";
import { layersOf } from "../../src/library/options.js";
import { runCli, tempFolder } from "../support/cli.js";
import { settingsOf } from "./resolved.js";

test("one entry gives a setting its default, key, variable, flag, help and option", async () => {
  const file = "max_store_size: 1MB";
  const env = { TOUBA_OTEL_MAX_STORE_SIZE: "2MB" };
  const layers = [{}, { file }, { file, env }, { file, env, flags: { "max-store-size": "3MB" } }];
  const resolved = await Promise.all(layers.map(settingsOf));
  resolved.push(await watchSettings(await layersOf({ maxStoreSize: "4MB", stateDir: tempFolder() }), []));
  expect(resolved.map(({ maxStoreBytes }) => maxStoreBytes)).toEqual([2 ** 30, 1e6, 2e6, 3e6, 4e6]);
  expect((await runCli(["watch", "--help"])).stdout).toMatch(/--max-store-size SIZE .*\(default 1GiB\)/);
});

test("a switch that is turned off beats a weaker layer that turns it on", async () => {
  expect((await settingsOf({ file: "strict: true", env: { TOUBA_OTEL_STRICT: "0" } })).strict).toBe(false);
});

test.each(flagsOf(SETTINGS))("the manual has --%s, with its default", (name) => {
  const { value, default: usual } = SETTINGS[name] as any;
  const row = readFileSync("docs/commands.md", "utf8")
    .split("\n")
    .find((line) => line.startsWith(`| \`--${name}`));
  expect(row).toContain(value && usual ? `\`${usual}\`` : name);
});
