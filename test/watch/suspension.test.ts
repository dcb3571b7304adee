import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import { COMMAND, until } from "../support/cli.js";
import { Rig, runs } from "./rig.js";

const SIGNALS = ["SIGTSTP", "SIGTTIN", "SIGTTOU"];

/** Starts a command as a shell's job. The system ignores these signals in a process group that no shell looks after. */
async function startJob(args) {
  const script = 'set -m; "$@" >/dev/null & echo $!; exec sleep 100';
  const shell = spawn("bash", ["-c", script, "-", process.execPath, COMMAND, ...args], {
    env: { PATH: process.env.PATH },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const pid = Number(String((await once(shell.stdout, "data"))[0]));
  onTestFinished(() => void [process.kill(pid, "SIGKILL"), shell.kill("SIGKILL")]);
  const state = () => readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]![0];
  return { pid, state };
}

describe.runIf(process.platform === "linux")("a suspended command holds no lock", () => {
  test("on the journal or the state, through a backlog on two threads, and goes on each time", async () => {
    const rig = await Rig.create();
    const backlog = runs(600);
    const { db } = rig.journal(backlog);
    const flags = ["--state-dir", rig.stateDir, "--listen", "off", "--threads", "2", ...rig.sending];
    const { pid, state } = await startJob(["watch", rig.folder, ...flags]);
    await until(() => rig.backend.requests.length);
    const stateDb = new Database(join(rig.stateDir, "state.sqlite"));
    onTestFinished(() => void stateDb.close());
    for (let round = 0; round < 45; round++) {
      await sleep(3 + (round % 5));
      process.kill(pid, SIGNALS[round % 3]);
      await until(() => state() === "T");
      for (const each of [db, stateDb])
        expect(() => each.exec("PRAGMA busy_timeout = 0; BEGIN EXCLUSIVE; ROLLBACK"), each.name).not.toThrow();
      process.kill(pid, "SIGCONT");
    }
    await rig.receives(backlog);
  });

  test("and is not left stopped by a SIGCONT that comes while it is busy", async () => {
    const rig = await Rig.create();
    const backlog = runs(1500);
    rig.journal(backlog);
    const flags = ["--state-dir", rig.stateDir, "--listen", "off", "--threads", "1", ...rig.sending];
    const { pid, state } = await startJob(["watch", rig.folder, ...flags]);
    await until(() => rig.backend.requests.length);
    let leftStopped = 0;
    for (let round = 0; round < 30; round++) {
      process.kill(pid, "SIGTSTP");
      await sleep(2 + (round % 10));
      process.kill(pid, "SIGCONT");
      await sleep(25);
      if (state() === "T") leftStopped += Number(process.kill(pid, "SIGCONT"));
    }
    // No program can read its signals and stop in one step, so a few microseconds stay open.
    expect(leftStopped).toBeLessThanOrEqual(1);
    await rig.receives(backlog);
  });
});
