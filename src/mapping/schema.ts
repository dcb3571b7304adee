import { z } from "zod";
import { FIELD_CLASSES } from "../model/mappings.js";
import type { Fields, Mapping } from "../model/mappings.js";

const word = z.string().regex(/^[A-Za-z_][\w-]{0,63}$/, "must be one word of letters, digits, _ or -, up to 64 long");
const dottedName = z.string().regex(/^[A-Za-z_][\w.-]{0,99}$/, "must be letters, digits, _, - or ., up to 100 long");
const fieldClass = z.enum(FIELD_CLASSES);
const level = z.enum(["summary", "full"]);

const fields: z.ZodType<Fields> = z.lazy(() =>
  z.record(word, z.union([fieldClass, fields], `must be nested fields or one of ${FIELD_CLASSES.join(", ")}`)),
);

export const mappingSchema: z.ZodType<Mapping> = z
  .strictObject({
    $schema: z.string().optional(),
    format: word.default("touba").describe("The input format that this file maps"),
    prefix: dottedName.optional().describe("Put before a field's path to name its attribute"),
    attributes: z.record(dottedName, fieldClass).optional().describe("Span attributes, by name"),
    event_attributes: z.record(dottedName, fieldClass).optional().describe("Attributes of every span event"),
    refs: z
      .record(
        word,
        z.strictObject({
          operation: word.optional(),
          name: z
            .string()
            .regex(/^[\w -]{1,64}$/, "must be up to 64 letters, digits, spaces, _ or -")
            .optional(),
          level: level.optional(),
        }),
      )
      .optional()
      .describe("The operation, name and level of the span for each type"),
    providers: z.record(z.string(), dottedName).optional().describe("Provider labels and their OpenTelemetry names"),
    common_fields: fields.optional().describe("Fields that any event kind may have"),
    events: z
      .record(
        word,
        z.strictObject({
          level: z.enum(["summary", "full", "span"]).optional(),
          governance: z.boolean().optional(),
          summary_when: z.record(word, z.string()).optional(),
          fields: fields.optional(),
        }),
      )
      .optional()
      .describe("The level and the fields of each event kind"),
  })
  .meta({ title: "touba-otel mapping" });
