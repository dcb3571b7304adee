import type { Layers } from "../config/layers.js";
import { stateDirOf } from "../config/state-dir.js";
import { parseDuration } from "../config/values.js";
import { withholdsSpans } from "../query/problems.js";
import type { Status } from "../query/status.js";
import { StateClient } from "../query/state-client.js";
import { consoleLink, storedPassKey } from "../api/token.js";
import { statusText } from "./status-text.js";
import { print, tell } from "./terminal.js";

export function timeoutOf(layers: Layers, fallbackMillis: number): number {
  const given = layers.flag("timeout");
  return given ? parseDuration(given.text, given.where) : fallbackMillis;
}

/** Failing deliveries do not count: after the wait, they can only concern spans that were stored since it began. */
const isAllDelivered = ({ problems }: Status): boolean =>
  !problems.some((problem) => !/^Delivery(?:Failing|Refused)$/.test(problem.code) && withholdsSpans(problem));

/** Why `--wait` cannot say that all was delivered, apart from the problems that the status lists. */
function doubtOf(
  { running, problems, destinations, switched_off_by: off }: Status,
  hasWaited: boolean,
): string | undefined {
  if (!running) return "the daemon is not running";
  if (problems.some(({ code }) => code === "DaemonUnresponsive")) return "the daemon does not answer";
  if (off && !destinations.some(({ configured }) => configured)) return `${off} has switched the export off`;
  return hasWaited ? undefined : "the time ran out";
}

export function run(layers: Layers): Promise<number> {
  const stateDir = stateDirOf(layers);
  const timeoutMillis = timeoutOf(layers, Infinity);
  return StateClient.with(stateDir, async (client) => {
    const hasWaited = layers.flags.wait ? await client.awaitDelivery(timeoutMillis) : undefined;
    const status = await client.status();
    const key = status.running && status.url ? storedPassKey(stateDir) : undefined;
    const link = key && consoleLink(status.url!, key);
    print(
      layers.flags.json
        ? JSON.stringify({ ...status, console_url: link ?? null }, null, 2)
        : statusText(status, client.store.quarantine.list(5), link),
    );
    if (hasWaited === undefined) return Number(!status.ok);
    const doubt = doubtOf(status, hasWaited);
    if (doubt) tell(`touba-otel: not all is known to be delivered: ${doubt}`);
    return Number(doubt !== undefined || !isAllDelivered(status));
  });
}
