import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startReceiver, tempFolder, until } from "../support/cli.js";
import { spansFromJsonLines } from "../support/spans.js";

/** `npm start` in a folder of links to the project, so that its output lands there. */
function npmStart(args: string[], env: Record<string, string> = {}) {
  const [cwd, temp] = [tempFolder(), tempFolder()];
  for (const name of ["package.json", "scripts", "dist"]) symlinkSync(resolve(name), join(cwd, name));
  const inherited = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(OTEL|TOUBA|npm)_/.test(name)),
  );
  const child = spawn("npm", ["start", "--", ...args], {
    cwd,
    env: { ...inherited, TMPDIR: temp, ...env },
    detached: true,
  });
  const output = { text: "" };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output.text += chunk));
  let isClosed = false;
  const closed = once(child, "close").finally(() => (isClosed = true));
  /** To the whole process group, as a terminal sends it. */
  const signal = (name: string) => (isClosed || process.kill(-child.pid!, name), closed);
  onTestFinished(async () => void (await signal("SIGKILL")));
  const stateFolders = () => readdirSync(temp).filter((name) => name.startsWith("touba-otel"));
  return { cwd, output, closed, signal, stateFolders };
}

test("npm start exports the sample, prints a link that is signed in, and cleans up after Ctrl-C", async () => {
  const { cwd, output, signal, stateFolders } = npmStart(["--listen", "127.0.0.1:0"]);
  await until(() => output.text.includes("Ctrl-C"));
  const lines = readFileSync(join(cwd, "out/sample.otlp.jsonl"), "utf8");
  const spans = spansFromJsonLines(lines.slice(0, lines.lastIndexOf("\n")));
  // The shop goes on meanwhile.
  const exported = Number(/Exported (\d+) spans/.exec(output.text)![1]);
  expect(exported).toBeGreaterThan(3000);
  expect(spans.length).toBeGreaterThanOrEqual(exported);
  const [, url, pass] = /(http:\S+)\/#pass=(\S+)/.exec(output.text)!;
  const found = await fetch(`${url}/v1/runs?status=running`, { headers: { authorization: `Bearer ${pass}` } });
  expect((await found.json()).runs.map(({ entry }) => entry)).toContain("WriteMarketReport");
  expect(stateFolders()).toHaveLength(1);
  await signal("SIGINT");
  expect(stateFolders()).toEqual([]);
});

test("npm start sends to the endpoint in the environment, and says why when that fails", async () => {
  const receiver = await startReceiver({ answer: () => ({ status: 503 }) });
  const { cwd, output } = npmStart(["--listen", "127.0.0.1:0"], { OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url });
  await until(() => output.text.includes("Ctrl-C"));
  expect(output.text).toMatch(/Exported 0 spans.*still waiting[^]*#pass=/);
  receiver.answer = undefined;
  await until(() => receiver.spans.length, 40_000);
  expect(existsSync(join(cwd, "out"))).toBe(false);
});

test("npm start ends with the daemon's complaint about a bad flag", async () => {
  const { output, closed, stateFolders } = npmStart(["--listen", "nowhere"]);
  expect([(await closed)[0], stateFolders()]).toEqual([2, []]);
  expect(output.text).toContain("--listen");
});
