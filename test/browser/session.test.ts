import { expect, test } from "vitest";
import { consoleLink } from "../../src/api/token.js";
import { newTrace, startDaemon, TOKEN } from "../api/daemon.js";
import { runCli } from "../support/cli.js";
import { open, soon } from "./browser.js";

test("a deep link asks for a token, says when it is wrong, and then opens", async () => {
  const { url, posted } = await startDaemon();
  const run = await posted(newTrace());
  const span = run.trace.spans.find(({ name }) => name === "execute_tool LookupOrder");
  const { page, see, press, selected, shoot } = await open(`${url}/#/runs/${run.trace_id}?span=${span.span_id}`);
  const signIn = async (token: string) => {
    await page.getByLabel("Link or token").fill(token);
    await press("Enter");
  };
  await signIn("wrong");
  await see("That token was refused");
  await shoot("sign-in");
  await signIn(TOKEN);
  expect(await selected()).toContain("LookupOrder");
});

test("a link's pass leaves the address, serves a run opened with Ctrl, and ends in all tabs at signing out", async () => {
  const { posted, status } = await startDaemon();
  await posted(newTrace());
  const { page, context, section } = await open((await status()).console_url);
  await section("Runs");
  expect(page.url()).not.toContain("pass");
  expect(await page.evaluate(() => JSON.stringify(localStorage) + document.cookie)).not.toContain("pass");
  const [tab] = await Promise.all([
    context.waitForEvent("page"),
    page.locator(".run-link").click({ modifiers: ["Control"] }),
  ]);
  await tab.getByRole("tree").waitFor();
  await tab.getByRole("button", { name: "Sign out" }).click();
  for (const each of [tab, page]) {
    await each.getByLabel("Link or token").waitFor();
    await each.reload();
    await each.getByLabel("Link or token").waitFor();
    expect(await each.evaluate(() => sessionStorage.length)).toBe(0);
  }
});

test("an old link does not replace a good pass, in its own tab or in a new one", async () => {
  const { url, posted, status } = await startDaemon();
  await posted(newTrace());
  const { page, context, section, see } = await open((await status()).console_url);
  const bearerIn = (tab) => tab.evaluate(() => sessionStorage.getItem("touba-otel.bearer"));
  await section("Runs");
  const [good, old] = [await bearerIn(page), consoleLink(url, "a token of the past")];
  await Promise.all([page.waitForResponse((response) => response.status() === 401), page.goto(old)]);
  await section("Runs");
  await see(/^1 run/);
  const tab = await context.newPage();
  await tab.goto(old);
  await tab.getByRole("region", { name: "Workflows" }).waitFor();
  await soon(async () => [await bearerIn(page), await bearerIn(tab)]).toEqual([good, good]);
});

test("status links to the console of a daemon whose token it was not given, or says why it cannot", async () => {
  const { stateDir, cli, folder } = await startDaemon();
  const printed = async () => (await runCli(["status", "--state-dir", stateDir])).stdout;
  const { see } = await open(/Console +(\S+)/.exec(await printed())[1]);
  await see("No runs yet");
  await cli.stop();
  expect(await printed()).toMatch(/Console +none, since the daemon serves it/);
  await startDaemon([], { folder, env: {} });
  await (await open(/Console +(\S+)/.exec(await printed())[1])).see("No runs yet");
});

test("the theme follows the system until one is chosen", async () => {
  const { page } = await open((await (await startDaemon()).status()).console_url, { colorScheme: "dark" });
  const isDark = () =>
    page.evaluate(() => parseInt(getComputedStyle(document.documentElement).backgroundColor.slice(4)) < 128);
  expect(await isDark()).toBe(true);
  await page.getByLabel("Theme").selectOption("light");
  await page.reload();
  expect(await isDark()).toBe(false);
});
