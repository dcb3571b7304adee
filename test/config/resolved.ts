import { join } from "node:path";
import { Layers } from "../../src/config/layers.js";
import { watchSettings } from "../../src/config/settings.js";
import { folderWith } from "../support/conversions.js";

/** The settings of `watch`, with what was warned of and left unused. Nothing is started, so no address is contacted. */
export async function settingsOf({ flags = {}, env = {}, file = undefined as string | undefined }): Promise<any> {
  const folder = folderWith({ "c.yaml": file ?? "", key: "\ufeffhunter2\r\n", empty: "\n" });
  const warnings: string[] = [];
  const config = file && join(folder, "c.yaml");
  const layers = await Layers.load({ ...flags, config }, env, ({ message }) => warnings.push(message));
  const settings = await watchSettings(layers, []);
  const unused = Object.fromEntries(layers.variables.unused().map(({ name, reason }) => [name, reason]));
  return { ...settings, folder, warnings, unused };
}

export const otlp = (variables: Record<string, string>) =>
  Object.fromEntries(Object.entries(variables).map(([name, value]) => [`OTEL_EXPORTER_OTLP_${name}`, value]));
