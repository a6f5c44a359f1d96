import type { Readable, Writable } from 'node:stream';

import type { SandboxLimits } from '../types.js';

/** One that is undefined is left out, so `process.env` fits. */
export type Variables = Readonly<Record<string, string | undefined>>;

export interface Abortable {
  signal?: AbortSignal;
}

/** Each is a flag of `cordon start`. Times are in milliseconds. */
export interface SandboxOptions extends ConnectOptions {
  /** For `Sandbox.connect` and the `cordon` commands. Random by default. */
  name?: string;
  /** Outlive this process. */
  detached?: boolean;
  /** The workspace; the current directory by default. */
  cwd?: string;
  workspace?: 'rw' | 'ro' | 'review' | 'discard' | 'none';
  /** The draft that takes the workspace's changes. Implies `workspace: 'review'`. */
  draft?: string;
  /** The name of a private home that is kept between sandboxes. */
  home?: string;
  readablePaths?: readonly string[];
  writablePaths?: readonly string[];
  /** Hidden. */
  blockedPaths?: readonly string[];
  /** The only programs that can start. */
  allowedCommands?: readonly string[];

  network?: 'allowlist' | 'public' | 'none' | 'host';
  allowedHosts?: readonly string[];
  allowedPrivateHosts?: readonly string[];
  deniedHosts?: readonly string[];
  /** `NAME@RULE`: a placeholder inside, and the value of your variable NAME in those requests. */
  secrets?: readonly string[];
  /** Values for `secrets`, in place of your own variables. */
  secretValues?: Variables;
  /** Ports that the host can reach, as `--publish` takes them. */
  publish?: readonly (number | string)[];
  /** How long a question waits for `onAsk`. */
  askTimeout?: number;

  env?: Variables;
  /** Names of your variables to pass in. */
  passEnv?: readonly string[];
  limits?: SandboxLimits;
  /** Ends the whole sandbox. */
  timeout?: number;
  /** Ends the sandbox once it has run no command for this long. */
  idleTimeout?: number;
  profile?: string | readonly string[];
  ceiling?: string;
  /** Any other flags of `cordon start`. */
  flags?: readonly string[];
}

export interface ConnectOptions extends Abortable {
  /** Decides on each unlisted destination. Anything but `true`, an exception too, refuses it. */
  onAsk?: (question: Question) => boolean | Promise<boolean>;
}

export interface Question {
  host: string;
  port: number;
}

export interface SpawnOptions extends Abortable {
  /** A directory inside the sandbox. */
  cwd?: string;
  /** Added to the sandbox's environment. */
  env?: Variables;
  /** In milliseconds. It ends the command and all that it started. None by default. */
  timeout?: number;
  /** Give the command a terminal, whose output comes on `stdout`. */
  pty?: boolean | { rows: number; columns: number };
  /** Send standard error to `stdout` too, in the order of writing. */
  mergeOutput?: boolean;
}

export interface ExecOptions extends SpawnOptions {
  input?: string | Uint8Array;
  /** Bytes kept of each stream; 1 MiB by default. */
  maxOutputSize?: number;
}

export interface Refusal {
  host: string;
  /** 0 for a name that was only looked up. */
  port: number;
  /** Such as `not-listed`. */
  reason: string;
  /** cordon's line about it. */
  text: string;
}

export interface CommandExit {
  /** Whether the exit code is 0. */
  success: boolean;
  /** 124 after a time-out, 126 or 127 if it couldn't start, 128 plus a signal's number. */
  exitCode: number;
  /** The number of the signal that ended the command. */
  signal?: number;
  timedOut: boolean;
  /** Why the program couldn't start, or why the sandbox killed it. */
  error?: string;
  /** What the sandbox was refused while the command ran, whichever command asked. */
  denied: Refusal[];
  /** In milliseconds. */
  duration: number;
}

export interface ExecResult extends CommandExit {
  stdout: string;
  stderr: string;
  stdoutBytes: Buffer;
  stderrBytes: Buffer;
  /** Whether output past `maxOutputSize` was dropped. */
  truncated: boolean;
}

export interface SandboxCommand {
  readonly stdin: Writable;
  /** Read both streams: once 128 KiB wait in either, the command's writes block. */
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Rejects if the call is aborted, or if the sandbox ends first. */
  readonly result: Promise<CommandExit>;
  /** `SIGTERM` by default. `SIGKILL` also ends all that the command started. */
  kill(signal?: NodeJS.Signals): void;
  resize(rows: number, columns: number): void;
  /** Kills the command and all that it started, unless it has ended. */
  [Symbol.asyncDispose](): Promise<void>;
}

export interface FileOptions extends Abortable {
  /** In milliseconds; 60000 by default, and 0 for none. */
  timeout?: number;
}

export interface ReadOptions extends FileOptions {
  /** A larger file is an error. In bytes; 256 MiB by default. */
  maxSize?: number;
}

export interface WriteOptions extends FileOptions {
  /** Permissions, such as `0o755`. */
  mode?: number;
}

export interface FileEntry {
  name: string;
  type: 'file' | 'directory' | 'link' | 'other';
  size: number;
  /** Permissions. */
  mode: number;
  modified: Date;
}

/** A line of cordon's event stream. */
export interface SandboxEvent {
  /** Such as `network`, `closed` or `note`. */
  event: string;
  host?: string;
  port?: number;
  verdict?: 'allowed' | 'denied' | 'failed';
  reason?: string;
  [field: string]: unknown;
}

export interface Change {
  /** From the top of the workspace. */
  path: string;
  change: 'added' | 'modified' | 'deleted';
  type: 'file' | 'directory' | 'link';
  size: number;
  /** The host may run this file later, so `apply` holds it back unless told otherwise. */
  protected: boolean;
  /** The host's copy has changed too. */
  conflict: boolean;
}

export interface DraftOptions extends Abortable {
  /** Only these files and directories. */
  paths?: readonly string[];
}

export interface Diff {
  changes: Change[];
  patch: string;
  /** For `git apply`: a file's text need not be UTF-8. */
  patchBytes: Buffer;
  /** False if the patch only names a file, as it does a very large one. */
  complete: boolean;
}

export interface Applied {
  applied: Change[];
  /** Protected files, which stay in the draft. */
  held: Change[];
}
