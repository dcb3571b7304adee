import { invalidRequest } from "./errors.js";

export type Arguments = Record<string, string | number | boolean | undefined>;

/** A misspelt filter would silently widen a search. */
export function allowOnly(given: Arguments, names: string[]): void {
  if (Object.keys(given).some((name) => given[name] !== undefined && !names.includes(name))) {
    throw invalidRequest(
      names.length ? `unknown parameter; this call takes ${names.join(", ")}` : "this call takes no parameter",
    );
  }
}

export function choiceOf<const T extends string>(given: Arguments, name: string, choices: T[]): T | undefined {
  if (given[name] === undefined) return undefined;
  if (!choices.includes(String(given[name]) as T)) throw invalidRequest(`${name} must be one of ${choices.join(", ")}`);
  return String(given[name]) as T;
}
