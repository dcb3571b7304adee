import { join } from "node:path";
import { expect } from "vitest";
import { runCli, startCli, startReceiver, tempFolder } from "./cli.js";
import { writeJournal } from "./journal.js";

/** Projects of one user, who gives no `--state-dir`. */
export class Machine {
  root = tempFolder();
  env = { XDG_STATE_HOME: join(this.root, "state") };
  home = join(this.root, "state", "touba-otel");

  run(cwd, ...args) {
    return runCli(args, { cwd, env: this.env });
  }

  /** A project with a journal and a backend of its own. */
  async project(name, segments) {
    const root = join(this.root, name);
    const journal = writeJournal(join(root, ".touba", "traces.sqlite"), segments);
    const backend = await startReceiver();
    const start = (args = [".touba", "--listen", "off"], cwd = root) =>
      startCli(["watch", ...args, "--endpoint", backend.url], { cwd, env: this.env });
    /** Delivers what there is, and gives the state folder that was used. */
    const once = async (paths = [".touba"], cwd = root) => {
      const { code, stderr } = await start([...paths, "--once"], cwd).exited;
      expect(code, stderr).toBe(0);
      return /state in ([^"]+)"/.exec(stderr)![1]!;
    };
    return { root, journal, segments, backend, start, once };
  }
}
