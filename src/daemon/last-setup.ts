// What the state remembers of the settings of the last `watch`. It holds no credential.
import type { WatchSettings } from "./settings.js";
import { BUILT_IN_MAPPINGS } from "../formats/index.js";
import type { Store } from "../store/store.js";

const KEY = "setup";

export interface Setup extends Pick<WatchSettings, "since" | "level" | "resource" | "retention" | "maxStoreBytes"> {
  hasOwnMappings: boolean;
  /** Missing in a state of format 1. */
  files?: WatchSettings["files"];
}

export const lastSetup = (store: Store): Setup | undefined => store.db.meta<Setup>(KEY);

/**
 * Records a starting daemon's settings, and returns those to run with. A relative `--since` keeps the meaning it had
 * at its first use: a restart after an outage must not skip the outage.
 */
export function takeUp(store: Store, settings: WatchSettings): WatchSettings {
  const { level, resource, retention, maxStoreBytes, mappings, files } = settings;
  const before = lastSetup(store)?.since;
  const since = before?.text === settings.since?.text ? before : settings.since;
  const hasOwnMappings = mappings !== BUILT_IN_MAPPINGS;
  store.db.transaction(() => {
    // Files that were read to their end may hold runs that the old cut-off left out.
    if ((since?.millis ?? -Infinity) < (before?.millis ?? -Infinity)) store.progress.forgetFiles();
    store.db.setMeta(KEY, { since, level, resource, retention, maxStoreBytes, hasOwnMappings, files } satisfies Setup);
  });
  return { ...settings, since };
}
