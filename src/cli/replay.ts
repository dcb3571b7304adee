import type { Layers } from "../config/layers.js";
import { stateDirOf } from "../config/settings.js";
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
    const chosen = (): ReturnType<typeof queues.states> =>
      queues.states().filter(({ name }) => (destination ?? name) === name);
    // An earlier replay may have queued them and not got through.
    if (!spans && !runs && !queues.hasDueParked()) return 0;

    if (visitor.isDaemonRunning) {
      if (!(await visitor.awaitDelivery(timeoutMillis)))
        tell("the daemon has not finished yet, and goes on; see `touba-otel status`");
    } else {
      const resolve = (): ReturnType<typeof replaySettings> =>
        replaySettings(layers, lastSetup(store)!, queues.states(), quarantine.sourcesToReplay());
      await runDaemon(await resolve(), resolve, timeoutMillis);
    }

    const spansLeft = chosen().reduce((sum, { parked_spans }) => sum + (takesParked ? parked_spans : 0), 0);
    const runsLeft = takesQuarantined ? quarantine.count(runId) : 0;
    const isQueued = visitor.isDaemonRunning ? queues.hasDueParked() : chosen().some((queue) => queue.queued_spans);
    if (spansLeft + runsLeft) tell(`${both(spansLeft, runsLeft)} are left; \`touba-otel status\` says why`);
    return Number(spansLeft + runsLeft > 0 || isQueued);
  });
}
