import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { newTrace, recent, startDaemon } from "../api/daemon.js";
import { agent, round, strategy, tool } from "../support/standin/index.js";
import { failing, runOf, ticket } from "../support/ticket.js";
import { soon } from "./browser.js";
import { openAt, showing } from "./runs.js";

const DAY = 86_400_000;
const names = (page) => soon(() => page.locator(".run-link").allInnerTexts());
const search = async (page, label: string, text: string) => {
  await page.getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press("Enter");
};

test("the list pages, and opens a run by keyboard or by its trace id", async () => {
  const daemon = await startDaemon();
  const { runs } = (await daemon.post([...Array.from({ length: 60 }, () => newTrace()), newTrace(failing)])).body;
  const { page, see, press, section } = await openAt(daemon, "runs");
  await see("61 runs, of which 50 are shown");
  await page.getByRole("button", { name: "Load more" }).click();
  await names(page).toHaveLength(61);
  await search(page, "Tool", "Nothing");
  await see("No retained run matches");
  await search(page, "Tool", "chargecard");
  await names(page).toEqual(["Refund"]);
  await press("Escape", "j", "Enter");
  await page.getByRole("heading", { level: 1, name: "Refund" }).waitFor();
  await section("Runs");
  await names(page).toEqual(["Refund"]);
  expect(await page.evaluate(() => document.activeElement.textContent)).toBe("Refund");
  await search(page, "Run or trace id", runs[0].trace_id);
  await page.getByRole("heading", { level: 1, name: "AnswerTicket" }).waitFor();
});

test("runs are sorted and filtered by cost, duration, model and version, with suggestions", async () => {
  const run = (name: string, ms: number, costMicros: number, id: string, digit: string, age: number) =>
    recent(
      strategy(name, agent("Aide", [{ round: round(ms, { costMicros }) }], { model: { provider: "openai", id } })),
      {
        airDigest: `sha256:${digit.repeat(64)}`,
        startMs: Date.now() - age * 60_000,
      },
    );
  const segments = [
    ...run("Slow", 9000, 1000, "model-c", "b", 1),
    ...run("Dear", 100, 90_000, "model-b", "c", 2),
    ...run("Middling", 3000, 20_000, "model-a", "a", 3),
  ];
  const { page } = await showing(segments, "runs");
  const sortBy = (name: string) => page.getByRole("columnheader").getByRole("button", { name }).click();
  for (const [column, order] of [
    ["Cost", ["Dear", "Middling", "Slow"]],
    ["Cost", ["Slow", "Middling", "Dear"]],
    ["Model", ["Middling", "Dear", "Slow"]],
    ["Version", ["Middling", "Slow", "Dear"]],
    ["Duration", ["Slow", "Middling", "Dear"]],
  ] as const) {
    await sortBy(column);
    await names(page).toEqual(order);
  }
  for (const [label, text, found] of [
    ["Slower than", "2s", ["Slow", "Middling"]],
    ["Costlier than", "0.01", ["Middling", "Dear"]],
    ["Model", "MODEL-B", ["Dear"]],
    ["Version", "AAAA", ["Middling"]],
    ["Workflow", "slow", ["Slow"]],
  ] as const) {
    await search(page, label, text);
    await names(page).toEqual(found);
    await page.getByRole("button", { name: "Clear" }).click();
    await names(page).toHaveLength(3);
  }
  const suggestions = await page
    .getByLabel("Model", { exact: true })
    .evaluate((field: HTMLInputElement) => [...field.list.options].map(({ value }) => value));
  expect(suggestions.sort()).toEqual(["model-a", "model-b", "model-c"]);
});

test("a resumed run is one row, with its whole cost, and waits no more", async () => {
  const [waiting] = runOf(ticket, 1002);
  const { page, see } = await showing([...runOf(ticket, 1001), waiting], "runs");
  await see(/^2 runs/);
  expect(await page.getByRole("row", { name: /Succeeded/ }).innerText()).toMatch(/waited 30 s\s+\$0.0065/);
  await page.getByLabel("Status").selectOption("Waiting");
  await see(/^1 run/);
  await see(waiting.header.run.run_id);
});

