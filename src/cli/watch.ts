import type { Layers } from "../config/layers.js";
import type { WatchSettings } from "../daemon/settings.js";
import { watchSettings } from "../config/settings.js";
import { claimStateDir } from "../config/state-claim.js";
import { Daemon } from "../daemon/daemon.js";
import { UsageError } from "../errors.js";
import { toStandardError } from "../log.js";
import { startServices } from "../api/services.js";
import { isUrl } from "../formats/touba/project-server.js";
import { restAfterBacklog } from "./engine.js";

/** Runs a daemon under this process's signals, and returns the exit code. */
export async function runDaemon(
  settings: WatchSettings,
  resolveSettings: () => Promise<WatchSettings>,
  giveUpMillis?: number,
): Promise<number> {
  let wasStopped = false;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (signal === "SIGHUP") return void daemon.reload();
    // A supervisor may repeat SIGTERM; only a person pressing Ctrl-C again means "now".
    if (!wasStopped || signal === "SIGINT") daemon.stop();
    wasStopped = true;
  };
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, onSignal);
  const daemon = new Daemon(settings, {
    logSink: toStandardError,
    resolveSettings,
    giveUpMillis,
    afterBacklog: restAfterBacklog,
  });
  const { complete } = await daemon.run(startServices);
  return Number(settings.once && !wasStopped && !complete);
}

export async function run(layers: Layers, paths: string[]): Promise<number> {
  const settings = await watchSettings(layers, paths);
  if (!settings.paths.length)
    throw new UsageError(
      "watch needs a journal, a trace file or a folder, such as .touba. See `touba-otel watch --help`",
    );
  if (paths.some(isUrl))
    throw new UsageError("watch cannot follow a URL; watch the server's journal, or use `touba-otel convert URL`");
  if (paths.includes("-")) throw new UsageError("watch cannot follow standard input; use `touba-otel convert -`");
  return runDaemon(await claimStateDir(layers, settings), async () => watchSettings(await layers.reload(), paths));
}
