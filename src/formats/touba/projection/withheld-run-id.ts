// Touba builds the ids of groups, branches and events, and the refs of approvals in branches, around the run id.
import type { Attribute } from "../../../mapping/attribute.js";

const IN_BRANCH_ID = /^.*\/(?=parallel-\d+(?:\/(?:group-)?\d+)*$)/s;
const IN_BRANCH_REF = /(?<=:parallel:).*\/(?=parallel-\d)/s;
const IN_EVENT_ID = /(?<=^event:).*:(?=\d+$)/s;

/**
 * For a run whose id is withheld: takes run ids out of other values, and keeps the rest, as in `parallel-1/0`. It goes
 * by shape first, because a trace can name other runs too.
 */
export function withoutRunId(runId: string): (attribute: Attribute, text: string) => string | undefined {
  return ({ key, fieldClass }, text) => {
    if (key.endsWith("run_id")) return undefined;
    if (fieldClass !== "id") return text.replace(IN_BRANCH_REF, "");
    const rest = text.replace(IN_BRANCH_ID, "").replace(IN_EVENT_ID, "");
    return rest === text && text.includes(runId) ? undefined : rest;
  };
}
