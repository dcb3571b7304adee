import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { tmpdir } from "node:os";
import { isUrl } from "../formats/touba/project-server.js";
import { likelyJournals } from "../formats/touba/journal/index.js";
import { BARRIER, type Source, type Work } from "../model/source.js";
import { ingest } from "./ingest.js";
import { type Converted, MemorySink } from "./memory-sink.js";
import { PathSource } from "./path-source.js";
import type { Policy } from "./policy.js";
import type { Caller } from "./publisher.js";
import type { ReadSettings } from "./settings.js";
import { Tally } from "./tally.js";
import { inputRefusal, streamSource, valueSource } from "./text-source.js";
import { Waiting } from "./waiting.js";
import { WorkerPool } from "./worker-pool.js";

export type { Converted };

/** A path, `-` for standard input, the URL of a run on a project server, or a parsed JSON value. */
export type Input = string | { value: unknown; name: string };

interface ConversionOptions {
  caller?: Caller;
  /** Files in the input folders that are not inputs. */
  excluded?: string[];
  /** The journal that trace references point into. Without it, the likely ones are tried. */
  journal?: string | undefined;
  /** Take open runs as they stand, however young. */
  takesOpenRuns?: boolean;
  /** The runs in journals that are not to be read. */
  unwantedRunIds?: ReadonlySet<string>;
  signal?: AbortSignal;
}

export function isPath(input: Input): input is string {
  if (typeof input !== "string" || input === "-" || isUrl(input)) return false;
  try {
    const stats = statSync(input);
    return stats.isFile() || stats.isDirectory();
  } catch {
    // The walk reports it.
    return true;
  }
}

/** One final poll of some inputs into memory, in which each run comes out once, whole, or not at all. */
export class Conversion {
  readonly tally = new Tally();
  readonly #settings: ReadSettings;
  readonly #options: ConversionOptions;
  readonly #pool: WorkerPool;
  #paths: PathSource | undefined;

  constructor(settings: ReadSettings, options: ConversionOptions = {}) {
    const { mappings, level, strict, logs, messages, threads } = settings;
    this.#settings = settings;
    this.#options = options;
    this.#pool = new WorkerPool({ mappings, level, strict, logs, messages }, threads);
  }

  /** The share of the input found so far that has been read. */
  get progress(): number {
    const { journals = [], foundBytes = 0 } = this.#paths ?? {};
    return Math.min(
      1,
      this.#pool.bytesTaken / (journals.reduce((sum, each) => sum + (each.storedBytes ?? 0), foundBytes) || 1),
    );
  }

  /** An input that cannot be read gives a refusal, and the others are still read. */
  async read(inputs: Input[], take: (converted: Converted) => void | Promise<void>): Promise<void> {
    const { since, abandonAfterMillis } = this.#settings;
    const { caller, excluded = [], journal, takesOpenRuns, signal = new AbortController().signal } = this.#options;
    const [pool, sink, sinceMillis] = [this.#pool, new MemorySink(take), since?.millis];
    const { ledger } = sink;
    const paths = (this.#paths = new PathSource(inputs.filter(isPath), {
      ledger,
      read: pool.options,
      sinceMillis,
      abandonAfterMillis,
      excluded,
      unwantedRunIds: this.#options.unwantedRunIds,
    }));
    const journalsFor = (source: string): string[] =>
      journal === undefined
        ? likelyJournals(
            source,
            paths.journals.map(({ file }) => file.path),
          )
        : [journal];
    const waiting = new Waiting(ledger, journalsFor);
    const openSegments = takesOpenRuns ? "lastAtAnyAge" : "last";
    const policy: Policy = {
      mode: "final",
      pool,
      spoolFolder: tmpdir(),
      waiting,
      sinceMillis,
      caller,
      abandonAfterMillis,
      openSegments,
    };
    try {
      await ingest(
        this.#sourceOf(
          paths,
          inputs.filter((input) => !isPath(input)),
          sink,
        ),
        sink,
        policy,
        signal,
        this.tally,
      );
      await sink.ready();
    } finally {
      for (const each of [paths, waiting, sink]) each.close();
      await pool.stopWorkers();
    }
  }

  #sourceOf(paths: PathSource, others: Input[], sink: MemorySink): Source {
    const { options } = this.#pool;
    // Two equal values may be two runs, in a format whose runs are told apart by where they came from.
    const sources = others.map((input) =>
      typeof input === "string"
        ? streamSource(input, options)
        : valueSource(
            input.name,
            input.value,
            { source: `${input.name} ${randomUUID()}`, offset: 0, modifiedAt: Date.now(), named: true },
            options,
          ),
    );
    return {
      async *poll(mode, signal): AsyncGenerator<Work> {
        yield* paths.poll(mode, signal);
        for (const source of sources) {
          // What has been read does not wait for a stream that may be slow.
          if (source === sources[0]) {
            yield BARRIER;
            await sink.ready();
          }
          yield* source.poll(mode, signal);
        }
        const outputs = paths.troubles.map(({ path, code, message }) => ({
          source: path,
          item: inputRefusal(
            code === "SourceMissing"
              ? { code: "InputUnreadable", message: "cannot be read: no such file or folder" }
              : { code, message },
          ),
        }));
        yield { outputs, bytes: 0 };
      },
      close: () => paths.close(),
    };
  }
}
