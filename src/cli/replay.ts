import { namesDestination } from "../config/destinations.js";
import { Layers } from "../config/layers.js";
import { stateDirOf, watchSettings } from "../config/settings.js";
import { GIVE_UP_MILLIS } from "../delivery/messages.js";
import type { Status } from "../reader/status.js";
import { Visitor } from "../reader/visitor.js";
import { counted } from "../text.js";
import { isAllDelivered, timeoutOf } from "./status.js";
import { tell } from "./terminal.js";
import { runDaemon } from "./watch.js";

/** Unless told otherwise, it sends where the last daemon did, at its level. Credentials are never stored. */
async function layersFor(layers: Layers, { destinations, level }: Status): Promise<Layers> {
  const known = (name: string): Status["destinations"][number] | undefined =>
    destinations.find((each) => each.configured && each.name === name);
  const [otlp, file] = namesDestination(layers) ? [] : [known("otlp"), known("file")];
  const remembered = {
    endpoint: otlp?.target,
    protocol: otlp?.protocol,
    out: file?.target,
    level: layers.setting("level") ? undefined : level,
  };
  return Layers.load({ ...remembered, ...layers.flags, once: true }, process.env);
}

export async function run(layers: Layers): Promise<number> {
  const stateDir = stateDirOf(layers);
  const [destination, runId] = [layers.flag("destination")?.text, layers.flag("run")?.text];
  const [onlyParked, onlyQuarantined] = [layers.flags.parked ?? destination, layers.flags.quarantined ?? runId];
  const [takesParked, takesQuarantined] = [onlyParked || !onlyQuarantined, onlyQuarantined || !onlyParked];

  const left = await Visitor.with(stateDir, async (visitor) => {
    const { queues, quarantine } = visitor.store;
    const { discard } = layers.flags;
    const spans = !takesParked ? 0 : discard ? queues.discard(destination) : queues.requeueParked(destination);
    const runs = takesQuarantined ? quarantine.mark(discard ? "discarded" : "replaying", runId) : 0;
    tell(
      `${discard ? "discarded" : "replaying"} ${counted(spans, "parked span")} and ${counted(runs, "quarantined run")}`,
    );
    if (discard || !(spans + runs)) return 0;
    if (!visitor.isDaemonRunning) return { sources: quarantine.sourcesToReplay(), status: visitor.status() };
    const isThrough = await visitor.awaitDelivery(timeoutOf(layers, GIVE_UP_MILLIS));
    const status = visitor.status();
    for (const { message } of status.problems) tell(message);
    if (!isThrough) tell("the daemon has not finished yet, and goes on; see `touba-otel status`");
    return Number(!isThrough || !isAllDelivered(status));
  });
  if (typeof left === "number") return left;

  const resolveSettings = async (): ReturnType<typeof watchSettings> => ({
    ...(await watchSettings(await layersFor(layers, left.status), [])),
    // A run that was posted has no source to read again.
    paths: left.sources.filter((source) => !source.startsWith("POST ")),
    isReplay: true,
  });
  return runDaemon(await resolveSettings(), resolveSettings);
}
