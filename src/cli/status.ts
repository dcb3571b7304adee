import type { Layers } from "../config/layers.js";
import { tokenOf } from "../config/settings.js";
import { stateDirOf } from "../config/state-dir.js";
import { parseDuration } from "../config/values.js";
import { withholdsSpans } from "../daemon/health.js";
import type { Status } from "../reader/status.js";
import { Visitor } from "../reader/visitor.js";
import { consoleLink, storedToken } from "../server/token.js";
import { statusText } from "./status-text.js";
import { print, tell } from "./terminal.js";

export function timeoutOf(layers: Layers, usual: number): number {
  const given = layers.flag("timeout");
  return given ? parseDuration(given.text, given.where) : usual;
}

/** A failure to deliver that is still on record is out of date once the queues have emptied. */
const isAllDelivered = ({ problems }: Status): boolean =>
  !problems.some((problem) => problem.code !== "DeliveryFailing" && withholdsSpans(problem));

export function run(layers: Layers): Promise<number> {
  const stateDir = stateDirOf(layers);
  const timeoutMillis = timeoutOf(layers, Infinity);
  return Visitor.with(stateDir, async (visitor) => {
    const hasWaited = layers.flags.wait ? await visitor.awaitDelivery(timeoutMillis) : undefined;
    const status = visitor.status();
    const token = status.running && status.url ? (tokenOf(layers) ?? storedToken(stateDir)) : undefined;
    const link = token && consoleLink(status.url!, token);
    print(
      layers.flags.json
        ? JSON.stringify({ ...status, console_url: link ?? null }, null, 2)
        : statusText(status, visitor.store.quarantine.list(5), link),
    );
    if (hasWaited === false)
      tell(
        `touba-otel: not all is known to be delivered: ${status.running ? "the time ran out" : "the daemon is not running"}`,
      );
    return Number(hasWaited === undefined ? !status.ok : !(hasWaited && isAllDelivered(status)));
  });
}
