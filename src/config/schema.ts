import { z } from "zod";
import { PROTOCOLS } from "../delivery/destination.js";

const text = (description: string): z.ZodOptional<z.ZodString> => z.string().min(1).optional().describe(description);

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

const destination = z.strictObject({
  endpoint: secret.optional().describe("A base URL, or one that ends in /v1/traces"),
  file: text("Append OTLP JSON Lines to this file, in place of an endpoint"),
  protocol: z.enum(PROTOCOLS).optional(),
  headers: z.record(z.string(), secret).optional(),
  compression: z.enum(["gzip", "none"]).optional(),
  timeout: text("How long one request may take, such as 10s"),
  tls: z
    .strictObject({
      ca_file: text("Certificates to trust, as PEM"),
      cert_file: text("The client's certificate, as PEM"),
      key_file: text("The client's key, as PEM"),
    })
    .optional(),
});

export const configSchema = z
  .strictObject({
    $schema: z.string().optional(),
    paths: z.array(z.string()).optional().describe("What `watch` follows when it is given no path"),
    destinations: z
      .record(z.string().regex(/^[\w.-]{1,64}$/, "must be up to 64 letters, digits, _, - or ."), destination)
      .optional()
      .describe("By name. Each has its own queue"),
    service_name: text("The resource's service.name"),
    resource_attributes: z.record(z.string(), z.string()).optional(),
    level: z.enum(["summary", "full"]).optional(),
    strict: z.boolean().optional().describe("Refuse unknown kinds and keys, and what would fail Touba's audit"),
    since: text("Leave out runs that ended before this: a duration, a date or an instant"),
    mappings: z
      .union([z.string(), z.array(z.string())])
      .optional()
      .describe("Files that extend the built-in mappings"),
    threads: z.int().positive().optional(),
    log_level: z.enum(["debug", "info", "warn", "error", "none"]).optional(),
    state_dir: text("Where progress and undelivered spans are kept"),
    listen: text("HOST:PORT or off"),
    token: secret.optional().describe("The run API's bearer token"),
    abandon_after: text("How long a run may be silent, such as 1h"),
    abandon_on_exit: z.boolean().optional(),
    flush_interval: text("How often to read and send under steady traffic, such as 1s"),
    drain_timeout: text("How long to go on delivering after SIGTERM, such as 20s"),
    retention: text("none, session or a duration such as 7d"),
    max_store_size: text("Such as 1GiB"),
    journal_limit: text("Touba's limit on a journal, for reporting how full one is"),
    metrics_exporter: z.enum(["otlp", "none"]).optional(),
  })
  .meta({ title: "touba-otel configuration" });

export type Config = z.infer<typeof configSchema>;
export type DestinationConfig = z.infer<typeof destination>;
export type Secret = z.infer<typeof secret>;
