export type Environment = Record<string, string | undefined>;

/** A setting's text, and where it was given: a flag, a variable's name, or a line of the config file. */
export interface Given {
  text: string;
  where: string;
}

const OURS = /^(?:TOUBA_)?OTEL_/;

/** The environment, with a record of which variables took effect and why others did not. `doctor` reports from it. */
export class Variables {
  readonly environment: Environment;
  readonly #used = new Set<string>();
  readonly #reasons = new Map<string, string>();

  constructor(environment: Environment) {
    this.environment = environment;
  }

  /** Looking at a variable does not count as using it. An empty one counts as unset. */
  peek(name: string): Given | undefined {
    const text = this.environment[name]?.trim();
    return text ? { text, where: name } : undefined;
  }

  /** Whether a setting comes from one of OpenTelemetry's own variables. */
  isStandard({ where }: Given): boolean {
    return where.startsWith("OTEL_") && this.peek(where) !== undefined;
  }

  use(given: Given): Given {
    this.#used.add(given.where);
    return given;
  }

  /**
   * Records why a variable has no effect. The first reason is kept, and is not reported if the variable is used
   * elsewhere.
   */
  noteUnused({ where }: Pick<Given, "where">, reason: string): void {
    if (!this.#reasons.has(where)) this.#reasons.set(where, reason);
  }

  /** Undoes `use`, for a variable that turned out to change nothing. */
  revoke(name: string, reason: string): void {
    this.#used.delete(name);
    this.noteUnused({ where: name }, reason);
  }

  noteAllUnused(pattern: RegExp, reason: string): void {
    for (const where of Object.keys(this.environment)) if (pattern.test(where)) this.noteUnused({ where }, reason);
  }

  /** The `OTEL_` and `TOUBA_OTEL_` variables that are set and were not used. Without a reason, nothing looked at it. */
  unused(): { name: string; reason: string | undefined }[] {
    return Object.keys(this.environment)
      .filter((name) => OURS.test(name) && this.peek(name) && !this.#used.has(name))
      .sort()
      .map((name) => ({ name, reason: this.#reasons.get(name) }));
  }
}
