// Programs whose every figure a test can know.
import { join } from "node:path";
import { writeJournal } from "./journal.js";
import { agent, call, execute, parallel, round, skill, strategy, tool } from "./standin/index.js";

/** A run that pauses for 30 s: an agent with two paid model requests, a tool that fails, and a parallel group. */
export const ticket = strategy(
  "HandleTicket",
  agent(
    "Triage",
    [
      { round: round(1200, { costMicros: 4000 }), use: tool("LookupOrder", 150, { secret: "crm" }) },
      { round: round(800, { costMicros: 2500 }) },
    ],
    { model: { provider: "openai", id: "gpt-5", currency: "USD" } },
  ),
  call(tool("FetchInvoice", 300, { error: "ToolExecutionFailed" }), tool("SearchDocs", 80)),
  parallel(skill("DraftReply", tool("SearchDocs", 160)), tool("UpdateTicket", 90)),
  { do: "approve", pauseMs: 30_000 },
  tool("SendEmail", 40),
);

export const failing = strategy("Refund", tool("ChargeCard", 200, { error: "ToolExecutionFailed" }));

/** The segments of a run that began `agoMs` ago. */
export const runOf = (program, seed: number, agoMs = 60_000) => execute(program, { seed, startMs: Date.now() - agoMs });

export const journalIn = (folder: string, segments): string =>
  writeJournal(join(folder, ".touba", "traces.sqlite"), segments);
