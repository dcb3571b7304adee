import { expect, onTestFinished, test } from "vitest";
import { recent, startDaemon } from "../api/daemon.js";
import { Journal, writeJournal } from "../support/journal.js";
import { agent, call, loop, parallel, round, skill, strategy, tool } from "../support/standin/index.js";
import { open } from "./browser.js";

const model = (provider: string, id: string) => ({ model: { provider, id } });
const think = (ms: number, costMicros: number) => round(ms, { costMicros });
const researcher = agent(
  "Researcher",
  [
    { round: { attemptsMs: [900, 780], costMicros: 9150 }, use: tool("SearchWeb", 730) },
    { round: think(1210, 14_820) },
  ],
  model("anthropic.messages", "claude-sonnet-4-5"),
);
const buyer = agent(
  "Buyer",
  [
    { round: think(820, 412), use: tool("LookupSupplier", 390, { secret: "ERP_API", memory: "Suppliers" }) },
    { round: think(1130, 884) },
  ],
  model("openai.responses", "gpt-4.1-mini"),
);
const REVIEW = strategy(
  "ReviewSupplier",
  buyer,
  parallel(skill("CheckSanctions", tool("FetchList", 1310), tool("MatchName", 450)), researcher),
  call(tool("CheckCredit", 2000, { error: "ToolHandlerTimeout" }), tool("ReadLastRating", 240)),
  { do: "approve" },
  tool("SaveReview", 630, { secret: "ERP_API" }),
);

async function openRun(daemon, options?) {
  const opened = await open((await daemon.settled()).console_url, options);
  await opened.page.locator(".run-link").click();
  return opened;
}

async function show(program, args: string[] = [], options?) {
  const daemon = await startDaemon(args);
  writeJournal(daemon.journal, recent(program));
  const opened = await openRun(daemon, options);
  await opened.page.getByRole("tree").waitFor({ timeout: 120_000 });
  return opened;
}

test.each(["summary", "full"])("a run at level %s shows its cost, errors and governance events", async (level) => {
  const { page, press, selected, shoot } = await show(REVIEW, ["--level", level], {
    colorScheme: level === "full" ? "dark" : "light",
  });
  expect(await page.locator(".run > header").innerText()).toContain("≥ $0.025266");
  expect(
    await page
      .getByRole("treeitem", { name: /LookupSupplier/ })
      .locator(".marker")
      .count(),
  ).toBe(2);
  const colours = await page
    .locator(".bar")
    .evaluateAll((bars) => bars.map((bar) => getComputedStyle(bar).backgroundColor));
  expect(new Set(colours).size).toBe(7);
  await press("g");
  expect(await selected()).toContain("LookupSupplier");
  expect(await page.getByRole("complementary").innerText()).toContain("secret_handle_authorized");
  await press("e");
  expect(await selected()).toMatch(/CheckCredit, 2 s, error ToolHandlerTimeout/);
  await shoot(`run-${level}`);
  await page.setViewportSize({ width: 600, height: 900 });
  expect(await page.evaluate(() => document.querySelector("main").scrollWidth)).toBeLessThanOrEqual(600);
  await shoot(`narrow-${level}`);
});

test("the tree is worked by keyboard, and the address follows the selection", async () => {
  const { page, press, selected } = await show(REVIEW);
  const rows = () => page.getByRole("treeitem").count();
  const all = await rows();
  await press("ArrowDown", "ArrowLeft");
  expect([await selected(), await rows()]).toEqual([expect.stringContaining("Buyer"), all - 3]);
  await press("ArrowRight", "ArrowRight", "j");
  expect([await selected(), await rows()]).toEqual([expect.stringContaining("LookupSupplier"), all]);
  await press("[");
  expect([await selected(), await rows()]).toEqual([expect.stringContaining("Buyer"), 6]);
  await press("/");
  await page.keyboard.type("sonnet");
  expect(await page.getByRole("group", { name: "match" }).innerText()).toContain("1 of 2");
  await press("Enter", "Escape");
  expect(await selected()).toContain("$0.01482");
  await press("Enter");
  expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe("Span details");
  await press("Escape", "]", "End");
  expect([await selected(), await rows()]).toEqual([expect.stringContaining("SaveReview"), all]);
  const id = await page.getByRole("tree").getAttribute("aria-activedescendant");
  await page.waitForURL((url) => url.hash.endsWith(id.replace("-", "=")));
  await page.reload();
  expect(await selected()).toContain("SaveReview");
  await press("?");
  expect(await page.getByRole("dialog").isVisible()).toBe(true);
});

