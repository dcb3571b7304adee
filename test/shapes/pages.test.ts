import { expect, test } from "vitest";
import { convert, validate } from "../../src/index.js";
import { runCli, tempFolder } from "../support/cli.js";
import { pagesOf, put } from "../support/shapes.js";
import { documentOf, PRIVATE } from "../support/standin/index.js";
import { faultsOf, long, paused, plain } from "./runs.js";

test("pages of several segments join in any order, across files and lines", async () => {
  const folder = tempFolder();
  const pages = [long, ...paused].flatMap((segment) => pagesOf(segment, 7)).reverse();
  for (const part of [0, 1, 2]) put(folder, `${part}.jsonl`, ...pages.filter((_, index) => index % 3 === part));
  const [joined, whole] = [await convert(folder), await convert([long, ...paused].map(documentOf))];
  const byId = ({ spans }) => spans.sort((a, b) => a.span_id.localeCompare(b.span_id));
  expect(joined).toMatchObject({ valid: true, runs: 3, notices: [] });
  expect(byId(joined)).toEqual(byId(whole));
});

test("pages on standard input join those in a file", async () => {
  const [first, ...rest] = pagesOf(plain, 5);
  const { code, stderr } = await runCli(["convert", "-", put(tempFolder(), "a.json", first)], {
    stdin: JSON.stringify(rest, null, 2),
  });
  expect([code, stderr]).toEqual([0, expect.stringContaining("1 run, 3 spans")]);
});

test("gaps are named, and give no span", async () => {
  const pages = pagesOf(plain, 3);
  const { refusals, spans } = await convert([pages[0], pages[2]]);
  expect(spans).toEqual([]);
  expect(refusals).toMatchObject([{ code: "TracePagesIncomplete" }]);
  expect(refusals[0].message).toContain(`sequence index 3 to 5, 9 to ${plain.events.length - 1};`);
});

test("overlaps that agree are named and read once, unless strict", async () => {
  const pages = [...pagesOf(plain, 5), pagesOf(plain, 3)[1]];
  expect(await validate(pages)).toMatchObject({
    spans: 3,
    notices: [{ code: "TracePagesOverlap", message: "more than one page holds sequence index 3 to 4, 5" }],
  });
  expect(faultsOf(await validate(pages, { strict: true }))).toEqual(["TracePagesOverlap $.reference"]);
});

test("overlaps that disagree are refused", async () => {
  const other = pagesOf(plain, 3)[1];
  other.events[1].message = PRIVATE;
  expect((await validate([...pagesOf(plain, 100), other])).refusals).toMatchObject([
    { code: "TracePagesConflict", message: "two pages disagree about sequence index 4" },
  ]);
});

test.each([
  [(page) => (page.events[2].message = PRIVATE), "TraceReferenceMismatch $.reference.trace_digest"],
  [(page) => (page.header.run.module_ref = PRIVATE), "TraceReferenceMismatch $.reference.header_digest"],
  [(page) => page.events.splice(2, 1), "TracePageInvalid $.events[0].sequence_index"],
  [(page) => page.next++, "TracePageInvalid $.next"],
  [(page) => (page.done = false), "TracePageInvalid $.done"],
  [(page) => (page.events = {}), "TracePageInvalid $.events"],
])("a page that was changed is refused: %s", async (change, fault) => {
  const [page] = pagesOf(plain, 100);
  change(page);
  const report = await validate(page);
  expect(faultsOf(report)).toEqual([fault]);
  expect(JSON.stringify(report)).not.toContain(PRIVATE);
});

test("the empty page past the end changes nothing", async () => {
  const [page] = pagesOf(plain, 100);
  expect(await validate([{ ...page, events: [] }, page])).toMatchObject({ valid: true, spans: 3, notices: [] });
});
