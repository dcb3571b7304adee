// The layers that can set up an OTLP destination, behind one interface: the flags, a signal's own variables, the
// general variables, and the destination's entry in the config file.
import { UsageError } from "../errors.js";
import type { Signal } from "./endpoint.js";
import type { Layers } from "./layers.js";
import type { DestinationConfig } from "./schema.js";
import type { Setting } from "./setting.js";
import { DESTINATION } from "./table.js";
import { parsePairs } from "./values.js";
import type { Given } from "./variables.js";

export type OtlpKey = keyof typeof DESTINATION;

export interface Header extends Given {
  name: string;
}

export interface OtlpLayer {
  kind: "flags" | Signal | "general" | "file";
  /** It reads no secret until `text` is asked for, and does not count as the use of a variable. */
  get(key: OtlpKey): Given | undefined;
  headers(): Header[];
}

function flagLayer(layers: Layers): OtlpLayer {
  return {
    kind: "flags",
    get: (key) => layers.flag(key),
    headers: () =>
      (layers.flags.header as string[]).map((header) => {
        const [, name, value] = /^([^=:]+)[=:](.*)$/s.exec(header) ?? [];
        if (name === undefined) throw new UsageError("--header: must be NAME=VALUE");
        return { name: name.trim(), text: value!.trim(), where: "--header" };
      }),
  };
}

export function variableLayer(layers: Layers, kind: Signal | "general"): OtlpLayer {
  const prefix = `OTEL_EXPORTER_OTLP_${kind === "general" ? "" : `${kind.toUpperCase()}_`}`;
  const get = (key: OtlpKey): Given | undefined => {
    const { variable }: Setting = DESTINATION[key];
    return variable ? layers.variables.peek(prefix + variable) : undefined;
  };
  const headers = (): Header[] => {
    const { text: list, where } = get("header")!;
    return Object.entries(parsePairs(list, where)).map(([name, text]) => ({ name, text, where }));
  };
  return { kind, get, headers };
}

function fileLayer(layers: Layers, name: string, config: DestinationConfig): OtlpLayer {
  const at = ["destinations", name];
  const headers = (): Header[] =>
    Object.entries(config.headers!).map(([key, secret]) => ({
      name: key,
      ...layers.secretInFile(secret, ...at, "headers", key)!,
    }));
  return { kind: "file", get: (key) => layers.entryInFile(key, DESTINATION[key], ...at), headers };
}

/**
 * The strongest comes first. Flags describe the spans' destination, so another signal's own variables beat them. Only the
 * destination named `otlp` takes flags and variables: one backend's key must not reach another.
 */
export function otlpLayers(layers: Layers, name: string, config: DestinationConfig, signal: Signal): OtlpLayer[] {
  const file = fileLayer(layers, name, config);
  if (name !== "otlp") return [file];
  const [flags, own] = [flagLayer(layers), variableLayer(layers, signal)];
  return [...(signal === "traces" ? [flags, own] : [own, flags]), variableLayer(layers, "general"), file];
}

export const candidates = (stack: OtlpLayer[], key: OtlpKey): (Given | undefined)[] =>
  stack.map((layer) => layer.get(key));
