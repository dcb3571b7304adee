// The containers around a Touba trace, beside the bare trace that each holds.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { counted } from "../src/text.js";
import { writeJournal } from "../test/support/journal.js";
import { pagesOf, put, referenceOf, sdkResultOf, serverValueOf } from "../test/support/shapes.js";
import { documentOf, generateRuns } from "../test/support/standin/index.js";
import { cli, compare, FULL, SCRATCH, SEED, startSink } from "./measure.js";

async function eachShape(events: number) {
  const [segment] = generateRuns(SEED, 1, { shape: "long", events });
  const folder = mkdtempSync(join(SCRATCH, "shapes-"));
  const trace = documentOf(segment!);
  const journal = writeJournal(join(folder, "traces.sqlite"), [segment!]);
  const answer = JSON.stringify(serverValueOf([segment!]));
  const server = createServer((_, response) => response.end(answer));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = await startSink();
  const convert = (...input: string[]) => cli(["convert", ...input, ...FULL, "--endpoint", url]);
  await compare(`\`convert\` of one run of ${counted(segment!.events.length, "event")}, by shape`, {
    "bare trace": convert(put(folder, "trace.json", trace)),
    "SDK result": convert(put(folder, "result.json", sdkResultOf({ trace }))),
    "reference and journal": convert(put(folder, "reference.json", referenceOf(segment!)), "--journal", journal),
    "pages of 1,000": convert(put(folder, "pages.jsonl", ...pagesOf(segment!, 1000))),
    "project server": convert(`http://127.0.0.1:${(server.address() as AddressInfo).port}/runs/1/trace`),
  });
  server.close();
  rmSync(folder, { recursive: true });
}

export const shapes = {
  async shapes() {
    for (const events of [40, 100_000]) await eachShape(events);
  },
};