test("the mouse collapses and zooms", async () => {
  const { page, press, shoot } = await show(REVIEW);
  const row = page.getByRole("treeitem", { name: /Buyer/ });
  await row.locator(".twisty").click();
  expect(await row.getAttribute("aria-expanded")).toBe("false");
  const width = async () => (await row.locator(".bar").boundingBox()).width;
  const whole = await width();
  const { x, y, width: span } = await page.locator(".overview").boundingBox();
  await page.mouse.move(x + 1, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + 1 + span / 2, y + 20);
  await page.mouse.up();
  expect((await width()) / whole).toBeCloseTo(2, 1);
  await shoot("zoomed");
  await press("0");
  expect(await width()).toBe(whole);
  await row.dblclick();
  expect((await width()) / span).toBeCloseTo(1 / 1.1, 1);
});

test("a live run shows the parents that have not arrived, until it is refreshed", async () => {
  const daemon = await startDaemon(["--abandon-after", "24h"]);
  const [{ id, header, events }] = recent(REVIEW);
  const journal = new Journal(daemon.journal);
  onTestFinished(() => journal.close());
  journal.open({ id, header, events });
  const cut = events.findLastIndex((event) => event.kind === "agent_decision_requested");
  journal.append(id, events.slice(0, cut));
  const { page, see, shoot } = await openRun(daemon);
  await see("This run is still going");
  const missing = page.getByRole("treeitem", { name: "Parent has not arrived" });
  expect(await missing.count()).toBe(3);
  await shoot("live");
  journal.append(id, events.slice(cut));
  await daemon.settled();
  expect(await missing.count()).toBe(3);
  await page.getByRole("button", { name: "Refresh" }).click();
  await see("SaveReview");
  expect(await missing.count()).toBe(0);
});

test("a page that fails leaves a run marked as partial, markup stays text, and reading goes on", async () => {
  const daemon = await startDaemon();
  writeJournal(daemon.journal, recent(strategy("Long", loop(1500, tool("Step")))));
  const { page, see } = await open((await daemon.settled()).console_url);
  const markup = "<img src=x>";
  await page.route("**/v1/runs/*", async (route) => {
    if (route.request().url().includes("cursor")) return route.abort();
    // No guard lets such a name through, so it is planted in the answer.
    await route.fulfill({ body: (await (await route.fetch()).text()).replaceAll("Step", markup) });
  });
  await page.locator(".run-link").click();
  await see("No connection");
  await see(/Only the first [\d,]+ spans/);
  await page.getByRole("treeitem", { name: markup }).first().click();
  expect(await page.locator("main img").count()).toBe(0);
  await page.unrouteAll();
  await page.getByRole("button", { name: "Try again" }).click();
  await see("1,501");
  expect(await page.locator(".notice:visible").count()).toBe(0);
});

test(
  "a run of 50,000 spans keeps few rows in the page, and can be walked, searched and reopened",
  { timeout: 240_000 },
  async () => {
    const batches = (times: number) => loop(times, skill("Batch", loop(99, tool("Step"))));
    const needle = call(tool("Needle", 5, { error: "ToolHandlerFailed" }), tool("Spare"));
    const { page, press, selected, see, reads, shoot } = await show(
      strategy("Huge", batches(400), needle, batches(100)),
    );
    await see("50,003");
    await press("e");
    expect(await selected()).toContain("Needle");
    await press("z", "-", "-", "-", "-", "-");
    await see("6 min 36.05 s");
    await shoot("huge");
    await press("End", "/");
    await page.keyboard.type("spare");
    expect(await selected()).toContain("Spare");
    const isInView = () =>
      page
        .evaluate(() => document.querySelector("[aria-selected=true]").getBoundingClientRect().top)
        .then((top) => top > 0 && top < 800);
    expect(await isInView()).toBe(true);
    const before = reads.length;
    await page.goBack();
    await see(/^1 run/);
    await page.goForward();
    await page.getByRole("tree").waitFor();
    expect([await isInView(), reads.length]).toEqual([true, before]);
    await page.getByRole("tree").evaluate((tree) => (tree.scrollTop = 250 * 28));
    await page.locator('[aria-level="3"][aria-posinset="50"]').waitFor();
    expect(await page.getByRole("treeitem").count()).toBeLessThan(80);
  },
);
