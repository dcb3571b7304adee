import { isKnownKey } from "../rules/vocabulary.js";
import { Violation } from "../../violation.js";
import type { Rules } from "../../../mapping/rules.js";
import { type AirIndex, isAirKey } from "./air.js";
import { type Source, sourceIdsIn, sourcesNamed } from "./artifacts.js";
import { Diagnostics, type Place } from "./diagnostics.js";
import { leaksIn } from "./leaks.js";
import { RunTally } from "./run-tally.js";

/** What the parts of one audit share, and the checks that every artifact gets. */
export class AuditContext {
  readonly diagnostics = new Diagnostics();
  readonly runs = new RunTally();
  readonly rules: Rules;
  readonly unusedSources: Set<Source>;
  air: AirIndex | undefined;
  readonly #sources: Source[];

  constructor(rules: Rules, sources: Source[]) {
    this.rules = rules;
    this.#sources = sources;
    this.unusedSources = new Set(sources);
  }

  /** False if `check` found the contract broken. */
  holds(check: () => void, place: Place): boolean {
    try {
      check();
      return true;
    } catch (error) {
      if (!(error instanceof Violation)) throw error;
      this.diagnostics.add(error.code, error.message, { ...place, field: error.path, path: error.path });
      return false;
    }
  }

  /** Looks for leaks in a value, and follows its references to sources. False if it leaks. */
  scan(value: unknown, place: Place): boolean {
    const { artifact, path: base = "$" } = place;
    let found = artifact === "trace" || artifact === "air" ? undefined : new Set<string>();
    const ids = (): Set<string> => (found ??= sourceIdsIn(value));
    if (this.#sources.length) for (const id of ids()) this.#follow(id, place);
    const isScalar = typeof value !== "object" || value === null;
    const leaks = leaksIn(isScalar ? [value] : value, artifact === "trace", (text) => ids().has(text));
    for (const { code, message, trail, field } of leaks) {
      const path = base + (isScalar ? "" : trail.map((step) => this.#stepOf(step)).join(""));
      this.diagnostics.add(code, message, { ...place, field, path });
    }
    return !leaks.length;
  }

  #stepOf(step: string | number): string {
    if (typeof step === "number") return `[${step}]`;
    return isKnownKey(this.rules, step) || isAirKey(step) ? `.${step}` : ".*";
  }

  #follow(id: string, place: Place): void {
    const named = sourcesNamed(id, this.#sources);
    for (const source of named) {
      if (this.unusedSources.delete(source)) source.id = id;
      else if (source.id !== id)
        this.diagnostics.add("SourceRefAmbiguous", "several source_refs name one source differently", {
          ...place,
          field: "source_ref",
        });
    }
    if (named.length === 1) return;
    const [code, count] = named.length ? ["SourceRefAmbiguous", "several"] : ["SourceRefMismatch", "none"];
    this.diagnostics.add(code, `a source_ref names ${count} of the sources`, { ...place, field: "source_ref" });
  }
}
