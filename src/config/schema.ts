// The config file's schema, made from the table of settings. It checks shapes; the table's parsers check the text.
import { z } from "zod";
import { type Group, helpOf, keyPathOf, type Setting } from "./setting.js";
import { DESTINATION, PROCESSING, SETTINGS } from "./table.js";

const secret = z
  .union(
    [
      // Other tools expand this form. Here it would be sent as it stands.
      z.string().refine((value) => !/\$\{.*\}/.test(value), "is not expanded; write {env: NAME} to read a variable"),
      z.strictObject({ env: z.string(), prefix: z.string().optional() }),
      z.strictObject({ file: z.string(), prefix: z.string().optional() }),
    ],
    "must be text, {env: NAME} or {file: PATH}",
  )
  .describe(
    "Text, or the name of a variable or the path of a file that holds it, with an optional prefix such as 'Bearer '",
  );

const path = z.string().min(1);

const project = z.strictObject({
  path: path.describe("A path or a glob"),
  service_name: z.string().min(1).optional().describe("The service.name of the runs that are found there"),
  resource_attributes: z.record(z.string(), z.string()).optional().describe("Laid over the general ones"),
});

const SHAPES = {
  count: z.int().positive(),
  path,
  paths: z.union([z.array(path), path], "must be a path or a list of paths"),
  projects: z.union(
    [z.array(z.union([path, project])), path],
    "must be a path, or a list of paths and of {path, service_name, resource_attributes}, with text for every value",
  ),
  secret,
  secrets: z.record(z.string(), secret),
  share: z.number("must be a share from 0 to 1, such as 0.1"),
  rules: z.union(
    [z.string(), z.array(z.union([z.string(), z.record(z.string(), z.union([z.string(), z.number()]))]))],
    "must be a list such as [failed, governed, slower_than: 5m]",
  ),
  list: z.union([z.array(z.string()).min(1), z.string()], "must be a list such as [traces, logs]"),
  pairs: z.record(z.string(), z.string()),
};

function shapeOf({ type, choices, value }: Setting): z.ZodType {
  if (type) return SHAPES[type];
  if (choices) return z.enum(choices);
  return value ? z.string().min(1) : z.boolean();
}

function keysOf(group: Group): Record<string, z.ZodType> {
  const keys: Record<string, z.ZodType> = {};
  const nested: Record<string, Record<string, z.ZodType>> = {};
  for (const [name, setting] of Object.entries(group)) {
    const [key, innerKey] = keyPathOf(name, setting);
    const shape = shapeOf(setting).optional().describe(helpOf(setting));
    if (key && innerKey) (nested[key] ??= {})[innerKey] = shape;
    else if (key) keys[key] = shape;
  }
  for (const [key, inner] of Object.entries(nested)) keys[key] = z.strictObject(inner).optional();
  return keys;
}

const destinationName = z.string().regex(/^[\w.-]{1,64}$/, "must be up to 64 letters, digits, _, - or .");

export const configSchema = z
  .strictObject({
    $schema: z.string().optional(),
    destinations: z
      .record(destinationName, z.strictObject(keysOf({ ...DESTINATION, ...PROCESSING })))
      .optional()
      .describe("By name. Each has its own queue"),
    ...keysOf(SETTINGS),
  })
  .meta({ title: "touba-otel configuration" }) as z.ZodType<Config>;

export type Secret = z.infer<typeof secret>;

/** These two types name only the keys that are read by name. The rest are read through the table. */
export interface DestinationConfig {
  endpoint?: Secret;
  file?: string;
  headers?: Record<string, Secret>;
}

export interface Config {
  paths?: string | (string | z.infer<typeof project>)[];
  destinations?: Record<string, DestinationConfig>;
  service_name?: string;
  resource_attributes?: Record<string, string>;
}
