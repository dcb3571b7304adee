// The small requirements that header rules and event rules share.
import { isNonBlank, isObject, type JsonObject } from "../../../json.js";
import { LIMITS } from "../../../limits.js";
import type { Rules } from "../../../mapping/rules.js";
import { type Notices, Violation } from "../../violation.js";
import { type Finding, FORBIDDEN_FIELD, TOO_DEEP } from "./leak-rules.js";
import { pathOf } from "./vocabulary.js";

export const mismatch = (path: string, expected: string): Violation =>
  new Violation("MachineTypeMismatch", path, `must be ${expected}`);
export const unsupported = (path: string, expected: string): Violation =>
  new Violation("MachineVersionUnsupported", path, `must be ${expected}`);

export function requireObject(value: unknown, path: string): JsonObject {
  if (!isObject(value)) throw mismatch(path, "an object");
  return value;
}

export function requireText(value: unknown, path: string): string {
  if (!isNonBlank(value)) throw mismatch(path, "a non-blank string");
  return value;
}

export function checkKeys(
  value: JsonObject,
  allowed: ReadonlySet<string>,
  path: string,
  rules: Rules,
  notices: Notices,
): void {
  const message = "is a key that this release does not know; it is not exported";
  for (const key in value)
    if (!allowed.has(key)) notices.tolerate("MachineExtensionUnknown", path + pathOf(rules, [key]), message);
}

export function refuseForbidden(findings: Finding[], path: string, rules: Rules): void {
  for (const { code, trail } of findings) {
    if (code === FORBIDDEN_FIELD)
      throw new Violation(code, path + pathOf(rules, trail), "is a key that a trace must never hold");
    if (code === TOO_DEEP)
      throw new Violation(code, path + pathOf(rules, trail), `is nested more than ${LIMITS.jsonDepth} deep`);
  }
}

export function reportLeaks(findings: Finding[], path: string, rules: Rules, notices: Notices): void {
  for (const { code, trail } of findings)
    notices.tolerate(code, path + pathOf(rules, trail), "would fail Touba's audit");
}
