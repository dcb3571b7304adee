// Touba's redaction rules, and ours for what values hold.
import { FORBIDDEN_FIELD, isLeakKey, LeakScan, TOO_DEEP } from "../rules/leak-rules.js";
import { StringCache } from "../../../mapping/string-cache.js";
import { holdsCredential, holdsHomeFolder, holdsLocalPath } from "./shapes.js";

type Shape = "credential" | "path" | "plain";

interface Leak {
  code: string;
  message: string;
  trail: (string | number)[];
  /** The key at fault, when it is one that a rule names. */
  field?: string;
}

const OUR_RULES: Record<string, Pick<Leak, "code" | "message">> = {
  credential: { code: "TraceAuditSecretLeakDetected", message: "a value holds something shaped like a credential" },
  path: { code: "TraceAuditHostPathLeakDetected", message: "a value holds a local path" },
};

const recentShapes = new StringCache<Shape>(4096);
const MAX_CACHED_LENGTH = 512;

function shapeOf(text: string): Shape {
  let shape = recentShapes.get(text);
  if (shape) return shape;
  shape = holdsCredential(text) ? "credential" : holdsLocalPath(text) ? "path" : "plain";
  if (text.length <= MAX_CACHED_LENGTH) recentShapes.set(text, shape);
  return shape;
}

/** A source's id may be an absolute path: Touba allows that, and checks it against the sources. */
export function leaksIn(value: object, isTrace: boolean, isSourceId?: (text: string) => boolean): Leak[] {
  const scan = new LeakScan((text) => {
    const shape = shapeOf(text);
    if (shape === "credential") return shape;
    // Programs and manifests name system folders on purpose, so in them only a person's own folder counts.
    return shape === "path" && (isTrace || holdsHomeFolder(text)) && !isSourceId?.(text) ? "path" : undefined;
  });
  return scan.scan(value).flatMap(({ code, trail }): Leak[] => {
    const key = trail.at(-1);
    if (code === FORBIDDEN_FIELD) return [];
    if (code === TOO_DEEP) return [{ code, message: "a value is nested too deep to be checked", trail: [] }];
    if (OUR_RULES[code]) return [{ ...OUR_RULES[code], trail }];
    const leak = { code, message: "a value is one that the redaction rules forbid", trail };
    if (typeof key === "string" && isLeakKey(key))
      return [{ ...leak, message: "a field is one that the redaction rules forbid", field: key }];
    return key === "verification_status" && code.includes("Verified") ? [leak, { ...leak, field: key }] : [leak];
  });
}

export const isClean = (value: object): boolean => !leaksIn(value, true).length;
