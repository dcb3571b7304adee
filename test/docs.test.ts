import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const MANUAL = readdirSync("docs", { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".md"))
  .map((name) => join("docs", name));

const proseOf = (page: string) => readFileSync(page, "utf8").replace(/^```.*?^```/gms, "");
const found = (page: string, pattern: RegExp) => [...proseOf(page).matchAll(pattern)].map(([, text]) => text!);
const linksOf = (page: string) => found(page, /\]\((?!https?:)([^)\s]+)\)/g);
/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  found(page, /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

function resolves(page: string, link: string): boolean {
  const [file, anchor] = link.split("#");
  const target = file ? join(dirname(page), file) : page;
  return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor));
}

test.each(["README.md", "CHANGELOG.md", ...MANUAL])("the links of %s resolve", (page) => {
  expect(linksOf(page).filter((link) => !resolves(page, link))).toEqual([]);
});

test("the README links to every page of the manual", () => {
  expect(linksOf("README.md")).toEqual(expect.arrayContaining(MANUAL));
});

test("the files that the architecture names exist", () => {
  const files = found("docs/architecture.md", /`([\w.-]+\/[\w./-]*)`/g);
  const folders = [".", "src", "src/formats/touba"];
  expect(files.length).toBeGreaterThan(20);
  expect(files.filter((file) => !folders.some((folder) => existsSync(join(folder, file))))).toEqual([]);
});
