// Builds the Dockerfile with buildah, which needs no engine but must run as root; .ci/package installs it.
import { chmodSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { answers, freePort, run, start } from "../support/processes.js";
import { spansFromJsonLines } from "../support/spans.js";
import { documentOf, generateRuns } from "../support/standin/index.js";
import { failing, journalIn, runOf, ticket } from "../support/ticket.js";
import { writeBase } from "./base-image.js";
import { CHECKOUT } from "./native-module.js";

/** It can write nowhere in the image, not even to /tmp or a home, so to it the root file system is read-only. */
const UID = 54321;
const folder = mkdtempSync(join(tmpdir(), "touba-otel-image-"));
const STORAGE = ["--root", join(folder, "images"), "--runroot", join(folder, "run"), "--storage-driver", "vfs"];
const env = { ...process.env, BUILDAH_ISOLATION: "chroot" };
const buildah = async (...args: string[]) => (await run("buildah", [...STORAGE, ...args], { env })).trim();
let [config, container, root] = [undefined, "", ""];

beforeAll(async () => {
  chmodSync(folder, 0o755);
  const base = await buildah("from", "scratch");
  const variables = await writeBase(await buildah("mount", base));
  await buildah("config", ...Object.entries(variables).map(([name, value]) => `--env=${name}=${value}`), base);
  await buildah("commit", "--rm", "--format=docker", base, "base");
  await buildah("build", "--format=docker", "--pull-never", "--build-arg=BASE_IMAGE=localhost/base", "-t=it", CHECKOUT);
  config = JSON.parse(await buildah("inspect", "--type=image", "it")).Docker.config;
  container = await buildah("from", "--pull-never", "it");
  // Given a volume for a path that the image also declares, buildah 1.28 mounts either one, at random.
  await buildah("config", "--volume=/var/lib/touba-otel-", container);
  root = await buildah("mount", container);
}, 900_000);

afterAll(() => rmSync(folder, { recursive: true, force: true }));

/** buildah's arguments to run a command in the image, with a volume like the one that an engine would make. */
function inImage(flags: string[], command: string[], volume = tempFolder()): string[] {
  chmodSync(volume, statSync(join(root, "var/lib/touba-otel")).mode);
  const own = [`--user=${UID}:${UID}`, `--volume=${volume}:/var/lib/touba-otel`];
  return [...STORAGE, "run", ...own, ...flags, container, "--", ...command];
}

const idsOf = (spans) => spans.map(({ spanId }) => spanId).sort();

test("is not root, and holds production dependencies only", () => {
  expect(config).toMatchObject({ User: "1000:1000", Volumes: { "/var/lib/touba-otel": {} } });
  expect(config.Env).toContain("TOUBA_OTEL_LISTEN=0.0.0.0:8792");
  const { packages } = JSON.parse(readFileSync(join(CHECKOUT, "package-lock.json"), "utf8"));
  const installed = readdirSync(join(root, "opt/touba-otel/node_modules"));
  expect(installed).toContain("better-sqlite3");
  expect(installed.filter((name) => packages[`node_modules/${name}`]?.dev)).toEqual([]);
  expect(readdirSync(join(root, "opt/touba-otel"))).not.toContain("src");
});

test("follows a read-only journal under any uid, is healthy, and sends the last run on SIGTERM", async () => {
  const [receiver, port, volume] = [await startReceiver(), await freePort(), tempFolder()];
  const journal = journalIn(tempFolder(), runOf(ticket, 1));
  await run("chown", ["-R", `${UID}`, dirname(journal)]);
  const flags = [
    `--volume=${dirname(journal)}:/journal:ro`,
    `--env=OTEL_EXPORTER_OTLP_ENDPOINT=${receiver.url}`,
    `--env=TOUBA_OTEL_LISTEN=127.0.0.1:${port}`,
  ];
  const healthCheck = () => run("buildah", inImage(flags, config.Healthcheck.Test.slice(1)), { env });
  await expect(healthCheck()).rejects.toThrow("ECONNREFUSED");

  const daemon = start("buildah", inImage(flags, [...config.Entrypoint, ...config.Cmd], volume), { env });
  await until(() => daemon.alive() && answers(`http://127.0.0.1:${port}/readyz`), 60_000);
  await healthCheck();
  expect(await (await fetch(`http://127.0.0.1:${port}/`)).text()).toContain("<title>");
  const status = await run("buildah", inImage(flags, ["touba-otel", "status", "--wait", "--json"], volume), { env });
  expect(statSync(join(volume, "state")).mode & 0o777).toBe(0o700);

  writeJournal(journal, runOf(failing, 2));
  // A chroot shares our process ids.
  process.kill(JSON.parse(status).pid, "SIGTERM");
  expect(await daemon.exited, daemon.output()).toBe(0);
  expect(idsOf(receiver.spans)).toEqual(idsOf(spansFromJsonLines((await runCli(["convert", journal])).stdout)));
});

test("converts input so large that it is spooled", async () => {
  const input = JSON.stringify(documentOf([...generateRuns(1, 1, { shape: "long", events: 20_000 })][0]));
  expect(input.length).toBeGreaterThan(5 << 20);
  const output = await run("buildah", inImage([], [...config.Entrypoint, "convert", "-"]), { env, input });
  const outside = await runCli(["convert", "-"], { stdin: input });
  expect(idsOf(spansFromJsonLines(output))).toEqual(idsOf(spansFromJsonLines(outside.stdout)));
});
