// Where `convert` puts its spans.
import { sendingDestinations } from "../config/destinations.js";
import type { Layers } from "../config/layers.js";
import type { ReadSettings } from "../config/settings.js";
import type { Destination } from "../delivery/destination.js";
import type { Delivered } from "../delivery/dispatch.js";
import { writeToStandardOutput } from "../delivery/file-client.js";
import { Lines } from "../delivery/lines.js";
import { messageOf } from "../delivery/messages.js";
import type { Batch } from "../delivery/outbox.js";
import { ReplacingFile } from "../delivery/replacing-file.js";
import { causeOf, codeOf, OperatorError } from "../errors.js";
import { Log } from "../log.js";
import type { ResourceAttributes } from "../otlp/request.js";
import { clearProgress, tell } from "./terminal.js";

/** Redirected to a file, /dev/stdout would be replaced like one. */
const STANDARD_OUTPUT = new Set(["-", "/dev/stdout"]);
const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

interface Output {
  add(batch: Batch): Promise<void>;
  /** Without `keep`, a file is left as it was. */
  finish(keep: boolean): Promise<Delivered[]>;
  close(): void | Promise<void>;
}

function linesOutput(
  label: string,
  resource: ResourceAttributes,
  write: (line: Buffer) => void | Promise<void>,
): Output {
  const lines = new Lines(resource, write);
  return {
    add: (batch) => lines.add(batch),
    finish: async () => (await lines.finish(), [{ label, bytes: lines.bytes, undelivered: 0, gaveUp: false }]),
    close: () => undefined,
  };
}

function fileOutput(path: string, resource: ResourceAttributes): Output {
  const file = new ReplacingFile(path);
  const lines = linesOutput(`to ${path}`, resource, (line) => file.write(line));
  const close = (): void => {
    for (const signal of STOP_SIGNALS) process.off(signal, leaveNothing);
    file.close();
  };
  const leaveNothing = (signal: NodeJS.Signals): void => {
    close();
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) process.on(signal, leaveNothing);
  const finish = async (keep: boolean): Promise<Delivered[]> => {
    const results = await lines.finish(keep);
    if (!keep) return results.map((result) => ({ ...result, label: `written (${path} is left as it was)` }));
    file.commit();
    return results;
  };
  return { add: lines.add, finish, close };
}

/** A reader that has gone ends the conversion, unless spans are still wanted elsewhere. */
function standardOutput(resource: ResourceAttributes, isOnlyOutput: boolean): Output {
  return linesOutput("to standard output", resource, async (line) => {
    if (process.stdout.isTTY) clearProgress();
    try {
      await writeToStandardOutput(line);
    } catch (error) {
      if (codeOf(error) !== "EPIPE")
        throw new OperatorError("OutputUnwritable", `cannot write standard output: ${causeOf(error)}`);
      if (isOnlyOutput) throw error;
    }
  });
}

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
export async function openOutputs(layers: Layers, settings: ReadSettings): Promise<Output[]> {
  const { resource } = settings;
  const destinations = layers.flags.send || layers.flag("endpoint") ? sendingDestinations(layers) : undefined;
  if (layers.flags["dry-run"])
    return [linesOutput("of JSON Lines (dry run: nothing was written)", resource, () => undefined)];
  const out = layers.flag("out")?.text;
  const outputs = destinations ? [await sendingOutput(destinations, settings)] : [];
  if (out !== undefined && !STANDARD_OUTPUT.has(out)) outputs.push(fileOutput(out, resource));
  else if (out !== undefined || !destinations) outputs.push(standardOutput(resource, !destinations));
  return outputs;
}
