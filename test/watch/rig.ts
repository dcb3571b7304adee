import { execFile, spawn, spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { Layers } from "../../src/config/layers.js";
import { watchSettings } from "../../src/config/settings.js";
import { Daemon } from "../../src/daemon/daemon.js";
import { COMMAND, runCli, startCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { documentOf, execute, generateRuns, skill, strategy, tool } from "../support/standin/index.js";
import { stateText } from "../support/state-text.js";
import { assertTrees } from "../support/trees.js";

export const JUMPING_CLOCK = { NODE_OPTIONS: `--import=${new URL("jumping-clock.mjs", import.meta.url)}` };

let nextSeed = 1;

/** Runs that succeed, so that an archive takes them. No two calls give the same. */
export const runs = (count, options = {}) => [
  ...generateRuns(nextSeed++, count, { failures: false, pauses: false, ...options }),
];

/** A run of five spans, which begins now unless told otherwise. */
export function order(options = {}) {
  const program = strategy("Order", tool("Reserve"), skill("Pay", tool("Charge")), tool("Ship"));
  return execute(program, { seed: -nextSeed++, startMs: Date.now(), ...options })[0];
}

/** How many events there are up to the start of this tool's call. */
export const upTo = ({ events }, name) =>
  1 + events.findIndex(({ kind, payload }) => kind === "call_started" && payload.target_ref.endsWith(name));

export function begin(journal, segment, count) {
  journal.open(segment);
  journal.append(segment.id, segment.events.slice(0, count));
}

export const textOf = (segment) => JSON.stringify(documentOf(segment));

export const expectRuns = (spans, segments) =>
  assertTrees(
    spans,
    segments.map(({ tree }) => tree),
  );

const sizeOf = (tree) => tree.children.reduce((sum, child) => sum + sizeOf(child), 1);
export const spanCount = (segments) => segments.reduce((sum, { tree }) => sum + sizeOf(tree), 0);

export const logOf = ({ stderr }) =>
  stderr
    .split("\n")
    .slice(0, -1)
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));

/** Waits for a line of the log with this event or code. */
export const logged = (daemon, name) =>
  until(() => logOf(daemon).find(({ event, code }) => event === name || code === name));

/** All that a change to a folder would show in. */
export const snapshotOf = (folder) =>
  [".", ...readdirSync(folder, { recursive: true })].toSorted().map((name) => {
    const stats = statSync(join(folder, name));
    const digest = stats.isFile() && hash("sha1", readFileSync(join(folder, name)));
    // Under root, SQLite gives a rollback file to the journal's owner, who has it already. Only its ctime moves.
    const changedAt = name.endsWith("-journal") ? undefined : stats.ctimeMs;
    return [name, stats.mode, stats.uid, stats.nlink, stats.ino, stats.mtimeMs, changedAt, digest];
  });

/** A command prefix that runs the rest after a `mount` of its own, which no other process sees. */
export const afterMount = (...args) => [
  "unshare",
  "--map-root-user",
  "--mount",
  "sh",
  "-c",
  `mount ${args.map((arg) => `'${arg}'`).join(" ")} && exec "$@"`,
  "sh",
];

/** A command prefix under which file modes bind root too. */
export const BOUND_BY_MODES =
  process.getuid?.() === 0 ? ["setpriv", "--inh-caps=-all", "--bounding-set=-dac_override,-dac_read_search"] : ["env"];

export const works = ([command, ...args]) => spawnSync(command, [...args, "true"]).status === 0;

/** Makes every write of a process to a file fail, or work again. False where `prlimit` is missing. */
export const blockWrites = (pid, isBlocked) =>
  spawnSync("prlimit", ["--pid", String(pid), `--fsize=${isBlocked ? 0 : "unlimited"}:`]).status === 0;

/** Changes a stored event and leaves its digest. */
export function tamper(journal, { id, events }, index = 2) {
  const edit = "UPDATE touba_trace_events SET body = body || ' ' WHERE segment_id = ? AND sequence_index = ?";
  journal.db.prepare(edit).run(id, events[index].sequence_index);
}

