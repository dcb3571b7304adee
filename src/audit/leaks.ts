// Touba's redaction rules, and ours for what values hold.
import { FORBIDDEN_FIELD, isLeakKey, LeakScan, TOO_DEEP } from "../formats/touba/leak-rules.js";
import { looksLikeCredential, looksLikeLocalPath } from "../mapping/guards.js";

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

/** Programs and manifests are full of routes and relative paths, so in them only a person's own folder counts. */
const inHomeFolder = (text: string): boolean => /(?<![\w.:/-])(?:[A-Za-z]:)?[\\/](?:home|Users|root)[\\/]\w/.test(text);

/** `sourceIds` may be absolute paths: Touba allows that, and checks them against the sources. */
export function leaksIn(value: object, isTrace: boolean, sourceIds?: ReadonlySet<string>): Leak[] {
  const isPath = isTrace ? looksLikeLocalPath : inHomeFolder;
  const scan = new LeakScan((text) => {
    if (looksLikeCredential(text)) return "credential";
    return isPath(text) && !sourceIds?.has(text) ? "path" : undefined;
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
