import type { Destination } from "../delivery/destination.js";
import type { Processing } from "../delivery/processing/settings.js";
import { segmentUnder } from "../delivery/processing/stretches.js";
import { WireSpan } from "../otlp/wire-span.js";
import type { StateDatabase } from "./database.js";
import { unpackOpenSpans } from "./open-spans.js";
import { nextSpanNumber } from "./span-log.js";
import { StoredWaitingRoom } from "./stored-waiting-room.js";

/** Kept in the state, so that a `replay` without the daemon's settings sends what the daemon would have. */
export interface ProcessingSetup {
  processing: Processing;
  /** Spans with lower numbers were owed before there was any processing. A part of their trace may have been sent. */
  firstSpan: number;
}

const keyOf = (name: string): string => `processing ${name}`;

export const processingSetupOf = (db: StateDatabase, name: string): ProcessingSetup | undefined => db.meta(keyOf(name));

/** Some of their spans may have been sent, so the rest must be too. */
function exemptRunsUnderWay(db: StateDatabase, name: string): void {
  const sql = `SELECT id, trace_id AS own, placement ->> '$.parent.traceId' AS caller, opened_before AS givenUpAt,
    coalesce(open_spans, incomplete_spans) AS spans FROM runs WHERE NOT finished AND (open_spans IS NOT NULL OR opened_before > 0)`;
  type Row = { id: number; own: string; caller: string | null; givenUpAt: number; spans: Buffer | null };
  const room = new StoredWaitingRoom(db, name);
  for (const { id, own, caller, givenUpAt, spans } of db.all<Row>(sql)) {
    const [span] = caller && spans ? WireSpan.of(unpackOpenSpans(db, id, spans)) : [];
    room.save(span ? segmentUnder(caller!, span) : own, {
      isKept: true,
      isUncapped: true,
      isUnsummarised: true,
      wasGivenUp: givenUpAt > 0,
    });
  }
}

/** Call it before a new destination is added. Processing that is switched off stays, empty, while it has work left. */
export function saveProcessing(db: StateDatabase, { name, processing }: Destination): void {
  const before = processingSetupOf(db, name);
  if (!processing && !before) return;
  const hasWorkLeft = `SELECT 1 FROM undecided WHERE room = @name UNION SELECT 1 FROM cut_segments WHERE room = @name
    UNION SELECT 1 FROM parked WHERE destination = @name AND first_span IS NULL UNION SELECT 1 FROM resends WHERE destination = @name`;
  if (!processing && !db.value(hasWorkLeft, { name })) {
    db.run("DELETE FROM segment_states WHERE room = ?", name);
    return void db.run("DELETE FROM meta WHERE key = ?", keyOf(name));
  }
  const isSwitchedOn = !before && db.value("SELECT 1 FROM destinations WHERE name = ?", name) === 1;
  if (isSwitchedOn) exemptRunsUnderWay(db, name);
  const exempt =
    "UPDATE segment_states SET state = json_set(state, ?, json('true')) WHERE room = ? AND state ->> 'isKept'";
  if (processing?.maxTraceBytes && !before?.processing.maxTraceBytes) db.run(exempt, "$.isUncapped", name);
  if (processing?.isSummarised && !before?.processing.isSummarised) db.run(exempt, "$.isUnsummarised", name);
  const firstSpan = isSwitchedOn ? nextSpanNumber(db) : (before?.firstSpan ?? 0);
  db.setMeta(keyOf(name), { processing: processing ?? {}, firstSpan } satisfies ProcessingSetup);
}
