// Where `convert` puts its spans.
import { sendingDestinations } from "../config/destinations.js";
import type { Layers } from "../config/layers.js";
import type { ReadSettings } from "../ingest/settings.js";
import type { Destination } from "../delivery/destination.js";
import type { WriteLine } from "../delivery/lines.js";
import { messageOf } from "../delivery/messages.js";
import { isPipe } from "../delivery/pipe.js";
import { Log } from "../log.js";
import { fileOutput, linesOutput, type Output, pipeOutput, standardOutput } from "./line-outputs.js";
import { tell } from "./terminal.js";

/** Redirected to a file, /dev/stdout would be replaced like one. */
const STANDARD_OUTPUT = new Set(["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]);

async function sendingOutput(destinations: Destination[], { resource, logLevel }: ReadSettings): Promise<Output> {
  const { Dispatch, openTargets } = await import("../delivery/dispatch.js");
  const targets = await openTargets(destinations, resource);
  const log = new Log(logLevel, ({ message }) => tell(message));
  const dispatch = new Dispatch(targets, (event, label) => {
    const message = messageOf(event, label);
    if (message) log.write("warn", event.kind, message, { destination: label });
  });
  return {
    add: (batch) => dispatch.add(batch),
    finish: async () => (await dispatch.finish()).map((result) => ({ ...result, label: `to ${result.label}` })),
    close: () => dispatch.close(),
  };
}

/** It sends only when asked: an endpoint in the environment alone does not make a conversion leave the machine. */
export async function openOutputs(layers: Layers, settings: ReadSettings, onDryLine: WriteLine): Promise<Output[]> {
  const { resource } = settings;
  const destinations = layers.flags.send || layers.flag("endpoint") ? sendingDestinations(layers) : undefined;
  if (layers.flags["dry-run"])
    return [linesOutput("of JSON Lines (dry run: nothing was written)", resource, onDryLine)];
  const out = layers.flag("out")?.text;
  const outputs = destinations ? [await sendingOutput(destinations, settings)] : [];
  if (out !== undefined && !STANDARD_OUTPUT.has(out))
    outputs.push(isPipe(out) ? pipeOutput(out, resource, !destinations) : fileOutput(out, resource));
  else if (out !== undefined || !destinations) outputs.push(standardOutput(resource, !destinations));
  return outputs;
}
