// With no daemon running, `replay` stands in for the last one: what it is not told, it does as that one did.
import { namesDestination, sendingDestinations } from "../config/destinations.js";
import { Layers } from "../config/layers.js";
import { type WatchSettings, watchSettings } from "../config/settings.js";
import { describe, type Destination } from "../delivery/destination.js";
import { UsageError } from "../errors.js";
import { BUILT_IN_MAPPINGS } from "../formats/index.js";
import type { QueueState } from "../store/queues.js";
import type { Setup } from "./last-setup.js";

/** Credentials are never stored. Only `otlp` can take them from flags and variables; another name needs its config. */
async function recalled(layers: Layers, { name, target, protocol }: QueueState): Promise<Destination[]> {
  if (protocol === "file") {
    const standardOutput: Destination = { kind: "file", name, path: "-" };
    return [target === describe(standardOutput) ? standardOutput : { ...standardOutput, path: target }];
  }
  if (name !== "otlp") return [];
  const withTarget = await Layers.load({ protocol, ...layers.flags, endpoint: target }, process.env);
  return sendingDestinations(withTarget).map((destination) => ({ ...destination, url: target }));
}

export async function replaySettings(
  layers: Layers,
  last: Setup,
  queues: QueueState[],
  sources: string[],
): Promise<WatchSettings> {
  const given = await watchSettings(layers, []);
  // A run that was posted has no source to read again.
  const paths = sources.filter((source) => !source.startsWith("POST "));
  if (paths.length && last.hasOwnMappings && given.mappings === BUILT_IN_MAPPINGS)
    throw new UsageError("the daemon had mappings of its own, which may hold values back. Give replay --mappings too");

  const named = namesDestination(layers) ? given.destinations : [];
  const known = queues.filter(({ configured }) => configured);
  const destinations: Destination[] = [];
  for (const queue of known) {
    const same = named.find(({ name }) => name === queue.name);
    destinations.push(...(same ? [same] : await recalled(layers, queue)));
  }
  // A new name would be sent all that the store retains.
  const stranger = named.find((destination) => !destinations.includes(destination));
  if (!destinations.length || (stranger && (layers.flag("endpoint") ?? layers.flag("out")))) {
    const names = known.map(({ name }) => name).join(", ");
    throw new UsageError(`replay sends only to the daemon's destinations (${names}). Give it the daemon's --config`);
  }

  return {
    ...given,
    paths,
    destinations,
    once: true,
    isReplay: true,
    listen: undefined,
    metrics: undefined,
    since: last.since,
    level: layers.setting("level") ? given.level : last.level,
    resource: layers.flag("service-name") ? given.resource : last.resource,
    retention: layers.setting("retention") ? given.retention : last.retention,
    maxStoreBytes: layers.setting("max-store-size") ? given.maxStoreBytes : last.maxStoreBytes,
  };
}
