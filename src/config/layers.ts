// Looks settings up in their three layers: flags, variables and the config file. Each lookup also tells `Variables`
// which variable won and which were overridden, so that `doctor` can list those that have no effect.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { causeOf, UsageError } from "../errors.js";
import { Log, type LogLevel, type LogSink, toStandardError } from "../log.js";
import type { CheckedFile } from "./checked-file.js";
import type { Config, Secret } from "./schema.js";
import { type FieldsOf, type Group, keyPathOf, type Setting, type ValueOf, variableOf } from "./setting.js";
import { SETTINGS } from "./table.js";
import type { Parser } from "./values.js";
import { type Environment, type Given, Variables } from "./variables.js";

export type Flags = Record<string, string | boolean | string[] | undefined>;
type Name = keyof typeof SETTINGS;
type Candidates = (Given | undefined)[];
type ConfigFile = CheckedFile<Config> & { folder: string };

/** Settings are resolved again at each reload and each call of the library, but a log gets each warning once. */
const warned = new WeakMap<LogSink, Set<string>>();

export function readSettingFile({ text: path, where }: Given): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    if (path.includes("-----BEGIN ")) throw new UsageError(`${where}: must be the path of a file, not its content`);
    throw new UsageError(`${where}: cannot read ${path}: ${causeOf(error)}`);
  }
}

type Rule = string | Record<string, string | number>;

/** A list of rules, as its flag would give it. */
const rulesText = (rules: Rule | Rule[]): string =>
  [rules]
    .flat()
    .flatMap((rule) => (typeof rule === "string" ? rule : Object.entries(rule).map((pair) => pair.join("="))))
    .join() || "none";

/** A flag beats the environment, which beats the config file. */
export class Layers {
  readonly flags: Flags;
  readonly config: Config;
  readonly variables: Variables;
  /** Takes the warnings about settings. */
  logSink: LogSink;
  /** Each warning's message, with its event, whether or not it was logged. */
  readonly warnings: Map<string, string> = new Map();
  readonly #file: ConfigFile | undefined;

  /** The schema and YAML libraries are loaded only when there is a file to read. */
  static async load(flags: Flags, environment: Environment, logSink: LogSink = toStandardError): Promise<Layers> {
    const bare = new Layers(flags, new Variables(environment), logSink, undefined);
    const path = bare.setting("config")?.text;
    if (path === undefined) return bare;
    const [{ readCheckedFile }, { configSchema }] = await Promise.all([
      import("./checked-file.js"),
      import("./schema.js"),
    ]);
    return new Layers(flags, bare.variables, logSink, {
      ...readCheckedFile(path, configSchema),
      folder: dirname(path),
    });
  }

  private constructor(flags: Flags, variables: Variables, logSink: LogSink, file: ConfigFile | undefined) {
    this.flags = flags;
    this.config = file?.value ?? {};
    this.variables = variables;
    this.logSink = logSink;
    this.#file = file;
  }

  /** The same environment with more flags, and with the config file read again. */
  reload(flags: Flags = {}): Promise<Layers> {
    return Layers.load({ ...this.flags, ...flags }, this.variables.environment, this.logSink);
  }

  get logLevel(): LogLevel {
    return this.value("log-level");
  }

  warn(event: string, message: string): void {
    this.warnings.set(message, event);
    const said = warned.get(this.logSink) ?? new Set();
    if (said.has(message)) return;
    // The message is recorded first, because finding the log level comes back here if OTEL_LOG_LEVEL is bad.
    warned.set(this.logSink, said.add(message));
    new Log(this.logLevel, this.logSink).write("warn", event, message);
  }

  flag(name: string): Given | undefined {
    const value = this.flags[name];
    return value === undefined ? undefined : { text: String(value), where: `--${name}` };
  }

  variable(name: string): Given | undefined {
    return this.first(this.variables.peek(name));
  }

