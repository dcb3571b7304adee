// The formats that have no stock bridge to be compared with.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { asReply, generateResponses, response, step } from "../test/support/pilotage.js";
import { documentOf, generateRuns } from "../test/support/standin/index.js";
import { writeRoot } from "../test/support/webcodex.js";
import { idleCost, startDaemon } from "./daemon.js";
import { cli, compare, printTable, SCRATCH, SEED, startSink, watchOnce } from "./measure.js";

async function eachCommand(title: string, input: string, rounds?: number) {
  const url = await startSink();
  const rows = {
    "`convert`": cli(["convert", input, "--level", "full", "--endpoint", url]),
    "`validate`": cli(["validate", input]),
    "`inspect`": cli(["inspect", input]),
    "`watch --once`": watchOnce(input, url),
  };
  await compare(title, rows, rounds);
}

function webcodexRoot(folders: number) {
  const root = mkdtempSync(join(SCRATCH, "webcodex-"));
  writeRoot(root, SEED, folders);
  return root;
}

export const formats = {
  async pilotage() {
    for (const count of [1, 50_000]) {
      const path = join(SCRATCH, `pilotage-${count}.jsonl`);
      writeFileSync(
        path,
        Array.from(generateResponses(SEED, count), ({ body }) => `${JSON.stringify(body)}\n`).join(""),
      );
      await eachCommand(`Pilotage, responses in one file: ${count.toLocaleString("en")}`, path);
    }
  },

  /** Small traces amid data that is never exported. */
  async bulky() {
    const rows = (megabytes: number) =>
      Array.from({ length: megabytes * 10_000 }, (_, id) => ({ id, customer: `customer ${id}`, note: "n".repeat(50) }));
    const [segment] = generateRuns(SEED, 1);
    const [result, replies] = [join(SCRATCH, "result.json"), join(SCRATCH, "replies.jsonl")];
    writeFileSync(result, JSON.stringify({ status: "success", value: rows(55), trace: documentOf(segment!) }));
    await eachCommand("A run result with 55 MB of business rows", result);
    const reply = (id: number) =>
      asReply({ ...response([step("load")], { runId: `run_${id}` }), result: rows(14) }, id);
    writeFileSync(replies, [1, 2, 3, 4].map((id) => `${JSON.stringify(reply(id))}\n`).join(""));
    await eachCommand("Four Pilotage replies of about 29 MiB", replies);
  },

  async webcodex() {
    for (const count of [1, 10_000])
      await eachCommand(`WebCodex, folders: ${count.toLocaleString("en")}`, webcodexRoot(count));
  },

  async "webcodex-idle"() {
    const root = webcodexRoot(100_000);
    const daemon = await startDaemon(root, await startSink());
    // Files that changed in the last minute are looked at in every poll.
    const idle = await idleCost(daemon.pid, 65);
    const { peakMib } = await daemon.stop();
    printTable(
      "Idle beside a WebCodex root of 100,000 folders, after sending them all",
      ["Memory", "Share of a core", "Peak before"],
      [[...idle, `${Math.round(peakMib)} MiB`]],
    );
    rmSync(root, { recursive: true });
  },
};
