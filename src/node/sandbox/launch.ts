// Turns options into a call of `cordon start`. What they mean is for cordon to decide.

import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { resolve } from 'node:path';
import { buffer, text } from 'node:stream/consumers';

import { expand, findBinary, isWithin, realPathOr } from '../invocation.js';
import type { SandboxLimits } from '../types.js';
import * as checks from './checks.js';
import { SandboxError } from './errors.js';
import type { SandboxOptions } from './types.js';

const { AMOUNT, BOOLEAN, STRING, STRINGS, TIME, VARIABLES } = checks;
const PORTS: checks.Check = [
  'an array of ports or strings',
  (value) => Array.isArray(value) && value.every((one) => STRING[1](one) || AMOUNT[1](one)),
];

type Row = readonly [check: checks.Check, flag?: string];

const OPTIONS: Record<keyof SandboxOptions, Row> = {
  name: [STRING],
  detached: [BOOLEAN],
  cwd: [STRING],
  workspace: [STRING, '--workspace'],
  draft: [STRING, '--draft'],
  home: [STRING, '--home'],
  readablePaths: [STRINGS, '--ro'],
  writablePaths: [STRINGS, '--rw'],
  blockedPaths: [STRINGS, '--hide'],
  allowedCommands: [STRINGS, '--exec'],
  network: [STRING, '--net'],
  allowedHosts: [STRINGS, '--allow'],
  allowedPrivateHosts: [STRINGS, '--allow-private'],
  deniedHosts: [STRINGS, '--deny'],
  secrets: [STRINGS, '--secret'],
  secretValues: [VARIABLES],
  publish: [PORTS, '--publish'],
  onAsk: [checks.FUNCTION],
  askTimeout: [TIME, '--ask-timeout'],
  env: [VARIABLES],
  passEnv: [STRINGS, '--env'],
  limits: [checks.OBJECT],
  timeout: [TIME, '--timeout'],
  idleTimeout: [TIME, '--idle-timeout'],
  profile: [checks.STRING_OR_STRINGS, '--profile'],
  ceiling: [STRING, '--ceiling'],
  flags: [STRINGS],
  signal: [checks.SIGNAL],
};

const LIMITS: Record<keyof SandboxLimits, Row> = {
  memory: [checks.either(AMOUNT, STRING), '--memory'],
  cpus: [AMOUNT, '--cpus'],
  pids: [AMOUNT, '--pids'],
  bestEffort: [BOOLEAN],
};

/** What `cordon start --json` and `cordon ps --json` say of a sandbox. */
export interface Listed {
  name: string;
  socket: string;
}

export interface Output {
  status: number | null;
  stdout: Buffer;
  stderr: string;
  /** cordon's descriptors 3 and up. */
  channels: Socket[];
}

interface Call {
  signal?: AbortSignal;
  env?: NodeJS.ProcessEnv;
  /** For descriptors 3 and up: what cordon reads there, or nothing to leave it open. */
  channels?: (string | undefined)[];
  /** Once it has printed its answer and closed its streams, it goes on running. */
  stays?: boolean;
}

