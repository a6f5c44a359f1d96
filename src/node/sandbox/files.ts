// File calls. cordon carries each out inside the sandbox, with a command's own rights.

import { constants } from 'node:fs';

import * as checks from './checks.js';
import { collect } from './command.js';
import type { Address } from './connection.js';
import { SandboxFileError } from './errors.js';
import type { FileEntry, ReadOptions, WriteOptions } from './types.js';

export type FileCall = 'read' | 'write' | 'list' | 'stat' | 'mkdir' | 'remove';

const DEFAULT_TIMEOUT_MS = 60_000;
const DEFAULT_SIZE = 256 * 1024 * 1024;

const COMMON = { signal: checks.SIGNAL, timeout: checks.TIME };
const OPTIONS: Record<FileCall, Record<string, checks.Check>> = {
  read: { ...COMMON, maxSize: checks.AMOUNT },
  list: { ...COMMON, maxSize: checks.AMOUNT },
  write: { ...COMMON, mode: checks.permissions(0o777) },
  mkdir: { ...COMMON, mode: checks.permissions(0o1777) },
  stat: COMMON,
  remove: COMMON,
};

const TYPES = new Map<number, FileEntry['type']>([
  [constants.S_IFREG, 'file'],
  [constants.S_IFDIR, 'directory'],
  [constants.S_IFLNK, 'link'],
]);

export async function fileCall(
  address: Address,
  call: FileCall,
  path: string,
  options: ReadOptions & WriteOptions,
  input?: string | Uint8Array,
): Promise<Buffer> {
  checks.check('the path', path, checks.STRING);
  checks.checkOptions(options, OPTIONS[call]);
  if (call === 'write') checks.check('the data', input, checks.DATA);
  const { maxSize = DEFAULT_SIZE, mode, timeout = DEFAULT_TIMEOUT_MS, signal } = options;
  const number = call === 'read' ? Math.floor(maxSize) : mode;
  const command = [call, path, ...(number === undefined ? [] : [String(number)])];
  const result = await collect(
    address,
    {
      request: 'exec',
      builtin: true,
      command,
      timeoutMs: checks.timeoutMs(timeout),
      stdin: call === 'write' ? 'pipe' : 'null',
    },
    // However small the limit, an error's name must fit.
    { input, maxOutputSize: Math.max(maxSize, 64), signal },
  );
  if (result.success && !result.truncated) return result.stdoutBytes;
  const unreported = result.timedOut ? 'ETIMEDOUT' : result.truncated ? 'EFBIG' : 'EINTR';
  throw new SandboxFileError(result.stderrBytes.toString() || unreported, call, path);
}

/** Each record is `MODE SIZE MODIFIED NAME` and a NUL. */
export function entriesIn(records: Buffer): FileEntry[] {
  return [...records.toString().matchAll(/(\d+) (\d+) (-?\d+) ([^\0]*)\0/g)]
    .map(([, octal = '', size, seconds, name = '']): FileEntry => {
      const mode = parseInt(octal, 8);
      return {
        name,
        type: TYPES.get(mode & constants.S_IFMT) ?? 'other',
        size: Number(size),
        mode: mode & 0o7777,
        modified: new Date(Number(seconds) * 1000),
      };
    })
    .sort((one, other) => (one.name < other.name ? -1 : 1));
}
