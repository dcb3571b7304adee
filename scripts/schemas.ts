// Writes the JSON Schemas in schemas/ from the schemas that the code enforces. A test keeps the two in step.
import { writeFileSync } from "node:fs";
import { z } from "zod";
import { configSchema } from "../src/config/schema.js";
import { mappingSchema } from "../src/mapping/schema.js";

export const SCHEMAS = {
  "schemas/config.schema.json": z.toJSONSchema(configSchema, { io: "input" }),
  "schemas/mapping.schema.json": z.toJSONSchema(mappingSchema, { io: "input" }),
};

if (process.argv[1] === import.meta.filename) {
  for (const [path, schema] of Object.entries(SCHEMAS)) writeFileSync(path, `${JSON.stringify(schema, null, 2)}\n`);
}
