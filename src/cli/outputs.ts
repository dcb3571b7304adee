// Where `convert` puts its spans.
import { sendingDestinations } from "../config/destinations.js";
import type { Layers } from "../config/layers.js";
import { describe } from "../delivery/destination.js";
import type { Delivered } from "../delivery/dispatch.js";
import { writeToStandardOutput } from "../delivery/file-client.js";
import { Lines } from "../delivery/lines.js";
import { messageOf } from "../delivery/messages.js";
import type { Batch } from "../delivery/outbox.js";
import { ReplacingFile } from "../delivery/replacing-file.js";
import { Log } from "../log.js";
import type { ResourceAttributes } from "../otlp/request.js";
import { tell } from "./terminal.js";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface Output {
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
    if (keep) file.commit();
    return results;
  };
  return { add: lines.add, finish, close };
}

async function sendingOutput(layers: Layers, resource: ResourceAttributes): Promise<Output> {
  const [{ Dispatch }, { openTransport }] = await Promise.all([
    import("../delivery/dispatch.js"),
    import("../delivery/transport.js"),
  ]);
  const targets = await Promise.all(
    sendingDestinations(layers).map(async (destination) => ({
      label: describe(destination),
      transport: await openTransport(destination, resource),
    })),
  );
  const log = new Log("info", ({ message }) => tell(message));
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
export async function openOutputs(layers: Layers, resource: ResourceAttributes): Promise<Output[]> {
  if (layers.flags["dry-run"])
    return [linesOutput("of JSON Lines (dry run: nothing was written)", resource, () => undefined)];
  const out = layers.flag("out")?.text;
  const outputs = layers.flags.send || layers.flag("endpoint") ? [await sendingOutput(layers, resource)] : [];
  if (out !== undefined && out !== "-") outputs.push(fileOutput(out, resource));
  else if (out === "-" || !outputs.length)
    outputs.push(linesOutput("to standard output", resource, writeToStandardOutput));
  return outputs;
}
