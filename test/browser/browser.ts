import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Locator } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
/** On a busy machine reads are slow, and a page then rests for up to 30 s between them. */
const PATIENCE_MILLIS = 60_000;
const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

function executablePath(): string {
  const onPath = process.env.PATH!.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const path = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!path) throw new Error("These tests need Chromium. Put it on PATH, or set CHROMIUM to its path.");
  return path;
}

vi.setConfig({ testTimeout: 4 * PATIENCE_MILLIS });

let browser: Browser;
beforeAll(async () => void (browser = await chromium.launch({ executablePath: executablePath(), args: OFFLINE })));
afterAll(() => browser?.close());

/** Opens a link in a new profile. The test fails if the page throws, breaks its security policy or asks another host. */
export async function open(link: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 800 },
    locale: "en-GB",
    timezoneId: "UTC",
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MILLIS);
  const page = await context.newPage();
  const [faults, reads]: string[][] = [[], []];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => {
    const { origin, pathname } = new URL(request.url());
    if (origin !== new URL(link).origin) faults.push(request.url());
    if (pathname.startsWith("/v1/")) reads.push(pathname);
  });
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(link);
  const see = (text: string | RegExp) => page.getByText(text).first().waitFor();
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const selected = () => page.getByRole("treeitem", { selected: true }).getAttribute("aria-label");
  /** Kept only when SCREENSHOTS names a folder. */
  const shoot = async (name: string) => {
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
  };
  const section = (name: string) => page.getByRole("navigation").getByRole("link", { name }).click();
  const region = (name: string) => page.getByRole("region", { name, exact: true });
  return { page, context, reads, see, press, selected, shoot, section, region };
}

/** A page renders a moment after what changed it. */
export const soon = <T>(read: () => T | Promise<T>) => expect.poll(read, { timeout: PATIENCE_MILLIS });

/** Whether its middle is in the window, with nothing over it. */
export const isInView = (locator: Locator): Promise<boolean> =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    const top = document.elementFromPoint(x + width / 2, y + height / 2);
    return !!top && (element.closest("tr, .row") ?? element).contains(top);
  });