function startUnder([command, ...prefix], args) {
  const child = spawn(command, [...prefix, process.execPath, COMMAND, ...args], {
    env: { PATH: process.env.PATH },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = new Promise((resolve) => child.on("close", (code) => resolve({ code, stderr: running.stderr })));
  const stop = (signal = "SIGTERM") => (child.kill(signal), exited);
  const running = { pid: child.pid, stderr: "", exited, stop };
  child.stderr.on("data", (text) => (running.stderr += text));
  onTestFinished(async () => void (await stop("SIGKILL")));
  return running;
}

/** A project with its `.touba`, a state folder and a backend. */
export class Rig {
  root = tempFolder();
  folder = join(this.root, ".touba");
  path = join(this.folder, "traces.sqlite");
  stateDir = join(this.root, "state");
  /** The flags that say where spans go. */
  sending;
  paths = [this.folder];
  backend;

  static async create() {
    const rig = new Rig();
    mkdirSync(rig.folder, { mode: 0o700 });
    rig.backend = await startReceiver();
    rig.sending = ["--endpoint", rig.backend.url];
    return rig;
  }

  static async withRuns(segments) {
    const rig = await Rig.create();
    writeJournal(rig.path, segments);
    return rig;
  }

  /** A writer, as each Touba process has. */
  journal(segments = [], path = this.path) {
    const journal = new Journal(path);
    onTestFinished(() => journal.close());
    journal.write(segments);
    return journal;
  }

  configure(config) {
    writeFileSync(join(this.root, "config.json"), JSON.stringify(config));
    this.sending = ["--config", join(this.root, "config.json")];
  }

  start(flags = [], { env, under } = {}) {
    const args = [
      "watch",
      ...this.paths,
      "--state-dir",
      this.stateDir,
      "--listen",
      "off",
      "--flush-interval",
      "0s",
      ...this.sending,
      ...flags,
    ];
    return under ? startUnder(under, args) : startCli(args, { env });
  }

  async watch(flags, options) {
    const daemon = this.start(flags, options);
    const { url } = await logged(daemon, "started");
    return Object.assign(daemon, { url });
  }

  once(flags = [], options) {
    return this.start(["--once", ...flags], options).exited;
  }

  /** A daemon in this process, for the faults that must be injected. */
  async embed(flags = {}, options = {}) {
    const layers = await Layers.load(
      { endpoint: this.backend.url, "state-dir": this.stateDir, "flush-interval": "0s", ...flags },
      {},
    );
    const log = [];
    const daemon = new Daemon(await watchSettings(layers, this.paths), { logSink: (e) => log.push(e), ...options });
    const ended = daemon.run(async () => []);
    onTestFinished(async () => {
      daemon.stop();
      daemon.stop();
      await ended.catch(() => {});
    });
    return { daemon, log, ended };
  }

  run(command, ...flags) {
    return runCli([command, "--state-dir", this.stateDir, ...flags]);
  }

  async status(...flags) {
    const { stdout, stderr } = await this.run("status", "--json", ...flags);
    expect(stdout, stderr).not.toBe("");
    return JSON.parse(stdout);
  }

  /** Waits until the daemon has read and sent what is there now, and gives its status then. */
  settled() {
    return this.status("--wait", "--timeout", "40s");
  }

  /** Waits for these runs' spans without asking the daemon to look, and expects nothing else to have come. */
  async receives(segments) {
    await until(() => this.backend.spans.length >= spanCount(segments));
    expectRuns(this.backend.spans, segments);
  }

  /** Ends a daemon, and expects the backend to have had exactly these runs. */
  async finish(daemon, segments) {
    const { code, stderr } = await daemon.stop();
    expect(code, stderr).toBe(0);
    expectRuns(this.backend.spans, segments);
  }

  stateText() {
    return stateText(this.stateDir);
  }
}

export const codesOf = ({ problems }) => problems.map(({ code }) => code);

/** Runs the nth command that a message names, as it stands, in a shell and from another folder. */
export function paste(message, nth = 0) {
  const command = [...message.matchAll(/`(touba-otel [^`]*)`/g)][nth][1];
  const script = `touba-otel() { "${process.execPath}" "${COMMAND}" "$@"; }; ${command}`;
  const options = { cwd: "/", env: { PATH: process.env.PATH } };
  return new Promise((resolve) =>
    execFile("bash", ["-c", script], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}
