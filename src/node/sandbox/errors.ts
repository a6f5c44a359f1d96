/**
 * Something that cordon refused or couldn't do. A command's own failure is never one.
 *
 * `code` is `start-failed`, `not-found`, `ended` (the sandbox is gone), `invalid`, `conflict`,
 * `busy` or `failed`.
 */
export class SandboxError extends Error {
  override name = 'SandboxError';

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export type FileErrorKind = 'missing' | 'forbidden' | 'not-regular' | 'too-large' | 'failed';

const CAUSES: Record<string, readonly [FileErrorKind, string] | undefined> = {
  ENOENT: ['missing', 'no such file or directory in the sandbox'],
  ENOTDIR: ['missing', 'a part of the path is not a directory'],
  EACCES: ['forbidden', 'permission denied'],
  EPERM: ['forbidden', 'operation not permitted'],
  EROFS: ['forbidden', 'it is read-only in the sandbox'],
  EISDIR: ['not-regular', 'it is a directory'],
  ENOTREG: ['not-regular', 'it is a FIFO, a socket or a device'],
  ELOOP: ['not-regular', 'its links form a loop'],
  EFBIG: ['too-large', 'it is larger than the limit'],
  EEXIST: ['failed', 'a file is in the way'],
  ENOSPC: ['failed', 'no space left'],
  ENOTEMPTY: ['failed', 'the directory is not empty'],
  ETIMEDOUT: ['failed', 'the call timed out'],
  EINTR: ['failed', 'the call was killed'],
};

/** A file call that failed. `code` is an errno's name, such as `ENOENT`. */
export class SandboxFileError extends SandboxError {
  override name = 'SandboxFileError';
  readonly kind: FileErrorKind;

  constructor(
    code: string,
    call: string,
    readonly path: string,
  ) {
    const [kind, cause] = CAUSES[code] ?? ['failed', code];
    super(code, `cannot ${call} ${JSON.stringify(path)}: ${cause}`);
    this.kind = kind;
  }
}
