import { appendFileSync, copyFileSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Journal } from "../support/journal.js";
import { DEFAULT_START_MS, generateRuns } from "../support/standin/index.js";
import { tamper, textOf } from "./rig.js";

/**
 * A Touba project to which everything happens. Archives stay in the watched folder, so no row is ever out of reach and
 * every span must arrive.
 */
export class TroubledProject {
  /** Each segment that was begun, with the number of its events that were committed. */
  written = new Map();
  tampered = [];
  counts = { archives: 0, renames: 0, restores: 0, crashes: 0, files: 0 };
  #rig;
  #random;
  #writers = [];
  #running = new Set();
  #copies = [];
  #unfinishedFiles = [];
  #names = 0;

  constructor(rig, random) {
    this.#rig = rig;
    this.#random = random;
    this.#open();
  }

  /** One thing happens. */
  step() {
    const roll = this.#random.int(0, 199);
    if (roll < 110) this.#advance();
    else if (roll < 145) this.#begin();
    else if (roll < 170) this.#writeWhole(this.#random.int(1, 6));
    else if (roll < 172) this.#writeWhole(80);
    else if (roll < 177) this.#crash(this.#random.pick([...this.#running]));
    else if (roll < 181) this.#writeTampered();
    else if (roll < 187) this.#beginFile();
    else if (roll < 194) this.#finishFile();
    else if (roll < 198) this.#archive();
    else this.#moveAway(roll === 199);
  }

  finish() {
    while (this.#unfinishedFiles.length) this.#finishFile();
    for (const segment of this.#running) this.#append(segment, Infinity);
    for (const writer of this.#writers) writer.close();
  }

  #open() {
    this.#writers = [new Journal(this.#rig.path), new Journal(this.#rig.path)];
  }

  get #writer() {
    return this.#random.pick(this.#writers);
  }

  /** An open run with old times is given up on when it is met, and so wakes at its next event. */
  #generate(count, pauses = true) {
    const startMs = this.#random.chance(0.3) ? DEFAULT_START_MS : Date.now();
    return [...generateRuns(this.#random.int(1, 2 ** 30), count, { startMs, pauses })];
  }

  #newPath(name) {
    const path = join(this.#rig.folder, String(this.#names++), name);
    mkdirSync(dirname(path));
    return path;
  }

  #begin() {
    const [segment] = this.#generate(1, false);
    this.#writer.open(segment);
    this.written.set(segment, 0);
    this.#running.add(segment);
  }

  #advance() {
    if (this.#running.size) this.#append(this.#random.pick([...this.#running]), this.#random.int(1, 32));
  }

  #append(segment, count) {
    const from = this.written.get(segment);
    const events = segment.events.slice(from, from + count);
    this.#writer.append(segment.id, events);
    this.written.set(segment, from + events.length);
    if (from + events.length === segment.events.length) this.#running.delete(segment);
  }

  #crash(segment) {
    if (this.#running.delete(segment)) this.counts.crashes++;
  }

  #writeWhole(count) {
    const segments = this.#generate(count);
    this.#writer.write(segments);
    for (const segment of segments) this.written.set(segment, segment.events.length);
  }

  #writeTampered() {
    const [segment] = this.#generate(1, false);
    const writer = this.#writer;
    writer.db.transaction(() => (writer.write([segment]), tamper(writer, segment, 1))).immediate();
    this.tampered.push(segment);
  }

  /** A new run, or a copy of one that the journal has too. */
  #beginFile() {
    const whole = [...this.written].findLast(([{ events }, count]) => count === events.length)?.[0];
    const segment = (this.#random.chance(0.5) && whole) || this.#generate(1, false)[0];
    const [path, text] = [this.#newPath("run.json"), textOf(segment)];
    const cut = this.#random.int(0, text.length);
    writeFileSync(path, text.slice(0, cut));
    this.#unfinishedFiles.push([path, text.slice(cut)]);
    this.written.set(segment, segment.events.length);
    this.counts.files++;
  }

  #finishFile() {
    if (this.#unfinishedFiles.length) appendFileSync(...this.#unfinishedFiles.shift());
  }

  #archive() {
    const path = this.#newPath("archive.sqlite");
    if (!this.#writer.archive(path).length) return;
    this.#copies.push(path);
    this.counts.archives++;
  }

  /** The server is stopped, its journal is renamed away, and it starts with an empty one or an old copy. */
  #moveAway(restores) {
    for (const segment of this.#running) this.#crash(segment);
    for (const writer of this.#writers) writer.close();
    const path = this.#newPath("traces.sqlite");
    renameSync(this.#rig.path, path);
    this.#copies.push(path);
    if (restores) copyFileSync(this.#random.pick(this.#copies), this.#rig.path);
    this.counts[restores ? "restores" : "renames"]++;
    this.#open();
  }
}
