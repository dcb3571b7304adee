import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

export const COMMAND = "dist/touba-otel.cjs";
export const SEED = Number(process.env.SEED ?? 1);
export const ROUNDS = Number(process.env.ROUNDS ?? 3);
export const SCRATCH = mkdtempSync(join(tmpdir(), "touba-otel-bench-"));

export interface Usage {
  wallMillis: number;
  cpuMillis: number;
  peakMib: number;
}

interface Launch {
  stdin?: string;
  env?: Record<string, string>;
  /** Pin it to one core, on Linux. */
  oneCore?: boolean;
  /** The exit code that it must end with. */
  exitCode?: number;
}

/** Starts Node. Its standard output is discarded; a failure rejects `usage`. */
export function launch(args: string[], { stdin, env, oneCore, exitCode = 0 }: Launch = {}) {
  const clean = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(OTEL|TOUBA)_/.test(name)));
  const [program, ...rest] = [
    ...(oneCore ? ["taskset", "-c", "0"] : []),
    process.execPath,
    "--require",
    "./bench/usage.cjs",
    ...args,
  ];
  const input = stdin ? openSync(stdin, "r") : "ignore";
  const began = performance.now();
  const child = spawn(program!, rest, { env: { ...clean, ...env }, stdio: [input, "ignore", "pipe", "pipe"] });
  if (input !== "ignore") closeSync(input);
  const ended = Promise.all([once(child, "close"), text(child.stderr!), text(child.stdio[3] as NodeJS.ReadableStream)]);
  const usage = ended.then(([[code], log, report]): Usage => {
    if (code !== exitCode) throw new Error(`${args.join(" ")} exited with ${code}: ${log.slice(-2000)}`);
    return { wallMillis: performance.now() - began, ...JSON.parse(report) };
  });
  return { child, usage };
}

const CLOCK_TICK_MILLIS = 10;

/** Of a process that is running. This and the next need Linux. */
export function cpuMillisOf(pid: number) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * CLOCK_TICK_MILLIS;
}

/** To files and sockets alike. */
export const bytesWrittenBy = (pid: number) => Number(/wchar: (\d+)/.exec(readFileSync(`/proc/${pid}/io`, "utf8"))![1]);

/** Resident memory now, or the most that there has been. */
export const memoryMibOf = (pid: number, field: "VmRSS" | "VmHWM") =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;

export const percentile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1]!;
export const median = (values: number[]) => percentile(values, 0.5);

/** Runs the contenders in turns, so that a slow spell of the machine falls on all of them. */
async function inTurns(contenders: (() => Promise<Usage>)[], rounds = ROUNDS): Promise<Usage[]> {
  const results = contenders.map((): Usage[] => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, run] of contenders.entries()) results[index]!.push(await run());
  return results.map((usages) => ({
    wallMillis: median(usages.map(({ wallMillis }) => wallMillis)),
    cpuMillis: median(usages.map(({ cpuMillis }) => cpuMillis)),
    peakMib: median(usages.map(({ peakMib }) => peakMib)),
  }));
}

/** A backend that accepts everything, and answers once `onBody`, if there is one, is through with the body. */
export async function startSink(onBody?: (body: Buffer) => unknown) {
  const server = createServer((request, response) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk) => onBody && chunks.push(chunk));
    request.on("end", async () => {
      await onBody?.(Buffer.concat(chunks));
      response.end();
    });
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export const newStateDir = () => mkdtempSync(join(SCRATCH, "state-"));

export const formatMillis = (millis: number) =>
  millis < 1000 ? `${millis.toFixed(millis < 20 ? 1 : 0)} ms` : `${(millis / 1000).toFixed(2)} s`;

export function printTable(title: string, heads: string[], rows: string[][]) {
  const lines = [heads, heads.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n### ${title}\n\n${lines.join("\n")}`);
}

/** A row for each contender, with its speed as a multiple of the first one's. */
export async function compare(title: string, contenders: Record<string, () => Promise<Usage>>, rounds = ROUNDS) {
  const usages = await inTurns(Object.values(contenders), rounds);
  const rows = Object.keys(contenders).map((name, index) => {
    const { wallMillis, cpuMillis, peakMib } = usages[index]!;
    return [
      name,
      formatMillis(wallMillis),
      `${(usages[0]!.wallMillis / wallMillis).toFixed(2)}x`,
      formatMillis(cpuMillis),
      `${Math.round(peakMib)} MiB`,
    ];
  });
  printTable(title, ["Way in", "Time", "Speed", "CPU", "Peak"], rows);
}

export const FULL = ["--level", "full"];

export const cli = (args: string[], options?: Launch) => () => launch([COMMAND, ...args], options).usage;

export function watchOnce(path: string, url: string, more: string[] = FULL, options?: Launch) {
  return async () => {
    const stateDir = newStateDir();
    const usage = await cli(["watch", path, "--once", "--endpoint", url, "--state-dir", stateDir, ...more], options)();
    rmSync(stateDir, { recursive: true });
    return usage;
  };
}
