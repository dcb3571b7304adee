import { expect, test } from "vitest";
import { call, loop, skill, strategy, tool } from "../support/standin/index.js";
import { isInView, soon } from "./browser.js";
import { REVIEW, showingRun } from "./runs.js";

test.each(["summary", "full"])("a run at level %s shows its cost, errors and governance events", async (level) => {
  const { page, press, selected, shoot } = await showingRun(REVIEW, {
    args: ["--level", level],
    colorScheme: level === "full" ? "dark" : "light",
  });
  expect(await page.locator(".story").innerText()).toContain("≥ $0.025266");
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
});

test("the tree is worked by keyboard, and the address follows the selection", async () => {
  const { page, press, selected } = await showingRun(REVIEW);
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
  const { page, press, shoot } = await showingRun(REVIEW);
  const row = page.getByRole("treeitem", { name: /Buyer/ });
  await row.locator(".twisty").click();
  expect(await row.getAttribute("aria-expanded")).toBe("false");
  const width = async () => (await row.locator(".bar").boundingBox()).width;
  const whole = await width();
  const { x, y, width: span } = await page.locator(".minimap").boundingBox();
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

test.each([1440, 390])(
  "at %i px, a jump brings a span's name and bar into view, and the arrows go on",
  async (width) => {
    const { page, press, selected } = await showingRun(REVIEW, { viewport: { width, height: 700 } });
    const [details, row] = [page.getByRole("complementary"), page.getByRole("treeitem", { selected: true })];
    const parts = () => Promise.all([row.locator(".words"), row.locator(".bar")].map(isInView));
    await press("j", "z", "Enter", "End");
    expect(await isInView(details.getByRole("heading", { level: 2 }))).toBe(false);
    await press("e");
    await soon(selected).toContain("CheckCredit");
    await soon(parts).toEqual([true, true]);
    expect(await details.evaluate((panel) => panel.scrollTop)).toBe(0);
    await press("ArrowDown");
    await soon(selected).toContain("ReadLastRating");
    await page.getByRole("button", { name: "Next error" }).click();
    await press("ArrowDown", "z", "/");
    await page.keyboard.type("fetchlist");
    await soon(selected).toContain("FetchList");
    await soon(parts).toEqual([true, true]);
    await press("ArrowDown", "ArrowDown");
    await soon(selected).toContain("parallel branch");
  },
);

test("a run of 50,000 spans keeps few rows in the page, and can be walked, searched and reopened", async () => {
  const batches = (times: number) => loop(times, skill("Batch", loop(99, tool("Step"))));
  const needle = call(tool("Needle", 5, { error: "ToolHandlerFailed" }), tool("Spare"));
  const { page, press, selected, see, reads, shoot } = await showingRun(
    strategy("Huge", batches(400), needle, batches(100)),
  );
  await see("50,003");
  await soon(() => page.locator(".notice:visible").count()).toBe(0);
  await press("e");
  expect(await selected()).toContain("Needle");
  await press("z", "-", "-", "-", "-", "-");
  await see("6 min 36.05 s");
  await shoot("huge");
  await press("End", "/");
  await page.keyboard.type("spare");
  expect(await selected()).toContain("Spare");
  const row = page.getByRole("treeitem", { selected: true });
  expect(await isInView(row)).toBe(true);
  const pagesRead = () => reads.filter((path) => /runs\/\w+$/.test(path)).length;
  const before = pagesRead();
  const spanId = (await row.getAttribute("id")).slice("span-".length);
  await page.waitForURL((url) => url.hash.endsWith(spanId));
  await page.goBack();
  await see(/^1 run/);
  await page.goForward();
  expect([await selected(), await isInView(row), pagesRead()]).toEqual([
    expect.stringContaining("Spare"),
    true,
    before,
  ]);
  await page.getByRole("tree").evaluate((tree) => (tree.scrollTop = 250 * 28));
  await page.locator('[aria-level="3"][aria-posinset="50"]').waitFor();
  expect(await page.getByRole("treeitem").count()).toBeLessThan(80);
});
