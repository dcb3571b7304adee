// The fields of a governance event that two runs must agree on: what was asked, granted, refused or decided, and under
// which limit. The others change from run to run, or with an edit that changes nothing that the program does.
import type { FieldList } from "../../mapping/field-list.js";
import { governanceKinds } from "../../mapping/record-mappings.js";
import { rulesOf } from "../../mapping/rules.js";
import type { FieldClass, Mapping } from "../../model/mappings.js";

/** Ids, digests, times and amounts are of other classes. */
const WORDS: ReadonlySet<FieldClass> = new Set(["code", "ref", "list-of-ref", "bool"] as const);
/** The counts that are settings, or outcomes. A limit in milliseconds may be only what was left of the run's. */
const SETTLED_COUNTS = /(?:^|[_.])max_(?!.*_ms$)|limit(?:_value)?$|http_status$/;
/** Refs that hold the id of a node or a branch, and what describes the host. */
const INCIDENTAL =
  /(?:approval|interaction|failure_path|resume_target|graph|required_by)_ref$|node_id$|schema_version$|handler_isolation\./;

function keysIn({ fields }: FieldList): string[] {
  return fields.flatMap(({ key, attribute, children }) => {
    if (!attribute) return keysIn(children);
    const counts = attribute.fieldClass === "count" ? SETTLED_COUNTS.test(key) : WORDS.has(attribute.fieldClass);
    return counts && !INCIDENTAL.test(key) ? [key] : [];
  });
}

/** For each kind of governance event, the attributes that count, each with its field's name in the trace. */
export function comparedFields(mapping: Mapping): Map<string, [key: string, field: string][]> {
  const fieldsOf = (kind: string): [string, string][] =>
    keysIn(rulesOf(mapping).event(kind)!.fields).map((key) => [key, key.slice(mapping.prefix?.length ?? 0)]);
  return new Map(governanceKinds(mapping).map((kind) => [kind, fieldsOf(kind)]));
}
