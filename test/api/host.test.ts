import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { watch } from "../../src/index.js";
import { tempFolder } from "../support/cli.js";

test("serving inside an application leaves its Request and Response alone", async () => {
  const before = [Request, Response];
  const folder = tempFolder();
  const options = { out: join(folder, "spans.jsonl"), stateDir: join(folder, "state"), listen: "127.0.0.1:0" };
  const watcher = await watch([tempFolder()], { ...options, onLog: () => undefined });
  onTestFinished(async () => void (await watcher.stop()));
  const answers = await Promise.all(
    ["GET", "HEAD"].map((method) => fetch(`${watcher.status().url}/healthz`, { method })),
  );
  expect(answers.map(({ status, headers }) => `${status} ${headers.get("content-length")}`)).toEqual([
    "200 3",
    "200 3",
  ]);
  expect(Request).toBe(before[0]);
  expect(Response).toBe(before[1]);
});
