import type { WatchSettings } from "../daemon/settings.js";
import { watchSettings } from "../config/settings.js";
import { claimStateDir } from "../config/state-claim.js";
import { Daemon } from "../daemon/daemon.js";
import { causeOf, codeOf, UsageError } from "../errors.js";
import { startServices } from "../api/services.js";
import { isUrl } from "../formats/touba/project-server.js";
import { layersOf, logSinkOf } from "./options.js";
import type { Watcher, WatchOptions, WatchStatus } from "./types.js";

async function settingsOf(paths: string[], options: WatchOptions): Promise<WatchSettings> {
  if (paths.includes("")) throw new UsageError("a path is empty; give . to watch the current folder");
  if (paths.some(isUrl))
    throw new UsageError("watch cannot follow a URL; watch the server's journal, or use exportRun");
  const settings = await watchSettings(await layersOf(options), paths);
  if (!settings.paths.length) throw new UsageError("watch needs a journal, a trace file or a folder, such as .touba");
  // Inside someone's application, no port is opened unless they ask for one.
  return settings.listen?.isDefault ? { ...settings, listen: undefined } : settings;
}

export async function watch(paths: string[], options: WatchOptions): Promise<Watcher> {
  const resolveSettings = (): Promise<WatchSettings> => settingsOf(paths, options);
  const logSink = logSinkOf(options);
  const settings = await claimStateDir(await layersOf(options), await resolveSettings());
  const daemon = new Daemon(settings, { logSink, resolveSettings });
  let status: WatchStatus = daemon.status();
  let [hasEnded, isStopping] = [false, false];
  let onStarted: () => void;
  const started = new Promise<void>((resolve) => (onStarted = resolve));
  const end = (last: WatchStatus): WatchStatus => {
    hasEnded = true;
    return (status = { ...last, ok: false, running: false });
  };
  const ended = daemon
    .run((self) => startServices(self).then((services) => (setImmediate(onStarted), services)))
    .then(
      (ending) => end(ending.status),
      (error: unknown) => {
        const problem = { code: codeOf(error) || "Internal", message: `the watcher has ended: ${causeOf(error)}` };
        daemon.health.log.write("error", "failed", problem.message, { code: problem.code });
        end({ ...status, problems: [problem] });
        throw error;
      },
    );
  // The race also keeps a later fault from being an unhandled rejection, which would end the caller's process.
  await Promise.race([started, ended]);
  return {
    status: () => (hasEnded ? status : (status = daemon.status())),
    stop: () => {
      if (!isStopping && !hasEnded) daemon.stop();
      isStopping = true;
      return ended;
    },
  };
}