  /** The first candidate that is given. It is recorded as used, and the others as overridden. */
  first(...candidates: Candidates): Given | undefined {
    const [winner, ...others] = candidates.filter((given) => given !== undefined);
    for (const other of others) this.variables.noteUnused(other, `${winner!.where} overrides it`);
    return winner && this.variables.use(winner);
  }

  /**
   * Parses the first candidate. A bad OTEL_ variable is warned of and gives way to the next, as OpenTelemetry specifies:
   * it is often set for a whole pod, with other programs in mind. A setting that is unsafe to ignore uses `first`.
   */
  firstValid<T>(parse: Parser<T>, ...candidates: Candidates): T | undefined {
    const [given, ...others] = candidates.filter((each) => each !== undefined);
    if (!given) return undefined;
    try {
      const value = parse(given.text, given.where);
      this.first(given, ...others);
      return value;
    } catch (error) {
      if (!(error instanceof UsageError && this.variables.isStandard(given))) throw error;
      this.#ignore(given, error.message);
      return this.firstValid(parse, ...others);
    }
  }

  /** `fault` begins with the variable's name. */
  #ignore(variable: Given, fault: string): void {
    this.variables.noteUnused(variable, fault.replace(`${variable.where}: `, ""));
    this.warn("setting_ignored", `${fault}. The variable is ignored`);
  }

  /** A value of the config file, with the line of its `keys`. */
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

  /** What the config file says of a setting, under the keys `at`. A secret is read only when its text is asked for. */
  entryInFile(name: string, setting: Setting, ...at: string[]): Given | undefined {
    const keys = [...at, ...keyPathOf(name, setting)];
    const value = setting.key === false ? undefined : this.#valueAt(keys);
    if (value === undefined) return undefined;
    if (setting.type === "path") return this.pathInFile(value as string, ...keys);
    if (setting.type === "rules" || setting.type === "list")
      return this.inFile(rulesText(value as Rule | Rule[]), ...keys);
    if (setting.type !== "secret") return this.inFile(typeof value === "object" ? "" : String(value), ...keys);
    const read = (): string => this.secretInFile(value as Secret, ...keys)!.text;
    return {
      where: this.#file!.locate(keys),
      get text() {
        return read();
      },
    };
  }

  /** Undefined if the config file lacks the key. */
  pathsInFile(key: "paths" | "mappings"): string[] | undefined {
    const paths = this.#valueAt([key]) as Config["paths"];
    if (paths === undefined) return undefined;
    return [paths].flat().map((item) => this.pathInFile(typeof item === "string" ? item : item.path)!.text);
  }

  /** A setting's text, if it is given. */
  setting(name: Name): Given | undefined {
    return this.first(...this.#candidates(name));
  }

  /** A setting, parsed, or its default. */
  value<N extends Name>(name: N): ValueOf<(typeof SETTINGS)[N]> {
    return this.#parse(SETTINGS[name], this.#candidates(name)) as ValueOf<(typeof SETTINGS)[N]>;
  }

  /** The values of a group's entries that have a `field`. A destination has its own `candidatesOf`. */
  fields<G extends Group>(group: G, candidatesOf?: (name: keyof G) => Candidates): FieldsOf<G> {
    const fields: Record<string, unknown> = {};
    for (const [name, setting] of Object.entries(group))
      if (setting.field)
        fields[setting.field] = this.#parse(setting, candidatesOf?.(name) ?? this.#candidates(name as Name));
    return fields as FieldsOf<G>;
  }

  #candidates(name: Name): Candidates {
    const setting: Setting = SETTINGS[name];
    return [this.flag(name), this.variables.peek(variableOf(name, setting)), this.entryInFile(name, setting)];
  }

  #parse({ parse, default: fallback }: Setting, candidates: Candidates): unknown {
    return this.firstValid(parse!, ...candidates) ?? (fallback && parse!(fallback, "the default"));
  }

  #valueAt(keys: string[]): unknown {
    return keys.reduce<unknown>((holder, key) => (holder as Record<string, unknown> | undefined)?.[key], this.config);
  }
}
