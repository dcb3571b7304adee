import type { Layers } from "../config/layers.js";
import type { WatchSettings } from "../config/settings.js";
import { stateDirOf } from "../config/state-dir.js";
import { lastSetup } from "../daemon/last-setup.js";
import { replaySettings } from "../daemon/replay-settings.js";
import { GIVE_UP_MILLIS } from "../delivery/messages.js";
import { Visitor } from "../reader/visitor.js";
import { counted } from "../text.js";
import { timeoutOf } from "./status.js";
import { tell } from "./terminal.js";
import { runDaemon } from "./watch.js";

export async function run(layers: Layers): Promise<number> {
  const timeoutMillis = timeoutOf(layers, GIVE_UP_MILLIS);
  const [destination, runId] = [layers.flag("destination")?.text, layers.flag("run")?.text];
  const [onlyParked, onlyQuarantined] = [layers.flags.parked ?? destination, layers.flags.quarantined ?? runId];
  const [takesParked, takesQuarantined] = [onlyParked || !onlyQuarantined, onlyQuarantined || !onlyParked];
  const both = (spans: number, runs: number): string =>
    `${counted(spans, "parked span")} and ${counted(runs, "quarantined run")}`;

  return Visitor.with(stateDirOf(layers), async (visitor) => {
    const { store } = visitor;
    const { queues, quarantine } = store;
    if (layers.flags.discard) {
      const spans = takesParked ? queues.discard(destination) : 0;
      tell(`discarded ${both(spans, takesQuarantined ? quarantine.mark("discarded", runId) : 0)}`);
      return 0;
    }
    const spans = takesParked ? queues.requeueParked(destination) : 0;
    const runs = takesQuarantined ? quarantine.mark("replaying", runId) : 0;
    tell(`replaying ${both(spans, runs)}`);
    // An earlier replay may have queued them and not got through.
    if (!spans && !runs && !queues.hasDueParked()) return 0;

    let isThrough: boolean;
    if (visitor.isDaemonRunning) {
      isThrough = await visitor.awaitDelivery(timeoutMillis);
      if (!isThrough) tell("the daemon has not finished yet, and goes on; see `touba-otel status`");
    } else {
      const resolve = (): Promise<WatchSettings> =>
        replaySettings(layers, lastSetup(store)!, queues.states(), quarantine.sourcesToReplay());
      await runDaemon(await resolve(), resolve, timeoutMillis);
      isThrough = queues.isDeliveredBefore(queues.end());
    }

    const chosen = queues.states().filter(({ name }) => takesParked && (destination ?? name) === name);
    const spansLeft = chosen.reduce((sum, { parked_spans: parked }) => sum + parked, 0);
    const runsLeft = takesQuarantined ? quarantine.count(runId) : 0;
    if (spansLeft + runsLeft) tell(`${both(spansLeft, runsLeft)} are left; \`touba-otel status\` says why`);
    return Number(!isThrough || spansLeft + runsLeft > 0);
  });
}
