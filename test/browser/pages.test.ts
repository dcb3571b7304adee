import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { brokenTrace, newTrace, startDaemon, TOKEN } from "../api/daemon.js";
import { until } from "../support/cli.js";
import { partialSuccess } from "../support/receiver.js";
import { strategy, tool } from "../support/standin/index.js";
import { open } from "./browser.js";

test("the link signs in, leaves the address, and leads to an old sample, whose resumed run links back", async () => {
  const { journal, settled } = await startDaemon(["--level", "full"]);
  cpSync("fixtures/sample/traces.sqlite", journal);
  const { page, see, shoot, reads } = await open((await settled()).console_url);
  await see("No run started in the last 24 hours");
  await see("12 runs");
  expect(page.url()).not.toContain("pass");
  expect(await page.evaluate(() => JSON.stringify(localStorage) + document.cookie)).not.toContain("pass");
  await shoot("search");

  await page.getByRole("link", { name: "RefundOrder" }).first().click();
  await page.getByRole("link", { name: "The segment before, paused for 42 s" }).click();
  await page.getByRole("treeitem", { name: /invoke_agent Support/ }).waitFor();
  const before = reads.length;
  await page.goBack();
  await see("paused for 42 s");
  await page.getByRole("link", { name: "Runs" }).click();
  await see("12 runs");
  expect(reads).toHaveLength(before);
  await page.goBack();
  await page.getByTitle("All segments of this run").click();
  await see(/^2 runs/);
  await page.reload();
  await see(/^2 runs/);
});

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

test("search filters, pages, and opens a run by keyboard or by its trace id", async () => {
  const { post, status } = await startDaemon();
  const failing = strategy("Order", tool("Charge", 5, { error: "ToolHandlerFailed" }));
  const { runs } = (await post([...Array.from({ length: 60 }, () => newTrace()), newTrace(failing)])).body;
  const { page, see, press } = await open((await status()).console_url);
  await see("50 runs so far");
  await page.getByRole("button", { name: "Load more" }).click();
  await see("61 runs");
  const search = async (label: string, text: string) => {
    await page.getByLabel(label, { exact: true }).fill(text);
    await press("Enter");
  };
  await search("Tool", "Nothing");
  await see("No retained run matches");
  await search("Tool", "Charge");
  await see(/^1 run/);
  expect(page.url()).toContain("tool=Charge");
  await press("j", "Enter");
  await page.getByRole("heading", { level: 1, name: "Order" }).waitFor();
  await page.getByRole("link", { name: "Runs" }).click();
  await see(/^1 run/);
  await search("Run or trace id", runs[0].trace_id);
  await page.getByRole("heading", { level: 1, name: "AnswerTicket" }).waitFor();
});

test("an outdated answer never replaces a newer one", async () => {
  const { post, status } = await startDaemon();
  const { page, see } = await open((await status()).console_url);
  await page.getByRole("link", { name: "Quarantine" }).first().click();
  await see("The quarantine is empty");
  let release;
  await page.route(
    "**/v1/quarantine*",
    async (route) => {
      const response = await route.fetch();
      release = () => route.fulfill({ response });
    },
    { times: 1 },
  );
  await page.getByRole("button", { name: "Refresh" }).click();
  await until(() => release);
  await post(brokenTrace());
  await page.getByRole("button", { name: "Refresh" }).click();
  await see("1 run refused");
  await release();
  await page.evaluate(() => fetch("healthz"));
  expect(await page.locator("main").innerText()).toContain("1 run refused");
});

test("a failure is never shown as an empty result", async () => {
  const { url, status, cli } = await startDaemon();
  const { page, see } = await open((await status()).console_url);
  await see("No retained run matches");
  await page.goto(`${url}/#/runs/${"0".repeat(32)}`);
  await see("This run is not retained");
  await page.goto(`${url}/#/runs?since=2025-01-01&until=2025-06-01`);
  await see("a search spans at most 31 days");
  await cli.stop();
  for (const hash of ["runs?agent=A", "quarantine", "status"]) {
    await page.goto(`${url}/#/${hash}`);
    await see("No connection");
    expect(await page.locator(".empty, .good").count()).toBe(0);
  }
});

test("the quarantine and the delivery page say why a run is missing, with outside text as text", async () => {
  const { sources, post, receiver, ask, status } = await startDaemon();
  const name = "<img src=x onerror=alert(1)>.json";
  mkdirSync(sources);
  writeFileSync(join(sources, name), JSON.stringify(brokenTrace()));
  receiver.answer = () => ({ status: 401, body: "<b>no key</b>" });
  await post(newTrace());
  await until(async () => {
    const { body } = await ask("status");
    return body.quarantined_runs && body.destinations[0].deferred_spans;
  });
  const { page, see, shoot } = await open((await status()).console_url, { colorScheme: "dark" });
  await page.getByRole("link", { name: "Quarantine" }).click();
  await see(name);
  await see("$.events[2].payload.secret_value");
  await page.getByText("Shape of the value at fault").click();
  expect(await page.locator("pre").innerText()).toContain('"string"');
  expect(await page.locator("main img").count()).toBe(0);
  await shoot("quarantine");
  await page.getByRole("navigation").getByRole("link", { name: "Delivery" }).click();
  await see("DeliveryRefused");
  await see("not for one run");
  expect(await page.locator("main b").count()).toBe(0);
  await shoot("delivery");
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

test("the delivery page shows known loss, and does not call a frozen daemon well", async () => {
  const { sources, post, settled, receiver: backend, cli: daemon } = await startDaemon();
  mkdirSync(sources);
  writeFileSync(join(sources, "run.json"), JSON.stringify(newTrace()));
  const { page, see } = await open((await settled()).console_url);
  const delivery = page.getByRole("navigation").getByRole("link", { name: "Delivery" });
  await delivery.click();
  await see("All is well");
  process.kill(daemon.pid, "SIGSTOP");
  await page.getByRole("button", { name: "Refresh" }).click();
  await see("it may be stopped or frozen");
  expect(await page.getByText("All is well").count()).toBe(0);
  process.kill(daemon.pid, "SIGCONT");
  await page.getByRole("link", { name: "Runs" }).click();
  backend.answer = (request) => partialSuccess(request, 2, "over quota");
  await post([newTrace()]);
  await settled();
  await delivery.click();
  await see(/rejected 2 spans.*over quota/);
  await see("lost spans");
});
