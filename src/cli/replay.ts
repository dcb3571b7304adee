import type { Layers } from "../config/layers.js";
import type { WatchSettings } from "../daemon/settings.js";
import { stateDirOf } from "../config/state-dir.js";
import { parseSince } from "../config/values.js";
import { lastSetup } from "../daemon/last-setup.js";
import { replaySettings } from "../config/replay-settings.js";
import { GIVE_UP_MILLIS } from "../delivery/messages.js";
import { UsageError } from "../errors.js";
import { StateClient } from "../query/state-client.js";
import { remedy } from "../remedy.js";
import { processingSetupOf } from "../store/processing-setup.js";
import type { Store } from "../store/store.js";
import { counted } from "../text.js";
import { runIdAmong } from "./named-runs.js";
import { timeoutOf } from "./status.js";
import { tell } from "./terminal.js";
import { runDaemon } from "./watch.js";
import { takesLogs } from "../delivery/destination.js";

const spansAndRuns = (spans: number, runs: number): string =>
  `${counted(spans, "parked span")} and ${counted(runs, "quarantined run")}`;

/** Has the daemon send what is queued, or runs one if none is running. False if that did not get through in time. */
async function deliver(client: StateClient, layers: Layers): Promise<boolean> {
  const { store } = client;
  const { queues, quarantine } = store;
  const timeoutMillis = timeoutOf(layers, GIVE_UP_MILLIS);
  if (client.isDaemonRunning) {
    if (await client.awaitDelivery(timeoutMillis)) return true;
    tell(`the daemon has not finished yet, and goes on; see ${remedy(store.folder, "status")}`);
    return false;
  }
  const resolve = (): Promise<WatchSettings> =>
    replaySettings(layers, store.folder, lastSetup(store)!, queues.states(), quarantine.sourcesToReplay());
  await runDaemon(await resolve(), resolve, timeoutMillis);
  return queues.isDeliveredBefore(queues.end());
}

/** `--destination`, which must be one of these. A misspelt name must not pass for one with nothing to replay. */
function destinationOf(layers: Layers, names: string[]): string | undefined {
  const name = layers.flag("destination")?.text;
  if (name === undefined || names.includes(name)) return name;
  throw new UsageError(`--destination: there is no ${name}. The destinations are: ${names.join(", ") || "none"}`);
}

function requestResend({ db, queues, resends }: Store, layers: Layers): string {
  const misplaced = ["parked", "quarantined", "run", "discard"].find((name) => layers.flag(name));
  if (misplaced) throw new UsageError(`--${misplaced} does not go with --resend`);
  const names = queues.states().flatMap(({ name, configured }) => (configured && !takesLogs({ name }) ? [name] : []));
  const name = destinationOf(layers, names) ?? (names.length === 1 ? names[0] : undefined);
  if (name === undefined) throw new UsageError(`--resend needs --destination, one of: ${names.join(", ") || "none"}`);
  const since = layers.flag("since");
  if (!since) throw new UsageError("--resend needs --since, such as 24h or 2027-01-31T09:00:00Z");
  const { millis } = parseSince(since.text, since.where);
  if (processingSetupOf(db, name)) {
    if (layers.flags.missing)
      throw new UsageError(`--missing: the spans of ${name} are processed, which takes whole runs. Resend without it`);
    if (resends.isUnderWay(name))
      throw new UsageError(`--resend: an earlier resend to ${name} is not through. Run replay alone to finish it`);
  }
  const spans = resends.request(name, millis, layers.flags.missing === true, Date.now());
  tell(
    `sending ${counted(spans, "retained span")} to ${name} again, of runs that ended since ${new Date(millis).toISOString()}`,
  );
  return name;
}

async function resend(client: StateClient, layers: Layers): Promise<number> {
  const { queues, losses } = client.store;
  const name = requestResend(client.store, layers);
  const refused = (): number =>
    queues.states().find((queue) => queue.name === name)!.parked_spans +
    (losses.list().find(({ subject }) => subject === name)?.count ?? 0);
  const before = refused();
  if (queues.owesEarlierSpans() && !(await deliver(client, layers))) return 1;
  if (refused() <= before) return 0;
  tell(`${name} refused some of them; ${remedy(client.store.folder, "status")} says why`);
  return 1;
}

async function replay(client: StateClient, layers: Layers): Promise<number> {
  if (layers.flags.missing) throw new UsageError("--missing goes with --resend");
  const { queues, quarantine, folder } = client.store;
  const [destination, id] = [destinationOf(layers, queues.names()), layers.flag("run")?.text];
  const runId = id === undefined ? undefined : runIdAmong(id, quarantine.runIds());
  const [onlyParked, onlyQuarantined] = [layers.flags.parked ?? destination, layers.flags.quarantined ?? runId];
  const [takesParked, takesQuarantined] = [onlyParked || !onlyQuarantined, onlyQuarantined || !onlyParked];
  if (layers.flags.discard) {
    const spans = takesParked ? queues.discard(destination) : 0;
    tell(`discarded ${spansAndRuns(spans, takesQuarantined ? quarantine.mark("discarded", runId) : 0)}`);
    return 0;
  }
  const spans = takesParked ? queues.requeueParked(destination) : 0;
  const runs = takesQuarantined ? quarantine.mark("replaying", runId) : 0;
  tell(`replaying ${spansAndRuns(spans, runs)}`);
  // Deferred spans are offered too, as is what an earlier replay queued and did not get through.
  if (!spans && !runs && !queues.owesEarlierSpans()) return 0;
  const isThrough = await deliver(client, layers);
  const chosen = queues.states().filter(({ name }) => takesParked && (destination ?? name) === name);
  const spansLeft = chosen.reduce((sum, { parked_spans: parked }) => sum + parked, 0);
  const runsLeft = takesQuarantined ? quarantine.count(runId) : 0;
  if (spansLeft + runsLeft) tell(`${spansAndRuns(spansLeft, runsLeft)} are left; ${remedy(folder, "status")} says why`);
  return Number(!isThrough || spansLeft + runsLeft > 0);
}

export function run(layers: Layers): Promise<number> {
  // A bad --timeout is refused before the state is changed.
  timeoutOf(layers, 0);
  return StateClient.with(stateDirOf(layers), (client) => (layers.flags.resend ? resend : replay)(client, layers));
}
