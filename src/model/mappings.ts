export const EXPORTED_CLASSES = [
  "ref",
  "list-of-ref",
  "code",
  "id",
  "count",
  "number",
  "bool",
  "digest",
  "time",
] as const;
/** `text` may be private and `omit` is not worth sending. Both mark a field as known. */
export const FIELD_CLASSES = [...EXPORTED_CLASSES, "text", "omit"] as const;
export type FieldClass = (typeof FIELD_CLASSES)[number];

export type Level = "summary" | "full";

/** A class, or the fields of a nested object or of each object in a list. */
export interface Fields {
  [name: string]: FieldClass | Fields;
}

export interface RefMapping {
  /** The `gen_ai.operation.name`; without one the span is plain. */
  operation?: string | undefined;
  /** The first word of the span's name; by default the operation, or else the type. */
  name?: string | undefined;
  level?: Level | undefined;
}

export interface EventMapping {
  /** Never dropped at level `full`. Those of `summary` never are. */
  governance?: boolean | undefined;
  /** The lowest level at which it is a span event. With `span`, its fields become attributes of the span. */
  level?: Level | "span" | undefined;
  /** Field values that raise an event of level `full` to `summary`. */
  summary_when?: Record<string, string> | undefined;
  fields?: Fields | undefined;
}

/** One file in `mappings/`. */
export interface Mapping {
  format: string;
  /** Put before a field's path to name its attribute. */
  prefix?: string | undefined;
  /** The span attributes that the format's code fills, by name. */
  attributes?: Record<string, FieldClass> | undefined;
  /** The same for attributes that every span event has. */
  event_attributes?: Record<string, FieldClass> | undefined;
  refs?: Record<string, RefMapping> | undefined;
  providers?: Record<string, string> | undefined;
  /** Fields that any kind may have. */
  common_fields?: Fields | undefined;
  events?: Record<string, EventMapping> | undefined;
}

/** The mappings in force, by format. */
export type Mappings = Record<string, Mapping>;

/** The longest attribute name. `Attribute` sets aside one byte for the length of a key together with its integer. */
export const MAX_KEY_LENGTH = 110;
