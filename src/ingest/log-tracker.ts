// Gives a response that a log has held before the trace id that it had then, so that the publisher knows it for a copy.
import { hash } from "node:crypto";
import type { Segment } from "../model/items.js";
import type { LogFile, LogLedger } from "../model/logs.js";
import type { Found } from "../model/source.js";
import { HEAD_RESPONSES, logOf } from "./log-lineage.js";

type Place = NonNullable<Segment["place"]>;

interface Reading {
  file: LogFile;
  /** The log's latest reading, which all of its files go on with. */
  number: number;
  mayHaveMoved: boolean;
}

/** Kubernetes keeps each version of a ConfigMap in a folder such as `..2027_01_02_10_00_00.1`, behind links. */
const unversioned = (path: string): string => path.replace(/(^|\/)\.\.(?:data|\d[\d_.]*)\//, "$1");

/** The first responses of a file's reading, from `start` on. */
function headOf(found: Found[], start: number): { head: LogFile["head"]; isWhole: boolean } {
  const head: LogFile["head"] = [];
  for (let nth = start; nth < found.length && head.length < HEAD_RESPONSES; nth++) {
    const { source, item } = found[nth]!;
    if (source !== found[start]!.source) continue;
    if (item.kind === "checkpoint") return { head, isWhole: true };
    if (item.kind === "segment" && item.place)
      head.push({ content: item.place.content, offset: item.place.origin.offset });
  }
  return { head, isWhole: false };
}

export class LogTracker {
  readonly #logs: LogLedger;
  /** By path, until the file's checkpoint comes. */
  readonly #readings = new Map<string, Reading>();

  constructor(logs: LogLedger) {
    this.#logs = logs;
  }

  /** Changes the items' ids. It belongs in the commit that writes them. */
  identify(found: Found[]): void {
    const logs = this.#logs;
    const matters = ({ item }: Found): boolean =>
      item.kind === "segment" ? item.place !== undefined : item.kind === "checkpoint" && item.of === "file";
    if (!found.some(matters)) return;
    logs.writing(() => {
      const hasLogs = !logs.isEmpty;
      for (const [nth, { source, item }] of found.entries()) {
        if (item.kind === "segment" && item.place) {
          const reading = this.#readings.get(source) ?? this.#begin(source, item.place, headOf(found, nth));
          this.#readings.set(source, reading);
          item.traceId = item.family = this.#idOf(item.traceId, item.place, reading);
        } else if (item.kind === "checkpoint" && item.of === "file" && !this.#readings.delete(source)) {
          if (hasLogs && (item.fromStart || !item.progress)) logs.endFile(source);
        }
      }
    });
  }

  #begin(source: string, { origin }: Place, { head, isWhole }: ReturnType<typeof headOf>): Reading {
    const logs = this.#logs;
    const { isResumed, ...state } = origin.file!;
    const [path, realPath] = [unversioned(source), unversioned(origin.source)];
    const predecessor = logs.fileAt(path, realPath);
    if (predecessor && isResumed && !predecessor.hasEnded) {
      const added = head.filter(({ offset }) => offset > predecessor.head.at(-1)!.offset);
      const file = { ...predecessor, ...state, head: [...predecessor.head, ...added].slice(0, HEAD_RESPONSES) };
      logs.saveFile(file);
      return { file, number: logs.filesOf(file.log)[0]!.reading, mayHaveMoved: false };
    }
    const reading = logs.nextReading();
    const { modifiedAt } = origin;
    const file: LogFile = { ...state, reading, log: reading, path, realPath, modifiedAt, head, hasEnded: false };
    file.log = logOf(file, predecessor, isWhole, logs) ?? reading;
    if (predecessor?.log === file.log) logs.deleteFile(predecessor);
    logs.saveFile(file);
    return { file, number: reading, mayHaveMoved: true };
  }

  #idOf(ofPlace: string, { content, origin: { offset } }: Place, { file, number, mayHaveMoved }: Reading): string {
    const sighting = { content, log: file.log, reading: number, offset };
    const known = this.#logs.claim(sighting, mayHaveMoved);
    if (known) return known;
    // An equal response may have stood in this very place, in the log before.
    let traceId = ofPlace;
    while (!this.#logs.takeId(traceId)) traceId = hash("sha256", `${traceId} ${number}`).slice(0, 32);
    this.#logs.add(sighting, traceId);
    return traceId;
  }
}
