/** Something that the operator can mend. The message names the subject and the remedy, and is safe to print. */
export class OperatorError extends Error {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Bad usage or configuration: exit code 2. */
export class UsageError extends OperatorError {
  constructor(message: string, options?: ErrorOptions) {
    super("Usage", message, options);
  }
}

export function codeOf(error: unknown): string {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : "";
}

const SYSTEM_CAUSES: Record<string, string> = {
  ENOENT: "no such file or folder",
  EACCES: "permission denied",
  EPERM: "permission denied",
  EISDIR: "it is a folder",
  ENOTDIR: "a part of the path is not a folder",
  EEXIST: "a file is in the way",
  EROFS: "the file system is read-only",
  ENOSPC: "the disk is full",
  SQLITE_FULL: "the disk is full",
  ECONNREFUSED: "connection refused",
  ECONNRESET: "connection reset",
  ENOTFOUND: "host not found",
};

export function causeOf(error: unknown): string {
  return SYSTEM_CAUSES[codeOf(error)] ?? (error instanceof Error ? error.message || codeOf(error) : String(error));
}
