import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { accessOf, consoleLink } from "../../src/api/token.js";
import { runCli, tempFolder } from "../support/cli.js";
import { newTrace, OPENAPI, startDaemon, TOKEN } from "./daemon.js";

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const passOf = (link: string) => link.split("#pass=")[1]!;

test("a wrong token gets one answer for every id and route, and no token reaches the log", async () => {
  const { ask, post, posted, cli } = await startDaemon(["--log-level", "debug"]);
  const run = await posted(newTrace());
  const answers = [await post(newTrace(), "", bearer("wrong-token"))];
  for (const authorization of ["", "Bearer", "Bearer wrong-token", `Bearer ${TOKEN}x`, `Basic ${TOKEN}`, TOKEN]) {
    for (const path of [
      `runs/${run.trace_id}`,
      `runs/${"0".repeat(32)}`,
      "runs",
      "status",
      "mappings",
      "quarantine",
      "nothing",
    ])
      answers.push(await ask(path, { headers: { authorization } }));
  }
  expect([...new Set(answers.map(({ status, text }) => `${status} ${text}`))]).toEqual([
    expect.stringMatching(/^401 /),
  ]);
  expect((await ask("status")).text).not.toContain(TOKEN);
  const { stdout, stderr } = await cli.stop();
  expect(stdout + stderr).not.toMatch(new RegExp(`${TOKEN}|wrong-token|pass\\.`));
});

test("a token is made once, kept private, and read again on SIGHUP", async () => {
  const first = await startDaemon([], { env: {} });
  const file = join(first.stateDir, "token");
  const token = readFileSync(file, "utf8").trim();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await first.cli.stop()).stderr).not.toContain(token);
  const { ask, reload } = await startDaemon([], { ...first, env: {} });
  expect((await ask("status", { headers: bearer(token) })).status).toBe(200);
  writeFileSync(file, TOKEN);
  await reload();
  expect([(await ask("status", { headers: bearer(token) })).status, (await ask("status")).status]).toEqual([401, 200]);
});

test("SIGHUP takes up a configured token's new file, and keeps the old token if it is bad", async () => {
  const folder = tempFolder();
  const [config, file] = [join(folder, "config.json"), join(folder, "token")];
  writeFileSync(config, JSON.stringify({ token: { file } }));
  writeFileSync(file, TOKEN);
  const { ask, reload } = await startDaemon(["--config", config], { env: {} });
  const statuses = () =>
    Promise.all([TOKEN, "second", ""].map(async (token) => (await ask("status", { headers: bearer(token) })).status));
  writeFileSync(file, "");
  await reload();
  expect(await statuses()).toEqual([200, 401, 401]);
  writeFileSync(file, "second\n");
  await reload();
  expect(await statuses()).toEqual([401, 200, 401]);
});

test("the link that status gives holds a pass that reads and cannot post", async () => {
  const { ask, post, status, url } = await startDaemon();
  const link = (await status()).console_url;
  expect([link.startsWith(`${url}/#pass=`), link.includes(TOKEN)]).toEqual([true, false]);
  expect((await ask("runs", { headers: bearer(passOf(link)) })).status).toBe(200);
  expect((await post(newTrace(), "", bearer(passOf(link)))).status).toBe(401);
});

test("status gives a live link without the daemon's token, also after the token has changed", async () => {
  const folder = tempFolder();
  const [config, file] = [join(folder, "config.json"), join(folder, "secret")];
  // This leaves a token of its own in the state folder.
  await (await startDaemon([], { folder, env: {} })).cli.stop();
  writeFileSync(config, JSON.stringify({ token: { file } }));
  writeFileSync(file, TOKEN);
  const { ask, reload, stateDir, cli } = await startDaemon(["--config", config], { folder, env: {} });
  const printed = async () => (await runCli(["status", "--state-dir", stateDir])).stdout;
  const newPass = async () => /#pass=(\S+)/.exec(await printed())[1];
  const statusWith = async (pass: string) => (await ask("runs", { headers: bearer(pass) })).status;
  const first = await newPass();
  expect(await statusWith(first)).toBe(200);
  const key = readFileSync(join(stateDir, "console-key"), "utf8").trim();
  expect([key.includes(TOKEN), await statusWith(key)]).toEqual([false, 401]);
  writeFileSync(file, "second");
  await reload();
  expect([await statusWith(await newPass()), await statusWith(first)]).toEqual([200, 401]);
  await cli.stop();
  expect(await printed()).toMatch(/Console +none, since the daemon serves it/);
});

test("a pass ends after twelve hours or with its token, and cannot be extended", () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const pass = passOf(consoleLink("", TOKEN));
  expect([accessOf(`Bearer ${pass}`, TOKEN), accessOf(`Bearer ${pass}`, "another")]).toEqual(["read", "none"]);
  expect(accessOf(`Bearer ${pass.replace("pass.", "pass.9")}`, TOKEN)).toBe("none");
  vi.setSystemTime(Date.now() + 12 * 3_600_000);
  expect(accessOf(`Bearer ${pass}`, TOKEN)).toBe("none");
});

test("a request from another origin is refused, even with the token", async () => {
  const { ask, post, url } = await startDaemon();
  const foreign = [
    { origin: "http://elsewhere.invalid" },
    { origin: "null" },
    { origin: "http://127.0.0.1:1" },
    { "sec-fetch-site": "cross-site" },
    { "sec-fetch-site": "same-site" },
  ];
  for (const headers of foreign) {
    for (const answer of [await ask("runs", { headers }), await post(newTrace(), "", headers)])
      expect([answer.kind, answer.headers.get("access-control-allow-origin")]).toEqual(["forbidden_origin", null]);
  }
  expect((await ask("runs", { headers: { origin: url, "sec-fetch-site": "same-origin" } })).body.runs).toEqual([]);
});

test("the open routes and the console's files need no token, and nothing else is served", async () => {
  const { url, ask } = await startDaemon();
  const open = Object.keys(OPENAPI.paths).filter((path) => OPENAPI.paths[path].get.security?.length === 0);
  expect(open).toEqual(["/healthz", "/readyz", "/metrics"]);
  for (const path of [...open, "/", "/console.js", "/console.css", "/icon.svg"]) {
    const { status, headers } = await fetch(url + path);
    expect([path, status, headers.get("content-security-policy")]).toEqual([
      path,
      200,
      expect.stringContaining("default-src 'none'"),
    ]);
  }
  expect((await fetch(`${url}/worker.js`)).status).toBe(404);
  expect((await ask("nothing", { method: "POST" })).kind).toBe("not_found");
  const wrong = await ask("runs", { method: "DELETE" });
  expect([wrong.kind, wrong.headers.get("allow")]).toEqual(["method_not_allowed", "GET, HEAD, POST"]);
});
