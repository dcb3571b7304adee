// `npm start`: runs the real daemon beside a made-up shop, in a folder of their own that is removed afterwards.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { tsImport } from "tsx/esm/api";

const COMMAND = "dist/touba-otel.cjs";
const OUT = "out/sample.otlp.jsonl";
/** How often to look whether a backend is down, which must not keep the link from being shown. */
const LOOK_INTERVAL = "2s";

const extra = process.argv.slice(2);
const { OTEL_EXPORTER_OTLP_ENDPOINT: base, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: exact } = process.env;
const hasDestination = base || exact || extra.some((argument) => /^--(endpoint|out|config)\b/.test(argument));
const { Host } = await tsImport("./sample/host.ts", import.meta.url);
const folder = mkdtempSync(join(tmpdir(), "touba-otel-sample-"));
const [journal, stateDir] = [join(folder, ".touba", "traces.sqlite"), join(folder, "state")];
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
if (!hasDestination) rmSync(OUT, { force: true });

const args = [
  "watch",
  journal,
  "--state-dir",
  stateDir,
  "--level",
  "full",
  ...(hasDestination ? [] : ["--out", OUT]),
  ...extra,
];
// A signal is handled only once this code has run, and so the daemon is there by then.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => daemon.kill("SIGTERM"));
const host = new Host(journal);
const daemon = spawn(process.execPath, [COMMAND, ...args], { stdio: "inherit" });
const exited = once(daemon, "exit");

/** A daemon that is only slow, to start or to answer, is waited for. */
const isStuck = ({ problems, destinations }) =>
  destinations.some(({ retries }) => retries) ||
  problems.some(({ code }) => code !== "NotRunning" && code !== "DaemonUnresponsive");

async function statusOnceDelivered() {
  while (daemon.exitCode === null && daemon.signalCode === null) {
    const asked = promisify(execFile)(process.execPath, [
      COMMAND,
      "status",
      "--state-dir",
      stateDir,
      "--wait",
      "--timeout",
      LOOK_INTERVAL,
      "--json",
    ]);
    const { stdout, code } = await asked.catch((failure) => failure);
    const status = stdout && JSON.parse(stdout);
    if (status && (!code || isStuck(status))) return status;
    await sleep(100);
  }
  return undefined;
}

const status = await statusOnceDelivered();
if (status?.running) {
  for (const { target, sent_spans: sent, queued_spans: queued, parked_spans: parked } of status.destinations) {
    const left = queued + parked ? `; ${queued + parked} are still waiting` : "";
    console.log(`\nExported ${sent} spans of a made-up shop's past week to ${target}${left}`);
  }
  if (status.console_url) console.log(`Look at them: ${status.console_url}`);
  console.log(`The shop goes on, and its journal is ${journal}\nPress Ctrl-C to stop.\n`);
}
const [code] = await exited;
host.close();
process.exitCode = code ?? 1;
