// A POST is all or nothing, so one run that breaks a rule refuses the whole request.
import type { Daemon } from "../daemon/daemon.js";
import { refusalMessage } from "../ingest/messages.js";
import { refusedOf } from "../ingest/report.js";
import type { Refusal } from "../model/items.js";
import type { Found } from "../model/source.js";
import { quarantineKeyOf } from "../model/verdicts.js";
import { invalidRequest, RequestError } from "../query/errors.js";

export const SOURCE = "POST /v1/runs";
const MAX_RUNS = 1000;
const MAX_DIAGNOSTICS = 20;
const MAX_QUARANTINED = 1000;

/** The sender has been told, so there is no span for the backend: only an entry for whoever asks why a run is missing. */
function quarantine({ store, health }: Daemon, refusals: Refusal[]): void {
  store.db.transaction(() => {
    for (const refusal of refusals) {
      const key = quarantineKeyOf(`${SOURCE} ${refusal.runId}`, refusal);
      // A body is never read again, so this is a new refusal even if one like it was discarded.
      store.quarantine.release(key);
      store.quarantine.hold(key, SOURCE, refusal, Date.now());
    }
    store.quarantine.trim(SOURCE, MAX_QUARANTINED);
  });
  health.counters.quarantined_runs += refusals.length;
  health.log.write("warn", "post_refused", refusalMessage(SOURCE, refusals[0]!), { code: refusals[0]!.code });
}

/** Throws the `RequestError` that a body deserves, if any. `isAll` says that the whole body has been read. */
export function checkPosted(daemon: Daemon, found: Found[], isAll: boolean): void {
  if (found.length > MAX_RUNS) throw new RequestError("too_large", `a request holds at most ${MAX_RUNS} runs`);
  const refusals = isAll
    ? found.flatMap(({ item }) => (item.kind === "refused" ? [item] : [])).slice(0, MAX_DIAGNOSTICS)
    : [];
  if (!refusals.length) return;
  const message = refusalMessage("the body", refusals[0]!);
  if (refusals[0]!.code.endsWith("LimitExceeded")) throw new RequestError("too_large", message);
  if (/^(?:Json|Encoding|Input|Format)/.test(refusals[0]!.code)) throw invalidRequest(message);
  quarantine(daemon, refusals);
  throw new RequestError("validation_error", message, {
    diagnostics: refusals.map((refusal) => refusedOf(SOURCE, refusal)),
  });
}
