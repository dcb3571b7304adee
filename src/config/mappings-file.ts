import { UsageError } from "../errors.js";
import { BUILT_IN_MAPPINGS } from "../formats/index.js";
import { isObject, type JsonObject } from "../json.js";
import { mappingSchema } from "../mapping/schema.js";
import { type Fields, type Mapping, type Mappings, MAX_KEY_LENGTH } from "../model/mappings.js";
import { type CheckedFile, readCheckedFile } from "./checked-file.js";

function merged(base: unknown, over: unknown): unknown {
  if (!isObject(base) || !isObject(over)) return over;
  const changes = Object.entries(over).map(([key, value]) => [
    key,
    merged(Object.hasOwn(base, key) ? base[key] : undefined, value),
  ]);
  return { ...base, ...(Object.fromEntries(changes) as JsonObject) };
}

function fieldPaths(fields: Fields = {}): string[][] {
  return Object.entries(fields).flatMap(([name, spec]) =>
    typeof spec === "string" ? [[name]] : fieldPaths(spec).map((path) => [name, ...path]),
  );
}

/** Checks what the schema cannot express. */
function checkAgainst(base: Mapping, result: Mapping, { value, locate }: CheckedFile<Mapping>): void {
  for (const section of ["attributes", "event_attributes", "refs"] as const) {
    const unknown = Object.keys(value[section] ?? {}).find((key) => !Object.hasOwn(base[section] ?? {}, key));
    if (unknown)
      throw new UsageError(
        `${locate([section, unknown])}: is not one that ${base.format} fills, so it would have no effect`,
      );
  }
  const groups = Object.entries(result.events ?? {}).map(
    ([kind, { fields }]) => [["events", kind, "fields"], fields] as const,
  );
  for (const [at, fields] of [[["common_fields"], result.common_fields] as const, ...groups]) {
    const long = fieldPaths(fields).find((path) => `${result.prefix}${path.join(".")}`.length > MAX_KEY_LENGTH);
    if (long)
      throw new UsageError(
        `${locate([...at, ...long])}: makes an attribute name of more than ${MAX_KEY_LENGTH} characters`,
      );
  }
}

/** The built-in mappings with users' files laid over them, key by key. */
export function loadMappings(paths: string[]): Mappings {
  const mappings = { ...BUILT_IN_MAPPINGS };
  for (const path of paths) {
    const file = readCheckedFile(path, mappingSchema);
    const { format } = file.value;
    if (!Object.hasOwn(mappings, format))
      throw new UsageError(`${file.locate(["format"])}: must be one of ${Object.keys(mappings).join(", ")}`);
    const result = merged(mappings[format], { ...file.value, $schema: undefined }) as Mapping;
    checkAgainst(BUILT_IN_MAPPINGS[format]!, result, file);
    mappings[format] = result;
  }
  return mappings;
}
