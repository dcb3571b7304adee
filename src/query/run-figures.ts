// Questions about whole runs. Each is answered from one state of the store.
import { comparisonOf, versionsNamed } from "../analysis/comparison.js";
import type { RunFilter } from "../analysis/run-filter.js";
import { FIT, fitOf } from "../analysis/run-ids.js";
import { firstPlaces, type KeyedTable, type Order, type Place } from "../analysis/run-order.js";
import { isCurrency, LIST_KINDS } from "../analysis/run-table.js";
import { allOf, countOf, newestStart, select, selectById, type Selection } from "../analysis/selection.js";
import { seriesOf } from "../analysis/series.js";
import { rowsOf, statsOf, totalOf } from "../analysis/stats.js";
import type { StateDatabase } from "../store/database.js";
import { type Moment, revisions } from "../store/retained-runs.js";
import { keyOfTrace, segmentsOf } from "../store/rollups.js";
import type { Store } from "../store/store.js";
import { instantOf } from "../text.js";
import type { Changes, Comparison, Grouping, Names, Overview, Range, RunsPage, Stats, WholeRun } from "./answers.js";
import { ambiguousId, invalidRequest, runNotFound } from "./errors.js";
import type { OverviewParameters, RunsParameters, StatsParameters } from "./run-parameters.js";
import { cursorOf, filterIn } from "./run-parameters.js";
import { storedRunsOf } from "./stored-runs.js";
import { keyedTableOf, storedTables } from "./stored-tables.js";
import { wholeRunOf } from "./whole-run.js";

type Selections = Selection<KeyedTable>[];

const MAX_CANDIDATES = 5;
const MAX_WAITING = 20;
const MAX_NAMES = 500;
const NEWEST_FIRST: Order = { sort: "time", isAscending: false };

const rangeOf = ({ since, until }: RunFilter): Range => ({
  since: since === undefined ? null : instantOf(since),
  until: until === undefined ? null : instantOf(until),
});

function newestRunAt(all: Selections): string | null {
  const start = newestStart(all);
  return start === undefined ? null : instantOf(start);
}

export class RunFigures {
  readonly #store: Store;
  readonly #db: StateDatabase;
  readonly #moment: () => Moment;

  constructor(store: Store, moment: () => Moment) {
    this.#store = store;
    this.#db = store.db;
    this.#moment = moment;
  }

  runs(parameters: RunsParameters): RunsPage {
    const { id, sort = "time", order, limit, cursor } = parameters;
    const filter = filterIn(parameters);
    const isAscending = order ? order === "asc" : !/^(?:time|cost|duration)$/.test(sort);
    return this.#db.snapshot(() => {
      const all = this.#all();
      const found = select(id ? this.#named(id, all) : all, filter);
      const places = firstPlaces(found, { sort, isAscending, currency: filter.currency }, limit + 1, cursor);
      return {
        runs: this.#runsAt(places.slice(0, limit)),
        total: countOf(found),
        range: rangeOf(filter),
        limit,
        next_cursor: places.length > limit ? cursorOf(places[limit - 1]!) : null,
        newest_run_at: newestRunAt(all),
      };
    });
  }

  stats(parameters: StatsParameters): Stats | Comparison {
    const { id, by = "entry", compare, limit } = parameters;
    const filter = filterIn(parameters);
    return this.#db.snapshot(() => {
      const found = select(id ? this.#named(id) : this.#all(), filter);
      if (!compare) return statsOf(found, by, limit);
      const versions = versionsNamed(found, compare);
      if (typeof versions === "string") throw invalidRequest(versions);
      return comparisonOf(found, versions, by, limit);
    });
  }

  overview(parameters: OverviewParameters): Overview {
    const { id, limit, utc_offset: offsetMinutes = 0 } = parameters;
    const filter = filterIn(parameters);
    return this.#db.snapshot(() => {
      const all = this.#all();
      const named = id ? this.#named(id, all) : all;
      const found = select(named, filter);
      const waiting = select(named, { ...filter, since: undefined, until: undefined, status: "waiting" });
      const top = (by: Grouping): Overview["tools"] => rowsOf(found, by).slice(0, limit);
      const until = filter.until ?? Math.max(Date.now(), filter.since ?? 0, ...found.map(({ table }) => table.last));
      const since = filter.since ?? Math.min(until, ...found.map(({ table }) => table.first));
      const oldestFirst: Order = { sort: "time", isAscending: true };
      return {
        range: rangeOf(filter),
        total: totalOf(found).figures(),
        ...seriesOf(found, Math.floor(since), Math.ceil(until), offsetMinutes * 60_000),
        entries: top("entry"),
        agents: top("agent"),
        tools: top("tool"),
        models: top("model"),
        versions: top("version"),
        waiting: { total: countOf(waiting), runs: this.#runsAt(firstPlaces(waiting, oldestFirst, MAX_WAITING)) },
        newest_run_at: newestRunAt(all),
      };
    });
  }

  /** Where there are too many, those of the latest runs. */
  names(): Names {
    return this.#db.snapshot(() => {
      const tables = storedTables(this.#db, this.#moment()).sort((a, b) => b.last - a.last);
      const listed = (names: string[]): string[] => [...new Set(names)].slice(0, MAX_NAMES).sort();
      const byKind = LIST_KINDS.map((kind) => [
        kind,
        listed(tables.flatMap((table) => table.outline(kind).map(({ name }) => name))),
      ]);
      const measures = tables.flatMap((table) => table.outline("entry").map(({ measure }) => measure));
      return { ...Object.fromEntries(byKind), currency: listed(measures.filter(isCurrency)) } as Names;
    });
  }

  changes(): Changes {
    return revisions(this.#store);
  }

  /** The one run that an id, or a part of one, names. `traceId` is that of the segment that it names, or else of the last. */
  resolve(id: string): { run: WholeRun; traceId: string } {
    return this.#db.snapshot(() => {
      const found = this.#named(id);
      const runs = this.#runsAt(firstPlaces(found, NEWEST_FIRST, MAX_CANDIDATES));
      const [run] = runs;
      if (!run) throw runNotFound();
      if (runs.length > 1) throw ambiguousId(runs, countOf(found));
      const fits = run.segments.map(({ trace_id: traceId }) => fitOf(id, traceId));
      const best = Math.max(...fits);
      const isSegmentNamed = best > FIT.none && best >= fitOf(id, run.run_id ?? "");
      return { run, traceId: run.segments.at(isSegmentNamed ? fits.lastIndexOf(best) : -1)!.trace_id };
    });
  }

  #all(): Selections {
    return allOf(storedTables(this.#db, this.#moment()));
  }

  /** The runs that an id fits best. A whole trace id is looked up directly; `all` spares any other a second read. */
  #named(id: string, all?: Selections): Selections {
    const key = keyOfTrace(this.#db, id.toLowerCase());
    if (key === undefined) return selectById(all ?? this.#all(), id);
    return selectById(allOf([keyedTableOf(storedRunsOf(segmentsOf(this.#db, [key]), this.#moment()))]), id);
  }

  #runsAt(places: Place[]): WholeRun[] {
    const keys = places.map(([, , key]) => key);
    const runs = [...storedRunsOf(segmentsOf(this.#db, keys), this.#moment())];
    return runs.sort((a, b) => keys.indexOf(a.key) - keys.indexOf(b.key)).map(wholeRunOf);
  }
}
