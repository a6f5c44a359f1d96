// Turns a configuration into a call of `cordon run`.

import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

import type { ExecuteOptions, SandboxConfig } from './types.js';
import { DEFAULT_BLOCKED_PATHS } from './validator.js';

export type Settings = SandboxConfig & { cwd: string; timeout: number };

export interface Invocation {
  binary: string;
  flags: string[];
  argv: readonly string[];
  /** cordon's own environment, which it passes on. */
  env: NodeJS.ProcessEnv;
  /** Set for the command alone: an LD_PRELOAD among them must not act on cordon, outside the sandbox. */
  commandEnv: Record<string, string>;
}

const MODES = ['basic', 'strict', 'network-isolated'];
const STANDARD_PATH = '/usr/local/bin:/usr/bin:/bin';

/** Ordinary programs need these, and the sandbox's own versions show nothing of the host. */
const STAND_INS = ['/proc', '/sys', '/etc/passwd'];

export function isWithin(path: string, directory: string): boolean {
  return join(path, '/').startsWith(join(directory, '/'));
}

export function realPathOr(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function expand(path: string, cwd: string): string {
  return path === '~' || path.startsWith('~/')
    ? join(homedir(), path.slice(1))
    : resolve(cwd, path);
}

function each(flag: string, values: readonly string[] = []): string[] {
  return values.map((value) => `${flag}=${value}`);
}

export function findBinary(): string {
  const binary = resolve(process.env.CORDON_BIN || join(__dirname, 'cordon'));
  if (isProgram(binary)) return realPathOr(binary);
  throw new Error(
    `cordon-sandbox: cannot run ${binary}; reinstall the package with its scripts enabled, ` +
      'or set CORDON_BIN to the path of a cordon binary',
  );
}

function secretsOf({ secrets }: Settings): string[] {
  return Array.isArray(secrets) ? secrets : [];
}

function networkFlags(settings: Settings): string[] {
  const { mode, profile, allowedHosts, allowedPrivateHosts } = settings;
  const isolated = mode === 'network-isolated';
  const rules = [
    ...each('--allow', allowedHosts),
    ...each('--allow-private', allowedPrivateHosts),
    ...each('--secret', secretsOf(settings)),
  ];
  const profiles = [profile ?? []].flat();
  const listed = allowedHosts !== undefined || allowedPrivateHosts !== undefined;
  if (profiles.length === 0 && rules.length === 0) {
    return [isolated || listed ? '--net=none' : '--net=host'];
  }
  const isFile = (name: string): boolean => name.includes('/') || name.endsWith('.json');
  return [
    ...each(
      '--profile',
      profiles.map((name) => (isFile(name) ? expand(name, '.') : name)),
    ),
    ...(isolated || listed ? ['--net=allowlist'] : []),
    ...rules,
  ];
}

function fileFlags(settings: Settings, cwd: string, binary: string): string[] {
  const narrow = settings.files === 'workspace';
  const granted = (settings.writablePaths ?? []).map((path) => expand(path, cwd));
  const writable = [cwd, ...granted];
  const readOnly = narrow || writable.includes('/') ? [] : ['/'];
  // In cwd's node_modules, one command could replace the binary that confines the next.
  if (writable.some((path) => isWithin(binary, realPathOr(path)))) readOnly.push(binary);
  const hidden = (settings.blockedPaths ?? DEFAULT_BLOCKED_PATHS)
    .map((path) => expand(path, cwd))
    .filter((path) => !STAND_INS.includes(path) && realPathOr(path) !== cwd);
  return [
    '-C',
    cwd,
    ...each('--ro', readOnly),
    // Without a grant, cordon keeps back a cwd as wide as / or HOME.
    ...each('--rw', narrow ? granted : writable),
    ...each('--hide', hidden),
  ];
}

function programFlags(settings: Settings, cwd: string, searchPath: string): string[] {
  const { allowedCommands, allowShell = false, enforceCommands, mode } = settings;
  if (!allowedCommands) {
    if (enforceCommands) throw new Error('cordon-sandbox: enforceCommands needs allowedCommands');
    return [];
  }
  if (!(enforceCommands ?? (mode === 'strict' || allowShell))) return [];

  // An allowlist may name programs that this machine lacks, which --exec would refuse.
  const installed = allowedCommands.filter((name) =>
    (name.includes('/') ? ['.'] : searchPath.split(':')).some((directory) =>
      isProgram(resolve(cwd, directory, name)),
    ),
  );
  if (allowShell) installed.push('sh');
  if (installed.length === 0) {
    throw new Error(`cordon-sandbox: none of allowedCommands is on the PATH ${searchPath}`);
  }
  return each('--exec', installed);
}

function limitFlags({ limits = {}, timeout }: Settings): string[] {
  const flags = (['memory', 'cpus', 'pids'] as const)
    .filter((name) => limits[name] !== undefined)
    .map((name) => `--${name}=${String(limits[name])}`);
  if (limits.bestEffort) flags.push('--limits=best-effort');
  if (timeout !== 0) flags.push(`--timeout=${String(Math.ceil(timeout))}ms`);
  return flags;
}

/** cordon would set these to the name of the account inside. */
function accountFlags(env: NodeJS.ProcessEnv, commandEnv: Record<string, string>): string[] {
  const inherited = ['USER', 'LOGNAME'].filter((name) => name in env && !(name in commandEnv));
  return inherited.map((name) => `--env=${name}=${env[name] ?? ''}`);
}

function minimalEnvironment(): NodeJS.ProcessEnv {
  const { HOME = '', USER = '' } = process.env;
  return { PATH: STANDARD_PATH, HOME, USER, SHELL: '/bin/sh', TERM: 'dumb' };
}

/** cordon prefers its own variable to one that is set for the command, so it gets only one. */
function withSecrets(env: NodeJS.ProcessEnv, settings: Settings): NodeJS.ProcessEnv {
  const names = secretsOf(settings).map((secret) => secret.split('@', 1).join('').trim());
  if (names.length === 0) return env;
  const valueOf = (name: string): string | undefined =>
    settings.env?.[name] === undefined ? process.env[name] : undefined;
  return { ...env, ...Object.fromEntries(names.map((name) => [name, valueOf(name)])) };
}

/** The settings of one call. In another directory, what the executor hides stays hidden. */
export function withCallOptions(settings: Settings, call: ExecuteOptions): Settings {
  const merged = {
    ...settings,
    timeout: call.timeout ?? settings.timeout,
    env: { ...settings.env, ...call.env },
  };
  if (!call.cwd) return merged;
  const base = realPathOr(resolve(settings.cwd));
  const { writablePaths = [], blockedPaths } = settings;
  return {
    ...merged,
    cwd: resolve(base, call.cwd),
    writablePaths: writablePaths.map((path) => expand(path, base)),
    blockedPaths: blockedPaths?.flatMap((path) => [path, expand(path, base)]),
  };
}

/** Throws if no sandbox can be made from `settings`. */
export function planInvocation(settings: Settings, argv: readonly string[]): Invocation {
  // A misspelt 'network-isolated' must not mean the host's network.
  if (!MODES.includes(settings.mode)) {
    throw new Error(
      `cordon-sandbox: unknown mode '${settings.mode}'; use ${MODES.join(', ')} or disabled`,
    );
  }
  const binary = findBinary();
  const cwd = realPathOr(resolve(settings.cwd));
  const strict = settings.mode === 'strict';
  const env = withSecrets(strict ? minimalEnvironment() : process.env, settings);
  const commandEnv = settings.env ?? {};
  const flags = [
    '--env-all',
    ...accountFlags(env, commandEnv),
    ...(strict ? ['--seccomp=strict'] : []),
    ...networkFlags(settings),
    ...fileFlags(settings, cwd, binary),
    ...programFlags(settings, cwd, commandEnv.PATH ?? env.PATH ?? STANDARD_PATH),
    ...limitFlags(settings),
  ];
  return { binary, flags, argv, env, commandEnv };
}
