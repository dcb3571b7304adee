// A page shows the present, or says that it does not.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { brokenTrace, newTrace, recent, startDaemon } from "../api/daemon.js";
import { until } from "../support/cli.js";
import { partialSuccess } from "../support/receiver.js";
import { strategy, tool } from "../support/standin/index.js";
import { runOf, ticket } from "../support/ticket.js";
import { isInView, open, soon } from "./browser.js";
import { beginRun, openAt, REVIEW, showing } from "./runs.js";

/** A daemon with something to watch, and so with no problem. */
async function healthyDaemon() {
  const daemon = await startDaemon();
  mkdirSync(daemon.sources);
  writeFileSync(join(daemon.sources, "run.json"), JSON.stringify(newTrace()));
  return daemon;
}

test("a live run that has ended meanwhile is shown as ended when it is opened again", async () => {
  const daemon = await startDaemon();
  const { goOn } = beginRun(daemon, REVIEW, "agent_decision_requested");
  const { page, see, section } = await openAt(daemon, "runs");
  await page.locator(".run-link").click();
  await see("Still going");
  await section("Runs");
  goOn();
  await page
    .getByRole("row", { name: /Succeeded/ })
    .getByRole("link")
    .click();
  await page.getByRole("treeitem", { name: /SaveReview/ }).waitFor();
  expect(await page.getByText("Still going").count()).toBe(0);
});

test("Quarantine and Delivery follow changes, both while they are shown and when they are opened again", async () => {
  const daemon = await healthyDaemon();
  const { see, section, shoot } = await openAt(daemon, "quarantine");
  await see("The quarantine is empty");
  await section("Delivery");
  await see("All is well");
  await see("Up to date");
  daemon.receiver.answer = (request) => partialSuccess(request, 2, "over quota");
  await daemon.post([newTrace()]);
  await see(/rejected 2 spans.*over quota/);
  await see("Lost spans");
  await shoot("delivery-loss");
  await daemon.post(brokenTrace());
  await section("Quarantine");
  await see("1 run refused");
  await daemon.post(brokenTrace());
  await see("2 runs refused");
});

test("what a frozen or stopped daemon last said is marked as old, until it answers again", async () => {
  const daemon = await healthyDaemon();
  const { page, see, shoot, go } = await openAt(daemon, "status");
  const isMarkedOld = async () => {
    await see(/it may be stopped or frozen. What you see is old: it is from .*\d:\d\d/);
    expect(await page.locator("main").innerText()).not.toMatch(/All is well|Up to date|Loading|Live/);
    await see("Spans sent");
  };
  await see("All is well");
  process.kill(daemon.cli.pid, "SIGSTOP");
  try {
    await page.getByRole("button", { name: "Refresh" }).click();
    await isMarkedOld();
    await shoot("delivery-old");
  } finally {
    process.kill(daemon.cli.pid, "SIGCONT");
  }
  await see("All is well");
  await daemon.cli.stop();
  await isMarkedOld();
  for (const path of ["runs?agent=A", "quarantine", "?last=1h", "status"]) {
    await go(path);
    await see("No connection");
    expect(await page.locator(".empty, .good").count()).toBe(0);
  }
});

test("a page that is come back to is not called live before the daemon has answered", async () => {
  const { page, see, section } = await openAt(await healthyDaemon(), "runs");
  await see(/^1 run/);
  await section("Delivery");
  await see("All is well");
  await page.route("**/v1/changes", () => undefined);
  await section("Runs");
  await see(/^1 run/);
  expect(await page.getByRole("button", { name: "Refresh" }).innerText()).toMatch(/Checking|Not current/);
});

test("Delivery counts a resumed run once, and says what sampling left out", async () => {
  const { region, see } = await showing(
    [...runOf(ticket, 1001), ...recent(strategy("Plain", tool("Step")))],
    "status",
    {
      args: ["--sample", "0"],
    },
  );
  await see("1 trace sampled out");
  expect(await region("Counters").innerText()).toMatch(/Runs read\s+2\s+Runs resumed\s+1/);
});

test("a visible page only asks whether anything changed, and a hidden one asks nothing", async () => {
  const daemon = await healthyDaemon();
  const { page, see, reads } = await openAt(daemon, "runs");
  await see(/^1 run/);
  // With the clock stopped, the read that is made once a minute never comes.
  await page.clock.setFixedTime(Date.now());
  reads.length = 0;
  await until(() => reads.length >= 2);
  expect(new Set(reads)).toEqual(new Set(["/v1/changes"]));
  // Headless Chromium has no tabs to hide.
  const hide = (value: boolean) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await hide(true);
  await daemon.posted(newTrace());
  reads.length = 0;
  await page.waitForTimeout(5000);
  expect(reads).toEqual([]);
  await page.clock.setSystemTime(Date.now());
  await hide(false);
  await see(/^2 runs/);
});

test("an outdated answer never replaces a newer one", async () => {
  const daemon = await startDaemon();
  const { page, see } = await openAt(daemon, "quarantine");
  await see("The quarantine is empty");
  let release;
  const hold = async (route) => {
    const response = await route.fetch();
    release = () => route.fulfill({ response });
  };
  await page.route("**/v1/quarantine*", hold, { times: 1 });
  await until(() => release);
  await daemon.post(brokenTrace());
  await page.getByRole("button", { name: "Refresh" }).click();
  await see("1 run refused");
  await release();
  await page.evaluate(() => fetch("healthz"));
  expect(await page.locator("main").innerText()).toContain("1 run refused");
});

test("when Load more fails in the quarantine, the error is beside the button", async () => {
  const daemon = await startDaemon();
  for (let nth = 0; nth < 25; nth++) await daemon.post(brokenTrace());
  const { page } = await openAt(daemon, "quarantine");
  await page.route("**/v1/quarantine?cursor=*", (route) => route.abort());
  await page.getByRole("button", { name: "Load more" }).click();
  const alert = page.getByRole("alert");
  expect(await alert.innerText()).toContain("No connection");
  const button = page.locator(".more > button");
  expect([await isInView(alert), await isInView(button)]).toEqual([true, true]);
  expect(Math.abs((await alert.boundingBox()).y - (await button.boundingBox()).y)).toBeLessThan(60);
  await page.unrouteAll();
  await soon(() => page.getByRole("article").count()).toBe(25);
  expect(await alert.count()).toBe(0);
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
  const { page, see, shoot, section } = await open((await status()).console_url, { colorScheme: "dark" });
  await section("Quarantine");
  await see(name);
  await see("$.events[2].payload.secret_value");
  await page.getByText("Shape of the value at fault").click();
  expect(await page.locator("pre").innerText()).toContain('"string"');
  expect(await page.locator("main img").count()).toBe(0);
  await shoot("quarantine");
  await section("Delivery");
  await see("Delivery refused");
  expect(await page.locator("main b").count()).toBe(0);
  await shoot("delivery");
});
