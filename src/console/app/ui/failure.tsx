// Why a page is not current, in plain words.
import type { VNode } from "preact";
import type { ApiError } from "../api.js";
import { sentence } from "../format.js";
import { withLabel } from "../labels.js";
import type { Live } from "../live.js";
import { currentRoute } from "../route.js";
import { Instant, Notice } from "./parts.js";

const HEADLINES: Record<string, string> = {
  not_found: "This run is not retained",
  ambiguous_id: "Which run?",
  invalid_request: "This cannot be looked up",
  store_busy: "The store is busy",
  store_corrupt: "The store is damaged",
  unreachable: "No connection",
};

/** Trying again would give the same answer. */
const HOPELESS = ["invalid_request", "ambiguous_id"];

function Explanation({ failure: { kind, message } }: { failure: ApiError }): VNode {
  if (kind === "not_found")
    return (
      <>
        It was never received, not stored, has expired, or was refused and is in the{" "}
        <a href="#/quarantine">quarantine</a>.
      </>
    );
  if (kind === "ambiguous_id")
    return (
      <>
        Several runs have this in their ids.{" "}
        <a href={`#/runs?id=${currentRoute().path.slice("runs/".length)}`}>Choose one of them</a>.
      </>
    );
  return <>{sentence(withLabel(message))}</>;
}

export function Failure({ failure, live }: { failure: ApiError; live: Live<unknown> }): VNode {
  return (
    <Notice tone="bad" title={HEADLINES[failure.kind] ?? "The read failed"}>
      <span>
        <Explanation failure={failure} />
        {live.asOf && (
          <>
            {" "}
            What you see is old: it is from <Instant at={new Date(live.asOf).toISOString()} />.
          </>
        )}
      </span>
      {!HOPELESS.includes(failure.kind) && (
        <button type="button" onClick={live.refresh}>
          Try again
        </button>
      )}
    </Notice>
  );
}
