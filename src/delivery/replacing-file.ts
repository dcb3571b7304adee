import { randomUUID } from "node:crypto";
import {
  closeSync,
  existsSync,
  fchmodSync,
  fsyncSync,
  mkdirSync,
  openSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { causeOf, OperatorError } from "../errors.js";

/** A file that takes the place of the old one only when it is complete. A device is written directly. */
export class ReplacingFile {
  readonly #name: string;
  readonly #target: string;
  readonly #temporary: string | undefined;
  #descriptor: number | undefined;

  constructor(path: string) {
    this.#name = path;
    try {
      if (path.endsWith(sep)) throw new Error("it is a folder");
      const old = statSync(path, { throwIfNoEntry: false });
      this.#target = old?.isFile() ? realpathSync(path) : path;
      if (!old && !existsSync(dirname(path))) mkdirSync(dirname(path), { recursive: true });
      if (!old || old.isFile())
        this.#temporary = join(dirname(this.#target), `.${basename(this.#target).slice(0, 64)}.${randomUUID()}.tmp`);
      this.#descriptor = openSync(this.#temporary ?? path, "w");
      if (old?.isFile()) fchmodSync(this.#descriptor, old.mode);
    } catch (error) {
      if (this.#descriptor !== undefined) this.close();
      throw this.#failure("Usage", error);
    }
  }

  write(data: Buffer | string): void {
    try {
      writeFileSync(this.#descriptor!, data);
    } catch (error) {
      throw this.#failure("OutputUnwritable", error);
    }
  }

  commit(): void {
    if (!this.#temporary) return;
    try {
      fsyncSync(this.#descriptor!);
      renameSync(this.#temporary, this.#target);
    } catch (error) {
      throw this.#failure("OutputUnwritable", error);
    }
  }

  /** Without a `commit` before it, the old file stays as it was. */
  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
    if (this.#temporary) rmSync(this.#temporary, { force: true });
  }

  #failure(code: string, cause: unknown): OperatorError {
    return new OperatorError(code, `cannot write ${this.#name}: ${causeOf(cause)}`, { cause });
  }
}
