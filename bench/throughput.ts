// One-shot work through each way in, beside the stock bridge.
import { rmSync } from "node:fs";
import { counted } from "../src/text.js";
import type { GenerateOptions } from "../test/support/standin/index.js";
import { cli, compare, FULL, launch, startSink, watchOnce } from "./measure.js";
import { makeWorkload, type Workload } from "./workloads.js";

const USUAL_EVENTS = 400_000;

/** Awaits a call of the library, as `touba`, on `input`. */
const library = (call: string, input: string) => () =>
  launch([
    "--input-type=module",
    "-e",
    `import * as touba from "./dist/index.js"; const input = ${JSON.stringify(input)}; await touba.${call}`,
  ]).usage;

type Rows = Parameters<typeof compare>[1];

async function against(
  title: string,
  workload: Workload,
  rows: (url: string) => Rows,
  { rounds, oneCore }: { rounds?: number; oneCore?: boolean } = {},
) {
  const url = await startSink();
  const stock = () => launch(["bench/stock-bridge.js", workload.journal, url], { oneCore }).usage;
  const size = `${counted(workload.segments, "segment")}, ${counted(workload.events, "event")}`;
  await compare(`${title}: ${size}`, { "stock bridge": stock, ...rows(url) }, rounds);
  rmSync(workload.folder, { recursive: true });
}

function shaped(title: string, events: number, options: GenerateOptions) {
  return () => {
    const workload = makeWorkload(events, options);
    return against(title, workload, (url) => ({
      "`watch --once`": watchOnce(workload.journal, url),
      "`convert` journal": cli(["convert", workload.journal, ...FULL, "--endpoint", url]),
      "`convert` folder": cli(["convert", workload.files, ...FULL, "--endpoint", url]),
    }));
  };
}

export const throughput = {
  mixed() {
    const workload = makeWorkload(USUAL_EVENTS, {});
    const { journal, files } = workload;
    return against("Mixed runs", workload, (url) => ({
      "floor: read, hash, parse": () => launch(["bench/stock-bridge.js", journal]).usage,
      "`watch --once`": watchOnce(journal, url),
      "`watch --once`, level summary": watchOnce(journal, url, []),
      "`watch --once` folder": watchOnce(files, url),
      "`convert` journal": cli(["convert", journal, ...FULL, "--endpoint", url]),
      "`convert` journal to JSON Lines": cli(["convert", journal, ...FULL]),
      "`convert` folder": cli(["convert", files, ...FULL, "--endpoint", url]),
      "`validate` journal": cli(["validate", journal]),
      "`inspect` journal": cli(["inspect", journal]),
      "`audit` journal": cli(["audit", "--trace", journal]),
      "library `validate`": library("validate(input)", journal),
    }));
  },
  async processing() {
    const { journal, folder } = makeWorkload(USUAL_EVENTS, {}, { withFiles: false });
    const url = await startSink();
    const [sample, preset, logs] = [
      ["--sample", "0.1"],
      ["--backend", "mlflow"],
      ["--signals", "traces,logs"],
    ];
    const settings = {
      none: [],
      sample,
      cap: ["--max-trace-size", "4MB"],
      preset,
      logs,
      "sample, preset and logs": [...sample, ...preset, ...logs],
    };
    const rowsOf = (contender: (flags: string[]) => Rows[string]) =>
      Object.fromEntries(Object.entries(settings).map(([name, flags]) => [name, contender([...FULL, ...flags])]));
    await compare(
      "`watch --once` of mixed runs, by setting",
      rowsOf((flags) => watchOnce(journal, url, flags)),
    );
    await compare(
      "`convert` of the same",
      rowsOf((flags) => cli(["convert", journal, "--endpoint", url, ...flags])),
    );
    rmSync(folder, { recursive: true });
  },
  short: shaped("Many short runs", USUAL_EVENTS, { shape: "short" }),
  agents: shaped("Agent-heavy runs", USUAL_EVENTS, { shape: "agents" }),
  loops: shaped("Loop-heavy runs", USUAL_EVENTS, { shape: "loops" }),
  large: shaped("Large events", 20_000, { shape: "large", eventBytes: 200_000 }),
  long() {
    const workload = makeWorkload(1, { shape: "long", events: 350_000 });
    const { journal, firstFile } = workload;
    return against("One long run", workload, (url) => ({
      "`watch --once`": watchOnce(journal, url),
      "`convert` journal": cli(["convert", journal, ...FULL, "--endpoint", url]),
      "`convert` one-line file": cli(["convert", firstFile, ...FULL, "--endpoint", url]),
      "`convert` standard input": cli(["convert", "-", ...FULL, "--endpoint", url], { stdin: firstFile }),
      "`validate` file": cli(["validate", firstFile]),
      "`inspect` file": cli(["inspect", firstFile]),
    }));
  },
  tenfold() {
    const workload = makeWorkload(10 * USUAL_EVENTS, {}, { withFiles: false });
    const rows = (url: string) => ({
      "`watch --once`": watchOnce(workload.journal, url),
      "`convert` journal": cli(["convert", workload.journal, ...FULL, "--endpoint", url]),
    });
    return against("Ten times the usual size, one round", workload, rows, { rounds: 1 });
  },
  "one-core"() {
    const workload = makeWorkload(USUAL_EVENTS, {}, { withFiles: false });
    const oneCore = { oneCore: true };
    const rows = (url: string) => ({
      "`watch --once`": watchOnce(workload.journal, url, FULL, oneCore),
      "`convert` journal": cli(["convert", workload.journal, ...FULL, "--endpoint", url], oneCore),
    });
    return against("Mixed runs on one core", workload, rows, oneCore);
  },
  async small() {
    const { journal, firstFile, events } = makeWorkload(1, { shape: "agents" });
    const url = await startSink();
    const rows = {
      "`node -e 0`": () => launch(["-e", "0"]).usage,
      "stock bridge": () => launch(["bench/stock-bridge.js", journal, url]).usage,
      "`convert` file": cli(["convert", firstFile]),
      "`convert` standard input": cli(["convert", "-"], { stdin: firstFile }),
      "`convert` journal": cli(["convert", journal]),
      "`convert` file to an endpoint": cli(["convert", firstFile, "--endpoint", url]),
      "`validate` file": cli(["validate", firstFile]),
      "`inspect` file": cli(["inspect", firstFile]),
      "`watch --once`": watchOnce(journal, url),
      "library `convert`": library("convert(input)", firstFile),
    };
    await compare(`One run of ${events} events, start to exit`, rows, 15);
  },
};
