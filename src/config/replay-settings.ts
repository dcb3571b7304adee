// With no daemon running, `replay` runs one itself. Settings that it is not given are those of the last daemon.
import { existsSync } from "node:fs";
import { namesEndpoint, sendingDestinations } from "./destinations.js";
import type { Flags, Layers } from "./layers.js";
import type { WatchSettings } from "../daemon/settings.js";
import { watchSettings } from "./settings.js";
import { otlpDestination } from "./otlp-destination.js";
import { isSdkDisabled, spansSwitchedOffBy } from "./switches.js";
import { describe, type Destination, logsNameOf, takesLogs } from "../delivery/destination.js";
import { OperatorError, UsageError } from "../errors.js";
import { BUILT_IN_MAPPINGS } from "../formats/index.js";
import type { QueueState } from "../store/queues.js";
import type { Setup } from "../daemon/last-setup.js";

/**
 * Rebuilds a destination from its queue's record; empty if that cannot be done. Credentials are never stored, and only
 * `otlp` can take them from flags and variables, so any other endpoint needs the config file.
 */
async function rememberedDestinations(layers: Layers, { name, target, protocol }: QueueState): Promise<Destination[]> {
  if (protocol === "file") {
    const standardOutput: Destination = { kind: "file", name, path: "-" };
    return [target === describe(standardOutput) ? standardOutput : { ...standardOutput, path: target }];
  }
  if (name === logsNameOf("otlp")) {
    // Credentials go only to the origin that they were given for, so the target must be the one that is worked out.
    const withLogs = await layers.reload({
      protocol: layers.flags.protocol ?? protocol,
      endpoint: target.replace(/\/v1\/logs$/, ""),
    });
    const destination = { ...otlpDestination(withLogs, "otlp", "logs"), name };
    return describe(destination) === target && !isSdkDisabled(layers) ? [destination] : [];
  }
  // The target is passed as `--endpoint`, which overrides the switches, so they are checked here.
  if (name !== "otlp" || spansSwitchedOffBy(layers)) return [];
  const withTarget = await layers.reload({ protocol: layers.flags.protocol ?? protocol, endpoint: target });
  return sendingDestinations(withTarget)
    .filter((destination) => destination.name === name)
    .map((destination) => ({ ...destination, url: target }));
}

/** The daemon's config and mapping files stand in for those that `replay` was not given, if they are still there. */
function withFilesOf({ files }: Setup, asked: Layers, stateDir: string): Promise<Layers> {
  const flags: Flags = { "state-dir": stateDir };
  if (!asked.setting("config") && files?.config && existsSync(files.config)) flags.config = files.config;
  if (!asked.setting("mappings") && files?.mappings.length && files.mappings.every((path) => existsSync(path)))
    flags.mappings = files.mappings;
  return asked.reload(flags);
}

export async function replaySettings(
  asked: Layers,
  stateDir: string,
  last: Setup,
  queues: QueueState[],
  sources: string[],
): Promise<WatchSettings> {
  const layers = await withFilesOf(last, asked, stateDir);
  const given = await watchSettings(layers, []);
  // A run that was posted has no source to read again.
  const paths = sources.filter((source) => !source.startsWith("POST "));
  if (paths.length && last.hasOwnMappings && given.mappings === BUILT_IN_MAPPINGS)
    throw new UsageError("the daemon had mappings of its own, which may hold values back. Give replay --mappings too");

  // Without an endpoint of its own, `otlp` would be the default one, and not the daemon's.
  const named = given.destinations.filter((each) =>
    takesLogs(each)
      ? queues.some(({ name, target, configured }) => configured && name === each.name && target === describe(each))
      : each.kind === "file" || each.name !== "otlp" || namesEndpoint(layers),
  );
  const known = queues.filter(({ configured }) => configured);
  const destinations: Destination[] = [];
  for (const queue of known) {
    const same = named.find(({ name }) => name === queue.name);
    destinations.push(...(same ? [same] : await rememberedDestinations(layers, queue)));
  }
  const switchedOffBy = known.length > destinations.length ? spansSwitchedOffBy(layers) : undefined;
  if (switchedOffBy && !destinations.length)
    throw new OperatorError(
      "SwitchedOff",
      `${switchedOffBy} is set, so replay sent nothing. Unset it, or give --endpoint`,
    );
  // A destination that the daemon did not have would be sent all that the store retains.
  const unknown = named.find((destination) => !destinations.includes(destination));
  if (!destinations.length || (unknown && (layers.flag("endpoint") ?? layers.flag("out")))) {
    const names = known.map(({ name }) => name).join(", ");
    throw new UsageError(`replay sends only to the daemon's destinations (${names}). Give it the daemon's --config`);
  }

  return {
    ...given,
    paths,
    destinations,
    switchedOffBy,
    once: true,
    isReplay: true,
    logs: known.some(takesLogs),
    listen: undefined,
    metrics: undefined,
    since: last.since,
    strict: asked.value("strict"),
    level: asked.setting("level") ? given.level : last.level,
    resource: layers.flag("service-name") ? given.resource : last.resource,
    retention: asked.setting("retention") ? given.retention : last.retention,
    maxStoreBytes: asked.setting("max-store-size") ? given.maxStoreBytes : last.maxStoreBytes,
  };
}
