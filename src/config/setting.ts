// What an entry of `table.ts` holds, and the names and types that follow from it.
import type { Parser } from "./values.js";

export interface Setting {
  help: string;
  /** The placeholder of its value in `--help`; a switch has none. */
  value?: string;
  /** What the config file holds, where that is neither text nor a switch. The flag of a plural can be repeated. */
  type?: "count" | "path" | "paths" | "projects" | "secret" | "secrets" | "pairs" | "share" | "rules" | "list";
  choices?: readonly string[];
  parse?: Parser<unknown>;
  /** As a user would write it. */
  default?: string;
  /** The field of the settings that its parsed value is put in. Without one, code of its own resolves it. */
  field?: string;
  /** False if it has no flag, and so no option in the library. */
  flag?: false;
  /** Its variable, if not the usual one. For a destination, the end of the name of its `OTEL_EXPORTER_OTLP_` variables. */
  variable?: string;
  /** Its key, if not the usual one, with a dot for nesting. False if the config file cannot hold it. */
  key?: string | false;
}

export type Group = Record<string, Setting>;

/** What an entry's parser gives. Without a default, the setting may be missing. */
export type ValueOf<S> = S extends { parse: Parser<infer T> }
  ? S extends { default: string }
    ? T
    : T | undefined
  : never;

/** The fields that a group's entries are parsed into. */
export type FieldsOf<G> = {
  [Name in keyof G as G[Name] extends { field: infer Field extends string } ? Field : never]: ValueOf<G[Name]>;
};

export type FlagName<G> = { [Name in keyof G]: G[Name] extends { flag: false } ? never : Name }[keyof G] & string;

export const flagsOf = <G extends Group>(group: G): FlagName<G>[] =>
  Object.keys(group).filter((name) => group[name]!.flag !== false) as FlagName<G>[];

/** Where the config file holds a setting; empty if it cannot. */
export const keyPathOf = (name: string, { key = name.replaceAll("-", "_") }: Setting): string[] =>
  key ? key.split(".") : [];

export const variableOf = (name: string, { variable }: Setting): string =>
  variable ?? `TOUBA_OTEL_${name.replaceAll("-", "_").toUpperCase()}`;

export const isRepeatable = ({ type }: Setting): boolean => type === "paths" || type === "secrets";

/** The help, with the default of anything but a switch. */
export const helpOf = ({ help, value, default: fallback }: Setting): string =>
  value && fallback ? `${help} (default ${fallback})` : help;
