import type { Readable, Writable } from 'node:stream';

export type SandboxMode = 'disabled' | 'basic' | 'strict' | 'network-isolated';

export interface SandboxLimits {
  /** Bytes, or a size such as `'512m'`. */
  memory?: number | string;
  cpus?: number;
  pids?: number;
  /** Where there is no cgroup to enforce a limit, use weaker means instead of failing. */
  bestEffort?: boolean;
}

export interface SandboxConfig {
  mode: SandboxMode;
  /** The only first words accepted, in lower case. */
  allowedCommands?: string[];
  /** Replaces `DEFAULT_BLOCKED_COMMANDS`. */
  blockedCommands?: string[];
  /** Refused in a command's text and hidden by the kernel. Replaces `DEFAULT_BLOCKED_PATHS`. */
  blockedPaths?: string[];
  /** In milliseconds; 30000 by default, and 0 for none. */
  timeout?: number;
  /** Characters kept of each stream; 1048576 by default. */
  maxOutputSize?: number;
  /** Where the command starts. It is writable. */
  cwd?: string;
  env?: Record<string, string>;

  /** The only public hosts in reach, as `cordon run --allow` takes them. */
  allowedHosts?: string[];
  /** Hosts in reach although they are private or this machine's own, such as `localhost:5432`. */
  allowedPrivateHosts?: string[];
  /**
   * Variables that the command can use but not see, as `cordon run --secret` takes them:
   * `'KEY@api.example.com'`. Each allows its hosts. The value is that of `env`, or else your own.
   */
  secrets?: string[];
  /** Names or files of cordon profiles. */
  profile?: string | string[];
  limits?: SandboxLimits;
  /**
   * What the command can read. With `'all'`, the default, that is every file of yours but the
   * credentials, so one tenant can read another's directory. `'workspace'` shows only `cwd`,
   * `writablePaths`, the system and your toolchains.
   */
  files?: 'all' | 'workspace';
  /** Writable besides `cwd`. */
  writablePaths?: string[];
  /** The kernel starts only `allowedCommands`. On by default in `strict` and with `allowShell`. */
  enforceCommands?: boolean;
  /** Accept pipes, redirections and other shell syntax. */
  allowShell?: boolean;
}

export interface ExecuteOptions {
  /** Aborting kills the whole sandbox. */
  signal?: AbortSignal;
  /** The command's standard input. */
  input?: string | Uint8Array;
  /** Replaces the executor's time-out. */
  timeout?: number;
  /** Replaces the executor's `cwd`, from which a relative path starts. */
  cwd?: string;
  /** Added to the executor's `env`. */
  env?: Record<string, string>;
}

export interface Destination {
  host: string;
  /** 0 for a name that was only looked up. */
  port: number;
  verdict: 'allowed' | 'denied' | 'failed';
  /** Such as `not-listed`. */
  reason: string;
  count: number;
  bytesOut: number;
  bytesIn: number;
}

/** What `cordon run --report` writes. */
export interface SandboxReport {
  version: number;
  command: string[];
  outcome: 'exited' | 'signaled' | 'timeout' | 'oom' | 'setup-failed';
  exitCode: number;
  signal?: number;
  error?: string;
  durationMs: number;
  network: Destination[];
  limits: Record<string, { value: number; enforcedBy: string }>;
  usage: Record<string, number>;
  protections: Record<string, string>;
  /** What this kernel leaves open. */
  gaps: string[];
  /** Files that the host may run later, and that appeared during the run. */
  planted: string[];
  /** Bytes or files that didn't arrive, as sentences. */
  lost: string[];
}

export interface SandboxExit {
  /** Whether the exit code is 0. */
  success: boolean;
  exitCode: number;
  /** In milliseconds. */
  duration: number;
  timedOut?: boolean;
  aborted?: boolean;
  /** Why the sandbox or the program could not start. Never set by the command's own failure. */
  error?: string;
  /** The destinations that the sandbox refused. */
  denied?: Destination[];
  report?: SandboxReport;
}

export interface ExecutionResult extends SandboxExit {
  stdout: string;
  stderr: string;
  truncated?: boolean;
}

export interface SandboxProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Settles when the sandbox is gone and its output has ended. Never rejects. */
  readonly result: Promise<SandboxExit>;
  /** Signals the command; `SIGTERM` by default. `SIGKILL` ends the whole sandbox. */
  kill(signal?: NodeJS.Signals): void;
}
