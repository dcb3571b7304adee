import { existsSync } from "node:fs";
import { resolve, sep } from "node:path";

const WILDCARD = /[*?]|\[[^\]]+\]|\{[^{}]*,[^{}]*\}/;
const TOKEN = new RegExp(`\\*+|${WILDCARD.source}|[^]`, "g");
const ANY_DEPTH = "**";

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function sourceOf(name: string): string {
  return name.replace(TOKEN, (token) => {
    if (token[0] === "*") return "[^]*";
    if (token === "?") return "[^]";
    if (token.length === 1) return escaped(token);
    const inner = token.slice(1, -1);
    if (token[0] === "{") return `(?:${inner.split(",").map(sourceOf).join("|")})`;
    return /^[!^]./.test(inner) ? `[^${escaped(inner.slice(1))}]` : `[${escaped(inner)}]`;
  });
}

/** A name always matches itself, so a folder that is really called `[id]` is found when it appears. */
function matcherOf(name: string): RegExp {
  try {
    return new RegExp(`^(?:${escaped(name)}|${sourceOf(name)})$`, "u");
  } catch {
    // As with a range that runs backwards.
    return new RegExp(`^${escaped(name)}$`);
  }
}

const namesIn = (path: string): string[] => resolve(path).split(sep).filter(Boolean);

export const hasWildcard = (path: string): boolean => WILDCARD.test(path);

/** A path that may have wildcards. As much of it as exists is taken as it is written. */
export class Glob {
  /** The folder before the first wildcard, or the whole of a plain path. */
  readonly base: string;
  readonly isPlain: boolean;
  readonly pattern: string;
  /** How many names it has: of two that cover a path, the deeper one says more about it. */
  readonly depth: number;
  readonly #steps: (string | RegExp)[];
  readonly #anyDepth = new Set<number>();

  constructor(pattern: string) {
    this.pattern = pattern;
    const written = pattern.split(sep);
    const first = written.findIndex((name, i) => hasWildcard(name) && !existsSync(written.slice(0, i + 1).join(sep)));
    this.isPlain = first < 0;
    this.base = this.isPlain ? pattern : written.slice(0, first).join(sep) || (first ? sep : ".");
    const fixed = namesIn(this.base);
    const rest = this.isPlain ? [] : written.slice(first).filter((name) => name && name !== ".");
    for (const [i, name] of rest.entries()) if (name === ANY_DEPTH) this.#anyDepth.add(fixed.length + i);
    this.#steps = [...fixed, ...rest.map(matcherOf)];
    this.depth = this.#steps.length;
  }

  /** `within` if the path is a match or lies below one, and `above` if a match could lie below it. */
  relation(path: string): "within" | "above" | undefined {
    let reached = new Set([0]);
    for (const name of [...namesIn(path), undefined]) {
      for (const at of reached) if (this.#anyDepth.has(at)) reached.add(at + 1);
      if (reached.has(this.depth)) return "within";
      if (name === undefined) return "above";
      const next = new Set<number>();
      for (const at of reached) {
        const step = this.#steps[at]!;
        if (this.#anyDepth.has(at)) next.add(at);
        else if (typeof step === "string" ? step === name : step.test(name)) next.add(at + 1);
      }
      if (!(reached = next).size) break;
    }
    return undefined;
  }

  covers(path: string): boolean {
    return this.relation(path) === "within";
  }
}
