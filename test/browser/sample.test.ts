// The sample of `npm start`, as a newcomer meets it.
import { expect, test } from "vitest";
import { isInView, soon } from "./browser.js";
import { openAt, sampleDaemon } from "./runs.js";

const countIn = (text: string) => Number(/[\d,]+(?= (?:runs?|of)\b)/.exec(text)[0].replace(",", ""));

test("the overview answers the first four questions, and each figure leads to its runs", async () => {
  const { page, region, see } = await openAt(await sampleDaemon(), "");
  const top = (name: string) => region(name).getByRole("rowheader").first().innerText();
  const listed = async () => countIn(await page.locator(".content [role=status]").innerText());
  const follow = async (link, check: () => Promise<unknown>) => {
    await link.click();
    await check();
    await page.goBack();
  };

  // This comes first, since the report ends after some minutes.
  await follow(region("Running now").getByText("WriteMarketReport"), () =>
    region("Open calls").getByText("Analyst").waitFor(),
  );
  // What is slow or costly?
  expect([await top("Tools"), await top("Models")]).toEqual(["FetchInvoice", "claude-sonnet-4-5"]);
  await follow(region("Tools").getByRole("link", { name: /%/ }).first(), async () => {
    await see("Call that failed");
    const reasons = async () => new Set(await page.locator("td.state .aside").allInnerTexts());
    await soon(reasons).toEqual(new Set(["ToolHandlerTimeout"]));
  });
  // Is the new version worse?
  expect(await region("Versions").innerText()).toMatch(
    /is worse.\s+AnswerTicket fails more often, is slower and costs more/,
  );
  // Why did this run fail?
  await follow(region("Latest failures").getByRole("listitem").first(), async () =>
    expect(await region("Cause").innerText()).toMatch(/failed with\s+Tool[^]*line \d/),
  );
  // What is waiting for approval?
  const waiting = region("Waiting for approval").getByRole("listitem");
  expect(await waiting.first().innerText()).toMatch(/RefundOrder\s+26 h/);
  await follow(waiting.first(), async () => expect(await region("Wait").innerText()).toContain("PayBack"));

  for (const name of ["Runs", "Failed"]) {
    const bar = region(name)
      .getByRole("link", { name: /: [1-9]/ })
      .first();
    const drawn = countIn((await bar.getAttribute("aria-label")).split(": ")[1]);
    await follow(bar, async () => expect(await listed()).toBe(drawn));
  }
});

test("the overview outlasts a chosen pair of versions that its range no longer holds", async () => {
  const { page, region } = await openAt(await sampleDaemon(), "?compare=sha256:gone,sha256:lost");
  await page.locator(".trend, .trouble .notice").first().waitFor();
  expect(await page.locator(".trouble").innerText()).toBe("");
  expect(await region("Versions").innerText()).toContain("is worse");
});

test("the overview is worked by keyboard, and keeps the focus when it is read again", async () => {
  const { page, press, region, see } = await openAt(await sampleDaemon(), "");
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
  await region("Runs").getByRole("link").first().focus();
  await press("Tab", "Home", "ArrowRight");
  const bar = await focused();
  expect(await page.locator(".tip").innerText()).toContain(bar.split(": ")[1]);
  await press("Tab");
  expect(await focused()).toMatch(/^[\d.]+%$/);
  await press("Shift+Tab", "Home", "ArrowRight");
  await page.waitForResponse("**/v1/overview*");
  await page.waitForTimeout(500);
  expect(await focused()).toBe(bar);
  await press("Enter");
  await see(/^\d+ runs?$/);
  await press("j", "Enter");
  await page.getByRole("tree").waitFor();
});

test("every page fits four widths in both themes, with a run's name, status and time together", async () => {
  const daemon = await sampleDaemon();
  const { page, go, shoot, region } = await openAt(daemon, "");
  const first = async (query: string) => `runs/${(await daemon.ask(`search?${query}`)).body.runs[0].trace_id}`;
  const pages = {
    overview: ["", region("Models")],
    runs: ["runs", page.locator(".run-link").first()],
    failed: [await first("status=ToolHandlerTimeout"), region("Cause")],
    resumed: [await first("entry=RefundOrder&status=success"), page.getByRole("tree")],
    running: [await first("entry=WriteMarketReport"), region("Open calls")],
    quarantine: ["quarantine", page.locator(".empty")],
    delivery: ["status", region("Daemon")],
  } as const;
  for (const [name, [path, landmark]] of Object.entries(pages)) {
    await go(path);
    await landmark.waitFor();
    for (const width of [1440, 960, 640, 390]) {
      await page.setViewportSize({ width, height: 900 });
      const overflow = () =>
        page.evaluate(() => Math.max(...["html", "main"].map((tag) => document.querySelector(tag).scrollWidth)));
      await soon(overflow).toBeLessThanOrEqual(width);
      const isCut = (cards: Element[]) => cards.some((card) => card.scrollWidth > card.clientWidth + 1);
      await soon(() => page.locator(".card").evaluateAll(isCut)).toBe(false);
      if (name === "runs") {
        const row = page.locator("tbody tr").first();
        const parts = [row.locator(".run-link"), row.locator(".badge"), row.locator(".when > time")];
        expect(await Promise.all(parts.map(isInView))).toEqual([true, true, true]);
        expect((await row.locator(".run-link").boundingBox()).height).toBeLessThan(25);
        expect((await row.boundingBox()).height).toBeLessThan(90);
      }
      for (const colorScheme of ["light", "dark"] as const) {
        await page.emulateMedia({ colorScheme });
        await shoot(`${name}-${width}-${colorScheme}`);
      }
    }
  }
});

test("names from a trace stay text in every page and chart", async () => {
  const { page, go, region, see } = await openAt(await sampleDaemon(), "status");
  // No guard lets such a name through, so it is planted in the answers.
  const markup = "<img src=x>";
  await page.route(/v1\/(?:overview|stats|search|names|runs)/, async (route) => {
    const response = await route.fetch({
      url: route
        .request()
        .url()
        .replace(/%3Cimg\+src%3Dx%3E/g, ""),
    });
    const body = (await response.text()).replace(
      /AnswerTicket|FetchInvoice|Support|claude|ToolHandler|USD|sha256:/g,
      (name) => markup + name,
    );
    await route.fulfill({ response, body });
  });
  const isText = async () => expect(await page.locator("main img").count()).toBe(0);
  await go("?last=7d");
  for (const name of ["Cost", "Versions", "Workflows", "Tools", "Agents", "Models", "Latest failures"])
    await soon(() => region(name).textContent()).toContain(markup);
  expect(await region("Runs").locator("svg").textContent()).toContain(markup);
  await region("Cost").locator("svg a").last().hover();
  await isText();
  await go("runs?status=error&tool=FetchInvoice");
  await see(`${markup}AnswerTicket`);
  await isText();
  await page.locator(".run-link").first().click();
  for (const part of [region("Cause"), page.getByRole("tree"), page.getByRole("complementary")])
    expect(await part.innerText()).toContain(markup);
  await isText();
});
