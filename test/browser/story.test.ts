import { expect, test } from "vitest";
import { recent, startDaemon } from "../api/daemon.js";
import { agent, call, loop, round, skill, strategy, tool } from "../support/standin/index.js";
import { runOf, ticket } from "../support/ticket.js";
import { isInView, soon } from "./browser.js";
import { beginRun, openAt, REVIEW, showing, showingRun } from "./runs.js";

test("a failed run leads with its cause, apart from what it recovered from, and its notable calls are a click away", async () => {
  const program = strategy(
    "Order",
    agent("Planner", [{ round: round(300, { costMicros: 7000 }) }], { model: { provider: "openai", id: "gpt-5" } }),
    call(tool("Quote", 9000, { error: "ToolHandlerFailed" }), tool("Guess")),
    skill("Pay", tool("Charge", 5000, { error: "ToolHandlerTimeout", timeoutMs: 5000 })),
  );
  const { page, region, selected, see } = await showingRun(program);
  const cause = await region("Cause").innerText();
  expect(cause).toMatch(/Charge\s+failed with\s+ToolHandlerTimeout[^]*Pay, line 1[^]*Timeout\s+5 s/);
  expect(cause).not.toContain("Quote");
  expect(await selected()).toContain("Charge");
  for (const [name, span] of [
    ["Costliest", "gpt-5"],
    ["Slowest", "Quote"],
    ["Cause", "Charge"],
    ["Recovered from", "Quote"],
  ]) {
    await region(name).getByRole("link").first().click();
    await soon(selected).toContain(span);
  }
  await page.getByRole("link", { name: "Runs that ended the same way" }).click();
  await see(/^1 run/);
});

test("a resumed run is one story with its wait, by the link of either segment", async () => {
  const { page, daemon, go, selected, see, shoot } = await showing(runOf(ticket, 1), "runs");
  const [second, first] = (await daemon.ask("runs")).body.runs;
  await go(`runs/${second.trace_id}`);
  await page.getByRole("treeitem", { name: "Waited 30 s for approval: approved" }).waitFor();
  expect(await page.locator(".story").innerText()).toMatch(/Duration\s+2.73 s\s+Waited\s+30 s\s+Cost\s+\$0.0065/);
  expect(await selected()).toContain("HandleTicket, 40 ms");
  const edges = async (name: RegExp) => page.getByRole("treeitem", { name }).first().locator(".bar").boundingBox();
  const [before, after] = [await edges(/HandleTicket/), await edges(/SendEmail/)];
  expect(after.x).toBeCloseTo(before.x + before.width, 0);
  await shoot("resumed");
  await go(`runs/${first.trace_id}`);
  await soon(selected).toContain("HandleTicket, 2.69 s");
  await see("SendEmail");
});

test("a live run shows the calls that it is in, and grows without losing the selection, zoom or find text", async () => {
  const daemon = await startDaemon();
  const { goOn } = beginRun(daemon, REVIEW, "agent_decision_provider_model_resolved");
  const { page, press, region, selected, shoot } = await openAt(daemon, "runs");
  await page.locator(".run-link").click();
  expect(await region("Open calls").innerText()).toMatch(/last moved\s+\d+ s ago[^]*Researcher[^]*claude-sonnet-4-5/);
  await page.getByRole("treeitem", { name: /Buyer/ }).locator(".twisty").click();
  await page.getByLabel("Find in run").fill("researcher");
  await soon(selected).toBe("invoke_agent Researcher, running");
  await shoot("live");
  await press("Escape", "+");
  const ticks = () => page.locator(".ruler").innerText();
  await page.locator(".lens").waitFor();
  const zoomed = await ticks();
  goOn();
  await soon(selected).toMatch(/^invoke_agent Researcher, 3.62 s/);
  await page.getByRole("treeitem", { name: /SaveReview/ }).waitFor();
  expect(await page.getByLabel("Find in run").inputValue()).toBe("researcher");
  expect(await page.getByRole("treeitem", { name: /Buyer/ }).getAttribute("aria-expanded")).toBe("false");
  expect([await ticks(), await region("Open calls").count()]).toEqual([zoomed, 0]);
});

test("a live run is followed event by event, though a call that begins stores no span", async () => {
  const daemon = await startDaemon();
  const { goOn } = beginRun(daemon, strategy("Pair", tool("First"), tool("Second")), "scope_entered");
  const { page } = await openAt(daemon, "runs");
  // With the clock stopped, the read that is made once a minute never comes.
  await page.clock.setFixedTime(Date.now());
  await page.locator(".run-link").click();
  const rows = () => page.getByRole("treeitem").evaluateAll((all) => all.slice(1).map((row) => row.ariaLabel));
  await page.getByRole("tree").waitFor();
  goOn(4);
  await soon(rows).toEqual([expect.stringContaining("First, running")]);
  goOn(2);
  await soon(rows).toEqual([expect.stringContaining("First, 10 ms")]);
  goOn(4);
  await soon(rows).toEqual([expect.stringContaining("First, 10 ms"), expect.stringContaining("Second, running")]);
});

test("a link to a span that is not there says so, keeps its address, and shows the span once it has come", async () => {
  const daemon = await startDaemon();
  const [segment] = recent(strategy("Long", loop(1500, tool("Step")), tool("Last")));
  const { page, go, see, selected } = await openAt(daemon, "runs");
  const { trace_id: id, trace } = await daemon.posted({ ...segment.header, events: segment.events });
  const address = `runs/${id}?span=${trace.spans.find(({ name }) => name.endsWith("Last")).span_id}`;
  await page.route("**/v1/runs/*?cursor=*", (route) => route.abort());
  await go(address);
  await see("That span is not loaded");
  await see(/Only the first [\d,]+ spans/);
  await page.waitForTimeout(500);
  expect(page.url()).toContain(address);
  await page.unrouteAll();
  await soon(selected).toContain("Last");
  expect(await isInView(page.getByRole("treeitem", { selected: true }))).toBe(true);
  await soon(() => page.locator(".notice:visible").count()).toBe(0);
  await go(`runs/${id}?span=0123456789abcdef`);
  await see("This run has no such span");
  await page.waitForTimeout(500);
  expect(page.url()).toContain("span=0123456789abcdef");
});
