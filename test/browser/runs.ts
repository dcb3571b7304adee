// Programs for the console to show, and the ways to put their runs before it.
import { onTestFinished } from "vitest";
import { Host } from "../../scripts/sample/host.js";
import { recent, startDaemon } from "../api/daemon.js";
import { Journal, writeJournal } from "../support/journal.js";
import { agent, call, parallel, round, skill, strategy, tool } from "../support/standin/index.js";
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
export const REVIEW = strategy(
  "ReviewSupplier",
  buyer,
  parallel(skill("CheckSanctions", tool("FetchList", 1310), tool("MatchName", 450)), researcher),
  call(tool("CheckCredit", 2000, { error: "ToolHandlerTimeout" }), tool("ReadLastRating", 240)),
  { do: "approve" },
  tool("SaveReview", 630, { secret: "ERP_API" }),
);

/** A daemon that has read these segments, and its link, with the console opened at `path`. */
export async function showing(segments, path: string, { args = [], ...options }: any = {}) {
  const daemon = await startDaemon(args);
  writeJournal(daemon.journal, segments);
  return { daemon, ...(await openAt(daemon, path, options)) };
}

export async function openAt(daemon, path: string, options?) {
  const opened = await open((await daemon.settled()).console_url, options);
  const go = (to: string) => opened.page.goto(`${daemon.url}/#/${to}`);
  await go(path);
  return { ...opened, go };
}

/** The page of one run of the program. */
export async function showingRun(program, options?) {
  const shown = await showing(recent(program), "runs", options);
  await shown.page.locator(".run-link").click();
  await shown.page.getByRole("tree").waitFor({ timeout: 120_000 });
  return shown;
}

/** Writes a run up to, and with, its last event of some kind. `goOn` writes the rest, or so many more events. */
export function beginRun(daemon, program, lastKind: string) {
  const [segment] = recent(program, { startMs: Date.now() - 20_000 });
  const journal = new Journal(daemon.journal);
  onTestFinished(() => journal.close());
  journal.open(segment);
  let written = 0;
  const goOn = (count = Infinity) => journal.append(segment.id, segment.events.slice(written, (written += count)));
  goOn(segment.events.findLastIndex(({ kind }) => kind === lastKind) + 1);
  return { goOn };
}

/** What `npm start` shows. */
export async function sampleDaemon() {
  const daemon = await startDaemon(["--level", "full"]);
  const host = new Host(daemon.journal);
  onTestFinished(() => host.close());
  return daemon;
}
