import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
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
  return { page, reads, see, press, selected, shoot };
}
