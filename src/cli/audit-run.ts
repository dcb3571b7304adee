import type { ReadSettings } from "../ingest/settings.js";
import { InputRuns } from "./input-runs.js";
import { NamedRuns, runIdAmong } from "./named-runs.js";

/** The run id for a part of one, or of a trace id. A run that breaks a rule can be audited too, by its run id. */
export async function runIdNamed(given: string, input: string, settings: ReadSettings): Promise<string> {
  const reader = new InputRuns(settings, undefined, () => undefined);
  const named = new NamedRuns(given, reader);
  try {
    await reader.read([input], { ids: [given] }, (run) => named.add(run));
    const runId = named.all()[0]?.segments[0]!.runId;
    const refused = [...reader.refusedIds].filter((id) => id !== undefined);
    const chosen = runIdAmong(given, runId === undefined ? refused : [runId, ...refused]);
    return chosen === given ? (runId ?? given) : chosen;
  } finally {
    reader.close();
  }
}
