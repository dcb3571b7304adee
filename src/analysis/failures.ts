// Tells the failure that ended a segment from those that it went on from. Spans come as they ended, children first.
//
// A failure marks every span that it unwinds, so it is counted once, at the innermost. It is unwinding for as long as the
// last call to end in a span was one that it failed. It is recovered once a fallback takes it, another call follows, or
// the span around it ends well. Only failures on their way are held, so memory does not grow with the run.
import { type CallSpan, errorOf, EVENT_INDEX, PAYLOAD, typeOf } from "./call-spans.js";
import { FailureTrail, isCutShort, type Messages } from "./failure-trail.js";
import type { Failure } from "./story-types.js";

/** Further kinds of recovered failure are only counted. */
const MAX_KINDS = 200;

export const kindOf = ({ name, code, source }: Failure): string =>
  `${name} ${code} ${source?.owner_ref} ${source?.line}`;

const isTakenByFallback = ({ events, attributes }: CallSpan): boolean =>
  events.some(
    ({ attributes: fields }) =>
      fields[`${PAYLOAD}failure_mode`] === "fallback" && fields[EVENT_INDEX] === attributes["touba.sequence.last"],
  );

export class Failures {
  /** The first of each kind. */
  readonly recovered = new Map<string, { trail: FailureTrail; count: number }>();
  recoveredCount = 0;
  readonly #traceId: string;
  readonly #messages: Messages | undefined;
  /** Both maps are keyed by the span that a failure reaches next. A caught one goes on only to learn its callers. */
  readonly #unwinding = new Map<string | null, FailureTrail>();
  readonly #caught = new Map<string | null, FailureTrail[]>();
  #lastRecovered: FailureTrail | undefined;

  constructor(traceId: string, messages: Messages | undefined) {
    this.#traceId = traceId;
    this.#messages = messages;
  }

  /** Takes every span but the root. */
  add(span: CallSpan): void {
    const { id, parentId, attributes } = span;
    // A branch that a sibling's failure cut short is not the cause, whatever was failing in it.
    const isBystander = attributes["touba.span.ended_by"] === "sibling_failure";
    if (isBystander) this.#unwinding.delete(id);
    const hasEndedBadly = !isBystander && (errorOf(span) !== undefined || isCutShort(span));
    const trail = this.#leave(span, hasEndedBadly, (inner) => inner.isCutShort === isCutShort(span));
    const earlier = this.#unwinding.get(parentId);
    // Branches end in any order, so one says nothing of another.
    if (typeOf(span) === "branch" && earlier && (!trail || trail.isCutShort)) return;
    this.#recoverAt(parentId);
    if (trail) this.#unwinding.set(parentId, trail);
    if (trail && isTakenByFallback(span)) this.#recoverAt(parentId);
  }

  /** Returns what ended the segment, if that was with an `error`. */
  end(root: CallSpan, error: string | undefined): FailureTrail | undefined {
    const namedIndex = root.attributes["touba.failure.sequence_index"];
    const last = this.#lastRecovered;
    // A Pilotage loop is not in error for the step in it that ended the run.
    if (last && last.originIndex === namedIndex && !this.#unwinding.has(root.id)) this.#takeBack(last, root.id);
    const isCause = ({ isCutShort: wasCut, failure }: FailureTrail): boolean =>
      wasCut || namedIndex !== undefined || failure.code === error;
    const cause = this.#leave(root, error !== undefined, isCause);
    if (cause && (cause.isCutShort || cause.failure.span_id === root.id)) cause.failure.code = error!;
    return cause;
  }

  /** The failure that leaves the span: the one that was unwinding in it if that `goesOn`, or else its own. */
  #leave(span: CallSpan, hasEndedBadly: boolean, goesOn: (inner: FailureTrail) => boolean): FailureTrail | undefined {
    let trail = this.#unwinding.get(span.id);
    if (trail && hasEndedBadly && goesOn(trail)) {
      this.#unwinding.delete(span.id);
      trail.passThrough(span, true);
    } else {
      this.#recoverAt(span.id);
      trail = hasEndedBadly ? new FailureTrail(this.#traceId, span, this.#messages) : undefined;
    }
    for (const caught of this.#caught.get(span.id) ?? []) {
      caught.passThrough(span, false);
      this.#follow(caught);
    }
    this.#caught.delete(span.id);
    return trail;
  }

  #recoverAt(id: string | null): void {
    const trail = this.#unwinding.get(id);
    this.#unwinding.delete(id);
    if (!trail || trail.isCutShort) return;
    this.recoveredCount++;
    this.#lastRecovered = trail;
    const kind = kindOf(trail.failure);
    const known = this.recovered.get(kind);
    if (known) known.count++;
    else if (this.recovered.size < MAX_KINDS) {
      this.recovered.set(kind, { trail, count: 1 });
      this.#follow(trail);
    }
  }

  #takeBack(trail: FailureTrail, rootId: string): void {
    const kind = kindOf(trail.failure);
    const known = this.recovered.get(kind);
    if (known && !--known.count) this.recovered.delete(kind);
    this.recoveredCount--;
    this.#unwinding.set(rootId, trail);
  }

  #follow(trail: FailureTrail): void {
    if (!trail.isComplete) this.#caught.set(trail.nextId, [...(this.#caught.get(trail.nextId) ?? []), trail]);
  }
}
