// Programs that we did not write.
import { execFile, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

/** Runs a program to its end. A failure throws with all that it said. */
export async function run(command: string, args: string[], { input = "", ...options } = {}): Promise<string> {
  const running = promisify(execFile)(command, args, { maxBuffer: 1 << 28, ...options });
  running.child.stdin!.on("error", () => {}).end(input);
  try {
    return (await running).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

/** Starts a server in a process group of its own, which does not outlive the test. */
export function start(command: string, args: string[], options: SpawnOptions = {}) {
  const child = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"], detached: true, ...options });
  let output = "";
  for (const stream of [child.stdout!, child.stderr!]) stream.on("data", (text) => (output += text));
  let hasEnded = false;
  const exited = once(child, "close").then(([code]) => ((hasEnded = true), code as number | null));
  const stop = (signal: NodeJS.Signals = "SIGTERM") => {
    if (!hasEnded) process.kill(-child.pid!, signal);
    return exited;
  };
  onTestFinished(async () => void (await stop("SIGKILL")));
  return {
    pid: child.pid!,
    exited,
    stop,
    /** Throws if it has ended, so that a test that waits for it fails at once and says why. */
    alive(): true {
      if (hasEnded) throw new Error(`${command} has ended:\n${output}`);
      return true;
    },
    output: () => output,
  };
}

/** For programs that cannot be given port 0. */
export async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export const answers = (url: string): Promise<boolean> =>
  fetch(url).then(
    (response) => response.ok,
    () => false,
  );

/** The base URL that a daemon's log announces. */
export const urlIn = (log: string): string | undefined => /"url":"([^"]+)"/.exec(log)?.[1];