test("the id of a run that is three days old finds it, whatever the range", async () => {
  const old = runOf(failing, 1001, 3 * DAY);
  const { page, go } = await showing([...old, ...recent()], "runs?last=24h");
  const id = old[0].header.run.run_id;
  await names(page).toEqual(["AnswerTicket"]);
  await search(page, "Run or trace id", id);
  await names(page).toEqual(["Refund"]);
  await go("runs");
  await names(page).toHaveLength(2);
  await go(`runs?run_id=${id}`);
  await names(page).toEqual(["Refund"]);
});

test("a link with a part of an id opens its run, or leads to the runs that have it", async () => {
  const segments = [...recent(), ...recent(failing)];
  const { page, go } = await showing(segments, `runs/${segments[1].header.run.run_id.slice(4, 12)}`);
  await page.getByRole("heading", { level: 1, name: "Refund" }).waitFor();
  await go("runs/run-");
  await page.getByRole("link", { name: "Choose one of them" }).click();
  await names(page).toHaveLength(2);
});

test("a console that was opened on old runs finds a new one", async () => {
  const { page, daemon, region, section } = await showing(runOf(failing, 1001, 90 * DAY), "");
  await region("Workflows").getByText("Refund").waitFor();
  await daemon.posted(newTrace());
  await region("Workflows").getByText("AnswerTicket").waitFor();
  await section("Runs");
  await daemon.posted(newTrace(strategy("Newest", tool("Step")), { startMs: Date.now() }));
  await names(page).toEqual(["Newest", "AnswerTicket", "Refund"]);
});

test("after Back and Forward the form matches the list", async () => {
  const { page } = await showing([...recent(), ...recent(failing)], "runs");
  const form = async () =>
    Promise.all(["Tool", "Agent"].map((name) => page.getByLabel(name, { exact: true }).inputValue()));
  await search(page, "Tool", "ChargeCard");
  await names(page).toEqual(["Refund"]);
  await page.getByLabel("Agent", { exact: true }).fill("never searched for");
  await page.goBack();
  await names(page).toHaveLength(2);
  expect(await form()).toEqual(["", ""]);
  await page.goForward();
  await names(page).toEqual(["Refund"]);
  expect(await form()).toEqual(["ChargeCard", ""]);
});

test("messages and labels are plain words, and a range means what it says", async () => {
  const unnamed = JSON.parse(
    readFileSync("fixtures/ticket.trace.json", "utf8").replaceAll("AnswerTicket", "a@b.example"),
  );
  const { page, daemon, go, see } = await showing(
    [...runOf(failing, 1001, 2 * DAY), ...runOf(ticket, 1002, 4 * DAY)],
    "runs?last=3d",
  );
  await names(page).toEqual(["Refund"]);
  expect(await page.getByLabel("Started").locator("option:checked").innerText()).toBe("Last 3 days");
  await daemon.posted(unnamed);
  for (const [path, words] of [
    ["runs?agent=support&last=7d", "No retained run matches"],
    ["runs?since=2025-06-02T00:00:00Z&until=2025-06-03T00:00:00Z", "Unnamed run"],
    ["runs?since=2025-06-03&until=2025-06-02", "The start of the range is later than its end."],
    ["runs?min_cost=dear", "“Costlier than” must be an amount"],
    ["runs?last=soon", "This cannot be looked up"],
    [`runs/${"0".repeat(32)}`, "This run is not retained"],
    ["status", "For 7 days"],
    ["nowhere", "No such page"],
  ]) {
    await go(path);
    await see(words);
    expect(await page.locator("main").innerText()).not.toMatch(/invalid_request|not_found|P7D|\(no entry\)/);
  }
});
