import {
  jsonRequests,
  type LogsToJson,
  MAX_JSON_BLOCK_BYTES,
  type RequestEncoder,
  type ResourceAttributes,
} from "../otlp/request.js";
import { MemoryOutbox } from "./memory-outbox.js";
import type { Batch } from "./outbox.js";

export type WriteLine = (line: Buffer, spans: number) => void | Promise<void>;

/** Cuts spans into OTLP JSON Lines by size alone, so that the same spans always give the same bytes. */
export class Lines {
  bytes = 0;
  readonly #queue = new MemoryOutbox();
  readonly #encode: RequestEncoder;
  readonly #write: WriteLine;

  constructor(resource: ResourceAttributes, write: WriteLine, logs?: LogsToJson) {
    this.#encode = jsonRequests(resource, logs);
    this.#write = write;
  }

  async add(batch: Batch): Promise<void> {
    this.#queue.add(batch);
    while (this.#queue.bytes > MAX_JSON_BLOCK_BYTES) await this.#writeLine();
  }

  async finish(): Promise<void> {
    while (this.#queue.count) await this.#writeLine();
  }

  #writeLine(): void | Promise<void> {
    const batch = this.#queue.peek(MAX_JSON_BLOCK_BYTES)!;
    const line = Buffer.concat(this.#encode(batch.block));
    this.#queue.deliver(batch);
    this.bytes += line.length;
    return this.#write(line, batch.count);
  }
}
