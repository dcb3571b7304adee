// Where `convert` puts its spans.
import { sendingDestinations } from "../config/destinations.js";
import type { Layers } from "../config/layers.js";
import { processingOf } from "../config/processing.js";
import type { Processing } from "../delivery/processing/settings.js";
import type { ReadSettings } from "../ingest/settings.js";
import { type Destination, wordedFor } from "../delivery/destination.js";
import type { WriteLine } from "../delivery/lines.js";
import { messageOf } from "../delivery/messages.js";
import { isPipe } from "../delivery/pipe.js";
import { Log } from "../log.js";
import { fileOutput, linesOutput, type Output, pipeOutput, standardOutput } from "./line-outputs.js";
import { tell } from "./terminal.js";

/** These are written as a stream. Treated as a path, one that is redirected to a file would replace that file. */
const STANDARD_OUTPUT = new Set(["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]);

async function sendingOutput(
  destinations: Destination[],
  { resource, logLevel, mappings }: ReadSettings,
): Promise<Output> {
  const { Dispatch, openTargets } = await import("../delivery/dispatch.js");
  const targets = await openTargets(destinations, resource, mappings);
  const log = new Log(logLevel, ({ message }) => tell(message));
  const dispatch = new Dispatch(targets, (event, label) => {
    const message = messageOf(event, label);
    if (message) log.write("warn", event.kind, wordedFor(destinations[0]!.name, message), { destination: label });
  });
  return {
    add: (batch) => dispatch.add(batch),
    finish: async () => (await dispatch.finish()).map((result) => ({ ...result, label: `to ${result.label}` })),
    close: () => dispatch.close(),
  };
}

async function processed(output: Output, processing: Processing, { mappings }: ReadSettings): Promise<Output> {
  const { ConversionProcessor } = await import("../delivery/processing/conversion-processor.js");
  const processor = new ConversionProcessor(processing, mappings);
  return {
    add: (batch) => output.add(processor.add(batch)),
    finish: async (keep) => {
      await output.add(processor.finish());
      return (await output.finish(keep)).map((result) => ({ ...result, leftOut: processor.leftOut }));
    },
    close: () => output.close(),
  };
}

/** It sends only when asked: an endpoint in the environment alone does not make a conversion leave the machine. */
export async function openOutputs(layers: Layers, settings: ReadSettings, onDryLine: WriteLine): Promise<Output[]> {
  const destinations = layers.flags.send || layers.flag("endpoint") ? sendingDestinations(layers) : undefined;
  // The flags for processing are the endpoint's, and without one they are the output's. A dry run stands for either.
  const otlp = destinations?.find(({ name }) => name === "otlp");
  const processing = destinations ? layers.flags["dry-run"] && otlp?.processing : processingOf(layers);
  const outputs = await plainOutputs(layers, settings, destinations, onDryLine);
  return processing ? Promise.all(outputs.map((output) => processed(output, processing, settings))) : outputs;
}

/** The one output of log records. */
export async function openLogsOutput(
  layers: Layers,
  settings: ReadSettings,
  destinations: Destination[],
  onDryLine: WriteLine,
): Promise<Output> {
  if (!layers.flags["dry-run"]) return sendingOutput(destinations, settings);
  const { logRecordsToJson } = await import("../otlp/log-json.js");
  return linesOutput("of log records (dry run)", settings.resource, onDryLine, logRecordsToJson);
}

async function plainOutputs(
  layers: Layers,
  settings: ReadSettings,
  destinations: Destination[] | undefined,
  onDryLine: WriteLine,
): Promise<Output[]> {
  const { resource } = settings;
  if (layers.flags["dry-run"])
    return [linesOutput("of JSON Lines (dry run: nothing was written)", resource, onDryLine)];
  const out = layers.flag("out")?.text;
  const outputs = destinations ? [await sendingOutput(destinations, settings)] : [];
  if (out !== undefined && !STANDARD_OUTPUT.has(out))
    outputs.push(isPipe(out) ? pipeOutput(out, resource, !destinations) : fileOutput(out, resource));
  else if (out !== undefined || !destinations) outputs.push(standardOutput(resource, !destinations));
  return outputs;
}
