import { spawn } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { Receiver, type ReceiverOptions } from "./receiver.js";

export const COMMAND = fileURLToPath(new URL("../../dist/touba-otel.cjs", import.meta.url));

export interface CliOptions {
  stdin?: string | Uint8Array;
  env?: Record<string, string>;
  cwd?: string;
}

interface CliResult {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

interface RunningCli {
  /** What it has written so far. */
  readonly stdout: string;
  readonly stderr: string;
  readonly pid: number;
  readonly exited: Promise<CliResult>;
  /** Signals it, and waits for it to end. */
  stop(signal?: NodeJS.Signals): Promise<CliResult>;
}

/** Starts the built command, away from the developer's own settings and state. It does not outlive the test. */
export function startCli(args: string[], { stdin, env, cwd }: CliOptions = {}): RunningCli {
  // Extra certificates would be parsed at every start, which takes a third of a short command's time.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(OTEL_|TOUBA_|NODE_EXTRA_CA_CERTS$)/.test(name));
  const child = spawn(process.execPath, [COMMAND, ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), XDG_STATE_HOME: tempFolder(), ...env },
  });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text: string) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text: string) => (output.stderr += text));
  // The command may end before it has read its input.
  child.stdin.on("error", () => {}).end(stdin);
  const exited = new Promise<CliResult>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ code, ...output }));
  });
  const stop = (signal: NodeJS.Signals = "SIGTERM") => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(async () => void (await stop("SIGKILL")));
  return Object.assign(output, { pid: child.pid!, exited, stop });
}

export function runCli(args: string[], options?: CliOptions): Promise<CliResult> {
  return startCli(args, options).exited;
}

/** An empty folder that is removed after the test. */
export function tempFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "touba-otel-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** A receiver that is closed after the test. */
export async function startReceiver(options?: ReceiverOptions): Promise<Receiver> {
  const receiver = await Receiver.start(options);
  onTestFinished(() => receiver.close());
  return receiver;
}

/** Polls until `check` gives something truthy, and returns that. The limit only keeps a broken test from hanging. */
export async function until<T>(check: () => T | Promise<T>, limitMs = 40_000): Promise<NonNullable<T>> {
  const deadline = performance.now() + limitMs;
  for (;;) {
    const began = performance.now();
    const value = await check();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${check}`);
    // A check that runs a command must leave the processor to what it waits for.
    await sleep(Math.max(20, performance.now() - began));
  }
}