/** Runs one of cordon's own commands, in a session of its own: a Ctrl-C is the caller's affair. */
export async function runCordon(args: readonly string[], call: Call): Promise<Output> {
  const { signal, env, channels: inputs = [], stays } = call;
  signal?.throwIfAborted();
  const child = spawn(findBinary(), args, {
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', ...inputs.map(() => 'pipe' as const)],
  });
  // Out of descriptors or processes, the child has no streams.
  if (child.pid === undefined) throw ((await once(child, 'error')) as [Error])[0];
  const [, out, err, ...channels] = child.stdio as unknown as [null, Socket, Socket, ...Socket[]];
  channels.forEach((channel, index) => {
    channel.on('error', () => channel.destroy());
    const input = inputs[index];
    if (input !== undefined) channel.end(input, () => channel.destroy());
  });
  const exit = new Promise<number | null>((resolve) => child.on('exit', resolve));
  const abort = (): void => void child.kill();
  signal?.addEventListener('abort', abort);
  try {
    const [stdout, stderr] = await Promise.all([buffer(out), text(err)]);
    const status = stays && stdout.length > 0 ? 0 : await exit;
    signal?.throwIfAborted();
    child.unref();
    return { status, stdout, stderr, channels };
  } catch (error) {
    for (const channel of channels) channel.destroy();
    throw error;
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

/** `message` with the names of options in place of cordon's flags. */
export function reworded(message: string): string {
  const names = new Map([
    ...Object.entries(OPTIONS).map(([name, [, flag]]) => [flag, name] as const),
    ...Object.entries(LIMITS).map(([name, [, flag]]) => [flag, `limits.${name}`] as const),
  ]);
  return message
    .replace(/^cordon: /gm, '')
    .replace('--limits best-effort', 'limits.bestEffort')
    .replace('work in -C ', 'work in cwd ')
    .replace(/^-C:/, 'cwd:')
    .replace('add --ask', 'add onAsk')
    .replace(/--secret-file (\w+)=PATH/, 'secretValues.$1')
    .replace("use sh -c '...'", 'pass a string in place of the array')
    .replace(/use -e .*/, 'use env')
    .replace(/\/dev\/fd\/\d+:\d+:\d+: env\.set/, 'env')
    .replace(/(?<![^\s(])--[a-z-]+(?![\w=])/g, (flag) => names.get(flag) ?? flag)
    .trim();
}

export function linesOf(said: string): string[] {
  return reworded(said).split('\n').filter(Boolean);
}

export function failure(code: string, { status, stderr }: Output): SandboxError {
  const silence = `cordon ended (${String(status)}) without a reason; run \`${findBinary()} doctor\``;
  return new SandboxError(code, reworded(stderr) || silence);
}

function flagsFrom(options: object, rows: Record<string, Row>, prefix = ''): string[] {
  const wanted = Object.entries(rows).map(([name, [check]]) => [name, check] as const);
  checks.checkOptions(options, Object.fromEntries(wanted), prefix);
  return Object.entries(options).flatMap(([name, value]: [string, unknown]) => {
    const [check, flag] = rows[name] ?? [];
    if (flag === undefined || value === undefined) return [];
    if (check === TIME) return `${flag}=${String(checks.timeoutMs(value as number) ?? 0)}ms`;
    return [value as string | number | string[]].flat().map((one) => `${flag}=${String(one)}`);
  });
}

function startFlags(options: SandboxOptions): string[] {
  const flags = flagsFrom(options, OPTIONS);
  const { limits = {}, writablePaths = [], allowedCommands } = options;
  flags.push(...flagsFrom(limits, LIMITS, 'limits.'));
  if (allowedCommands?.length === 0) {
    throw new SandboxError('invalid', 'allowedCommands is empty; name a program, or leave it out');
  }
  // A profile or a flag may name a secret too.
  const { secretValues = {}, secrets = [], profile, flags: more } = options;
  for (const name of (profile ?? more) ? [] : Object.keys(secretValues)) {
    if (secrets.some((secret) => secret.split('@')[0] === name)) continue;
    const message = `secretValues.${name} is unused; add ${name}@HOST to secrets`;
    throw new SandboxError('invalid', message);
  }
  if (limits.bestEffort) flags.push('--limits=best-effort');
  if (options.onAsk) flags.push('--ask');
  if (options.cwd !== undefined) flags.push('-C', options.cwd);

  // In the workspace's node_modules, one sandbox could replace the binary that confines the next.
  const binary = findBinary();
  const cwd = resolve(options.cwd ?? '.');
  const shared = options.workspace === 'none' ? [] : [cwd];
  const writable = [...shared, ...writablePaths.map((path) => expand(path, cwd))];
  if (writable.some((path) => isWithin(binary, realPathOr(path)))) flags.push(`--ro=${binary}`);
  return [...flags, ...(options.flags ?? [])];
}

export interface Launched {
  listed: Listed;
  notes: string[];
  /** cordon kills the sandbox when this closes, as it does at our death. */
  lifeline?: Socket;
}

export async function launch(options: SandboxOptions): Promise<Launched> {
  const flags = startFlags(options);
  const { name = `sdk-${randomBytes(8).toString('hex')}`, env, detached, signal } = options;
  const channels: (string | undefined)[] = [];
  const descriptorFor = (input?: string): string => String(2 + channels.push(input));
  // As our child it is reaped, which an orphan isn't in a container whose first process we are.
  if (!detached) flags.push('--foreground', `--lifeline=${descriptorFor()}`);
  // Other users could read an argument list, and an LD_PRELOAD must not act on cordon itself.
  if (env) {
    const profile = JSON.stringify({ version: 1, env: { set: env } });
    flags.push(`--profile=/dev/fd/${descriptorFor(profile)}`);
  }
  if (name.startsWith('-')) throw new SandboxError('invalid', "name must not begin with '-'");

  const output = await runCordon(['start', name, '--json', ...flags], {
    signal,
    channels,
    stays: !detached,
    env: options.secretValues && { ...process.env, ...options.secretValues },
  });
  const lifeline = detached ? undefined : output.channels[0];
  if (output.status !== 0 || output.stdout.length === 0) {
    lifeline?.destroy();
    throw failure('start-failed', output);
  }
  return {
    listed: JSON.parse(output.stdout.toString()) as Listed,
    notes: linesOf(output.stderr),
    lifeline: lifeline?.resume().unref(),
  };
}

export async function running(signal?: AbortSignal): Promise<Listed[]> {
  const output = await runCordon(['ps', '--json'], { signal });
  if (output.status !== 0) throw failure('failed', output);
  return JSON.parse(output.stdout.toString()) as Listed[];
}

export async function find(name: string, signal?: AbortSignal): Promise<Listed> {
  const found = (await running(signal)).find((box) => box.name === name);
  if (found) return found;
  throw new SandboxError('not-found', `no sandbox is named ${JSON.stringify(name)}`);
}
