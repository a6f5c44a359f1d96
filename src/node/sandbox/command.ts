// Commands in a sandbox: with their output collected, or streamed.

import { constants } from 'node:os';
import { Readable, Writable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';

import * as checks from './checks.js';
import { type Address, Connection, type Message } from './connection.js';
import { SandboxError } from './errors.js';
import { reworded } from './launch.js';
import type {
  CommandExit,
  ExecOptions,
  ExecResult,
  Refusal,
  SandboxCommand,
  SpawnOptions,
} from './types.js';

export type CommandLine = string | readonly string[];

const STDOUT = 1;
const STDERR = 2;
const DEFAULT_OUTPUT_SIZE = 1024 * 1024;
const STREAM_BUFFER_SIZE = 128 * 1024;

const SPAWN_OPTIONS = {
  cwd: checks.STRING,
  env: checks.VARIABLES,
  timeout: checks.TIME,
  pty: checks.either(checks.BOOLEAN, checks.OBJECT),
  mergeOutput: checks.BOOLEAN,
  signal: checks.SIGNAL,
} satisfies Record<keyof SpawnOptions, checks.Check>;

const EXEC_OPTIONS = {
  ...SPAWN_OPTIONS,
  input: checks.DATA,
  maxOutputSize: checks.AMOUNT,
} satisfies Record<keyof ExecOptions, checks.Check>;

interface ExitMessage {
  exitCode: number;
  outcome: string;
  signal?: number;
  error?: string;
}

interface Running {
  connection: Connection;
  /** Stays pending if the command never starts. */
  id: Promise<unknown>;
  exit: Promise<CommandExit>;
}

function ignore(): void {
  // The command's result says how it ended.
}

/**
 * Keeps the first `limit` bytes of a stream. It copies them: a slice would hold on to all that was
 * read with it, so a command could make each byte that is kept cost 64 KiB.
 */
class CappedBytes {
  truncated = false;
  private buffer = Buffer.alloc(0);
  private size = 0;

  constructor(private readonly limit: number) {}

  add(bytes: Buffer): void {
    const wanted = this.size + bytes.length;
    this.truncated ||= wanted > this.limit;
    if (wanted > this.buffer.length && this.buffer.length < this.limit) {
      const larger = Buffer.alloc(Math.min(Math.max(wanted, 2 * this.size), this.limit));
      this.buffer.copy(larger);
      this.buffer = larger;
    }
    this.size += bytes.copy(this.buffer, this.size);
  }

  take(): Buffer {
    return this.buffer.subarray(0, this.size);
  }
}

function start(
  address: Address,
  request: Message,
  output: (channel: number, bytes: Buffer) => void,
  signal?: AbortSignal,
): Running {
  const began = performance.now();
  const denied: Refusal[] = [];
  let started: (id: unknown) => void = ignore;
  const id = new Promise((resolve) => (started = resolve));
  let connection!: Connection;
  const exit = new Promise<CommandExit>((resolve, reject) => {
    const message = ({ type, ...fields }: Message): boolean => {
      if (type === 'started') started(fields.id);
      if (type === 'blocked') denied.push(fields as unknown as Refusal);
      if (type !== 'exit') return false;
      const { exitCode, outcome, signal, error: cause } = fields as unknown as ExitMessage;
      const error = cause && reworded(cause);
      if (fields.sandboxEnded) reject(address.ended(error));
      const duration = Math.round(performance.now() - began);
      const timedOut = outcome === 'timeout';
      resolve({ success: exitCode === 0, exitCode, signal, timedOut, error, denied, duration });
      return true;
    };
    connection = new Connection(address, request, { message, output, failure: reject }, signal);
  });
  return { connection, id, exit };
}

/** Runs a command or a file call to its end. */
export async function collect(
  address: Address,
  request: Message,
  { input, maxOutputSize = DEFAULT_OUTPUT_SIZE, signal }: ExecOptions,
): Promise<Omit<ExecResult, 'stdout' | 'stderr'>> {
  const stdout = new CappedBytes(Math.floor(maxOutputSize));
  const stderr = new CappedBytes(Math.floor(maxOutputSize));
  const output = (channel: number, bytes: Buffer): void => {
    (channel === STDOUT ? stdout : stderr).add(bytes);
  };
  const { connection, exit } = start(address, request, output, signal);
  if (input !== undefined) {
    connection.sendInput(checks.bytesOf(input));
    connection.endInput();
  }
  return {
    ...(await exit),
    stdoutBytes: stdout.take(),
    stderrBytes: stderr.take(),
    truncated: stdout.truncated || stderr.truncated,
  };
}

function execRequest(command: CommandLine, options: SpawnOptions, hasInput: boolean): Message {
  checks.check('the command', command, checks.STRING_OR_STRINGS);
  const { cwd, env, timeout, pty, mergeOutput } = options;
  if (typeof pty === 'object') {
    checks.checkOptions(pty, { rows: checks.AMOUNT, columns: checks.AMOUNT }, 'pty.');
  }
  const streams = pty
    ? { terminal: pty === true ? { rows: 24, columns: 80 } : pty }
    : { stdin: hasInput ? 'pipe' : 'null', stderr: mergeOutput ? 'stdout' : 'pipe' };
  return {
    request: 'exec',
    command: typeof command === 'string' ? ['/bin/sh', '-c', command] : command,
    cwd,
    env,
    timeoutMs: checks.timeoutMs(timeout),
    ...streams,
  };
}

export async function exec(
  address: Address,
  command: CommandLine,
  options: ExecOptions,
): Promise<ExecResult> {
  checks.checkOptions(options, EXEC_OPTIONS);
  // A terminal can't be left out as standard input, so its input is ended instead.
  const input = options.input ?? (options.pty ? '' : undefined);
  const request = execRequest(command, options, input !== undefined);
  const result = await collect(address, request, { ...options, input });
  // A decoder holds back a character that the cut has split.
  const text = (bytes: Buffer): string =>
    result.truncated ? new StringDecoder().write(bytes) : bytes.toString();
  return { ...result, stdout: text(result.stdoutBytes), stderr: text(result.stderrBytes) };
}

export function spawn(
  address: Address,
  command: CommandLine,
  options: SpawnOptions,
): SandboxCommand {
  checks.checkOptions(options, SPAWN_OPTIONS);
  const request = execRequest(command, options, true);

  const full = new Set<Readable>();
  // Once the command has ended, little output is left, and its exit is behind that.
  let hasEnded = false;
  let end: Promise<void> | undefined;
  const readToExit = (): void => {
    hasEnded = true;
    connection.socket.resume();
  };
  const awaitEnd = async (): Promise<void> => {
    try {
      await address.ask({ request: 'wait', id: await id });
      readToExit();
    } catch (error) {
      if (error instanceof SandboxError && error.code === 'ended') readToExit();
    }
  };
  // On a connection of its own, an order overtakes input that the command hasn't taken.
  const order = (request: Message): void => {
    id.then((command) => address.ask({ ...request, id: command })).catch(ignore);
  };
  const outputStream = (channel: number): Readable => {
    const makeRoom = (): void => {
      if (full.delete(stream) && full.size === 0) connection.socket.resume();
    };
    const stream: Readable = new Readable({ highWaterMark: STREAM_BUFFER_SIZE, read: makeRoom });
    return stream.on('close', () => {
      makeRoom();
      // As with a pipe, a reader that leaves early must not leave the writer running for ever.
      if (!hasEnded) order({ request: 'close', channel });
    });
  };
  const [stdout, stderr] = [outputStream(STDOUT), outputStream(STDERR)];
  const output = (channel: number, bytes: Buffer): void => {
    const stream = channel === STDOUT ? stdout : stderr;
    if (stream.destroyed || stream.push(new Uint8Array(bytes)) || hasEnded) return;
    full.add(stream);
    connection.socket.pause();
    end ??= awaitEnd();
  };
  const { connection, id, exit } = start(address, request, output, options.signal);
  const endOutput = (): void => {
    hasEnded = true;
    stdout.push(null);
    stderr.push(null);
  };
  exit.then(endOutput, endOutput);

  const stdin = new Writable({
    write(chunk: Buffer, _encoding, done) {
      connection.sendInput(chunk, done);
    },
    final(done) {
      connection.endInput();
      done();
    },
  });
  const kill = (name: NodeJS.Signals = 'SIGTERM'): void => {
    checks.check('the signal', name, ["a name such as 'SIGINT'", () => name in constants.signals]);
    if (name === 'SIGKILL') order({ request: 'kill' });
    else order({ request: 'signal', signal: constants.signals[name], group: !options.pty });
  };
  const resize = (rows: number, columns: number): void => {
    connection.send({ type: 'resize', rows, columns });
  };
  const dispose = (): Promise<void> => {
    if (!hasEnded) kill('SIGKILL');
    return exit.then(ignore, ignore);
  };
  return { stdin, stdout, stderr, result: exit, kill, resize, [Symbol.asyncDispose]: dispose };
}
