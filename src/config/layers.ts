import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { causeOf, UsageError } from "../errors.js";
import type { CheckedFile } from "./checked-file.js";
import type { Config, Secret } from "./schema.js";
import { parseSwitch } from "./values.js";

export type Flags = Record<string, string | boolean | string[] | undefined>;
type Environment = Record<string, string | undefined>;

/** A setting's text, and the name under which it was given. */
export interface Given {
  text: string;
  where: string;
}

export function readSettingFile({ text: path, where }: Given): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    if (path.includes("-----BEGIN ")) throw new UsageError(`${where}: must be the path of a file, not its content`);
    throw new UsageError(`${where}: cannot read ${path}: ${causeOf(error)}`);
  }
}

/** The three places a setting can come from. A flag beats the environment, which beats the config file. */
export class Layers {
  readonly flags: Flags;
  readonly config: Config;
  readonly #environment: Environment;
  readonly #file: (CheckedFile<Config> & { folder: string }) | undefined;

  /** The schema and YAML libraries are loaded only when there is a file to read. */
  static async load(flags: Flags, environment: Environment): Promise<Layers> {
    const path = (flags.config as string | undefined) ?? (environment.TOUBA_OTEL_CONFIG || undefined);
    if (path === undefined) return new Layers(flags, environment, undefined);
    const [{ readCheckedFile }, { configSchema }] = await Promise.all([
      import("./checked-file.js"),
      import("./schema.js"),
    ]);
    return new Layers(flags, environment, { ...readCheckedFile(path, configSchema), folder: dirname(path) });
  }

  private constructor(
    flags: Flags,
    environment: Environment,
    file: (CheckedFile<Config> & { folder: string }) | undefined,
  ) {
    this.flags = flags;
    this.config = file?.value ?? {};
    this.#environment = environment;
    this.#file = file;
  }

  flag(name: string): Given | undefined {
    const value = this.flags[name];
    return value === undefined ? undefined : { text: String(value), where: `--${name}` };
  }

  /** The first of these variables that is set. An empty one counts as unset. */
  variable(...names: string[]): Given | undefined {
    const where = names.find((name) => this.#environment[name]?.trim());
    return where === undefined ? undefined : { text: this.#environment[where]!.trim(), where };
  }

  inFile(value: string | number | boolean | undefined, ...keys: string[]): Given | undefined {
    return value === undefined ? undefined : { text: String(value), where: this.#file!.locate(keys) };
  }

  /** Paths in the config file are relative to it. No shell has expanded a `~` there. */
  pathInFile(value: string | undefined, ...keys: string[]): Given | undefined {
    const path = value?.replace(/^~(?=\/|$)/, () => homedir());
    return this.inFile(path === undefined ? undefined : resolve(this.#file!.folder, path), ...keys);
  }

  secretInFile(secret: Secret | undefined, ...keys: string[]): Given | undefined {
    if (typeof secret !== "object") return this.inFile(secret, ...keys);
    const where = this.#file!.locate(keys);
    const text =
      "env" in secret
        ? this.variable(secret.env)?.text
        : readSettingFile(this.pathInFile(secret.file, ...keys)!).trim();
    if (!text)
      throw new UsageError(
        `${where}: ${"env" in secret ? `the variable ${secret.env} is not set` : `${secret.file} is empty`}`,
      );
    return { text: (secret.prefix ?? "") + text, where };
  }

  /** `--some-name`, else `TOUBA_OTEL_SOME_NAME` or the variable given, else `some_name` in the file. */
  setting(name: string, variable?: string): Given | undefined {
    const key = name.replaceAll("-", "_");
    const value = this.config[key as keyof Config] as string | number | boolean | undefined;
    const inFile = key === "state_dir" ? this.pathInFile(value as string | undefined, key) : this.inFile(value, key);
    return this.flag(name) ?? this.variable(variable ?? `TOUBA_OTEL_${key.toUpperCase()}`) ?? inFile;
  }

  parsed<T>(name: string, parse: (text: string, where: string) => T, variable?: string): T | undefined {
    const given = this.setting(name, variable);
    return given && parse(given.text, given.where);
  }

  isOn(name: string): boolean {
    return this.parsed(name, parseSwitch) ?? false;
  }
}
