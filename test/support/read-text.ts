// Reads text in process and publishes its runs, as `watch` does each time a file changes.
import { BUILT_IN_MAPPINGS } from "../../src/formats/index.js";
import { jsonRequests } from "../../src/otlp/request.js";
import { MemoryLedger } from "../../src/ingest/memory-ledger.js";
import { Publisher } from "../../src/ingest/publisher.js";
import { bytesOf } from "../../src/sources/bytes.js";
import { splitText } from "../../src/formats/trace-text.js";
import { readThrough } from "../../src/formats/trace-values.js";
import { FILE_TIME } from "./project.js";
import { spansFromJsonLines, type Span } from "./spans.js";

export class TextReader {
  /** All that has been published. */
  readonly spans: Span[] = [];
  readonly #publisher;
  readonly #options;

  constructor({ level = "summary", strict = false, mappings = BUILT_IN_MAPPINGS } = {}) {
    this.#options = { level, strict, mappings };
    this.#publisher = new Publisher(new MemoryLedger(), mappings);
  }

  /** `giveUp` publishes the open spans too. The result's `spans` are the new ones. */
  read(text: string, { giveUp = false, source = "test", named = true } = {}) {
    const result = { spans: [] as Span[], runs: [], refusals: [], skipped: [], notices: {} };
    const staged: Uint8Array[] = [];
    const steps = splitText(bytesOf(Buffer.from(text)), { source, named, modifiedAt: FILE_TIME }, this.#options);
    for (const step of readThrough(steps, this.#options)) {
      if (step.kind === "spans") staged.push(step.block);
      else if (step.kind === "refused") result.refusals.push(step);
      else if (step.kind === "skipped") result.skipped.push(step.reason);
      else {
        const run = { ...step, spans: Buffer.concat([...staged.splice(0), step.spans]) };
        result.runs.push(run);
        for (const { code, count } of run.notices) result.notices[code] = count;
        const { record, hasNews } = this.#publisher.admit(run);
        for (const { block, count } of hasNews ? this.#publisher.publish(run, record, undefined, { giveUp }) : [])
          if (count) result.spans.push(...spansFromJsonLines(Buffer.concat(jsonRequests({})(block)).toString()));
      }
    }
    this.spans.push(...result.spans);
    return result;
  }
}

export const readOnce = (text: string, options = {}) =>
  new TextReader(options).read(text, { giveUp: true, ...options });

/** The built-in mappings, with some keys of one section replaced. */
export function mappingsWith(format: string, section: string, changes: object) {
  const mapping = BUILT_IN_MAPPINGS[format];
  return { ...BUILT_IN_MAPPINGS, [format]: { ...mapping, [section]: { ...mapping[section], ...changes } } };
}
