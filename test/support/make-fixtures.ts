/** Writes `fixtures/`. Run it with `npx tsx test/support/make-fixtures.ts`. */
import { rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { writeJournal } from "./journal.js";
import { agent, call, DEFAULT_START_MS, documentOf, execute, loop, parallel } from "./standin/index.js";
import { pure, round, skill, strategy, tool, type Program, type Tool } from "./standin/index.js";

const gpt = { model: { provider: "openai.responses", id: "gpt-4.1-mini" } };
const claude = { model: { provider: "anthropic.messages", id: "claude-sonnet-4-5" } };
const think = (ms: number, costMicros: number) => round(ms, { costMicros });
const lookupOrder = (ms: number, more?: Partial<Tool>) =>
  tool("LookupOrder", ms, { secret: "SHOP_API", memory: "Orders", ...more });
const sendReply = tool("SendReply", 140, { secret: "MAIL_API" });

const support = (pace: number) =>
  agent(
    "Support",
    [
      { round: think(820 * pace, 412), use: lookupOrder(95 * pace) },
      { round: think(640 * pace, 530), use: tool("SearchPolicies", 210 * pace) },
      { round: think(1130 * pace, 884) },
    ],
    gpt,
  );
const researcher = agent(
  "Researcher",
  [
    { round: { attemptsMs: [3000, 1480], costMicros: 9150 }, use: tool("SearchWeb", 730) },
    { round: think(2210, 14_820) },
  ],
  claude,
);
const analyst = agent("Analyst", [{ round: think(700, 390), use: researcher }, { round: think(960, 1210) }], gpt);
const unavailable = { attemptsMs: [400, 410, 395], error: "AgentDecisionProviderRetryLimitExceeded" };

const programs: Record<string, Program> = {
  ticket: { entry: strategy("AnswerTicket", support(1), sendReply), budgeted: true },
  slowTicket: { entry: strategy("AnswerTicket", support(2), sendReply), trigger: "OnTicket" },
  fallback: {
    entry: strategy(
      "TrackParcel",
      lookupOrder(80),
      call(tool("AskCarrier", 2000, { error: "ToolHandlerTimeout" }), tool("ReadLastKnownStatus", 12)),
      sendReply,
    ),
  },
  parallel: {
    entry: strategy(
      "ReviewSupplier",
      parallel(
        tool("CheckCredit", 640),
        skill("CheckSanctions", tool("FetchList", 310), tool("MatchName", 45)),
        researcher,
      ),
      tool("SaveReview", 30),
    ),
  },
  refund: {
    entry: strategy(
      "RefundOrder",
      support(1),
      skill("PayBack", { do: "approve", pauseMs: 42_000 }, tool("IssueRefund", 480, { secret: "PAYMENTS_API" })),
      sendReply,
    ),
  },
  failure: {
    entry: strategy(
      "PlaceOrder",
      tool("ReserveStock", 60),
      skill("Pay", tool("ChargeCard", 910, { error: "ToolHandlerFailed" })),
    ),
  },
  compensation: { entry: strategy("UndoReservation", tool("ReleaseStock", 55)), compensation: true },
  subAgent: { entry: strategy("WriteMarketReport", analyst, tool("PublishReport", 260)) },
  outage: { entry: strategy("AnswerTicket", agent("Support", [{ round: unavailable }], gpt)) },
  nightly: {
    entry: strategy("SendReminders", tool("ListUnpaid", 170), loop(3, pure("FormatAmount", { do: "bind" }), sendReply)),
    trigger: "EveryNight",
  },
  cancelled: { entry: strategy("ExportCatalog", tool("ReadCatalog", 1500, { cancel: true })) },
};

const fixture = (name: string) => fileURLToPath(new URL(`../../fixtures/${name}`, import.meta.url));
const run = (program: Program, seed: number) => execute(program, { seed, startMs: DEFAULT_START_MS + seed * 60_000 });

rmSync(fixture("sample/traces.sqlite"), { force: true });
writeJournal(fixture("sample/traces.sqlite"), Object.values(programs).flatMap(run));

// These are runs of their own, so that converting the whole folder repeats nothing.
for (const [index, name] of ["ticket", "fallback", "parallel"].entries()) {
  const document = documentOf(run(programs[name]!, 20 + index)[0]!);
  writeFileSync(fixture(`${name}.trace.json`), `${JSON.stringify(document)}\n`);
}
