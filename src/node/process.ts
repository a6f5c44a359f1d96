// Runs cordon, and tells its failures from the command's by the report that it writes.

import { spawn } from 'node:child_process';
import { type Duplex, Readable, Writable } from 'node:stream';

import type { Invocation } from './invocation.js';
import { CappedText } from './output.js';
import type { ExecuteOptions, SandboxExit, SandboxProcess, SandboxReport } from './types.js';
import { withOptionNames } from './wording.js';

const EXIT_ABORTED = 130;
const EXIT_CORDON_FAILED = 125;
const LARGEST_REPORT = 64 * 1024 * 1024;

/** cordon's descriptors from 3 on. It kills the sandbox when the lifeline closes, as our death does. */
const CHANNEL_FLAGS = ['--report=/dev/fd/3', '--lifeline=4'];
/** Holds the command's variables, which other users could read in an argument list. */
const ENVIRONMENT_FLAG = '--profile=/dev/fd/5';
type Channels = [Writable, Readable, Readable, Duplex, Duplex, Duplex | undefined];

function ignore(): void {
  // The far end may close first; the report says how the run ended.
}

function failure(error: string): SandboxExit {
  return { success: false, exitCode: 1, duration: 0, error };
}

function withoutProcess(exit: Promise<SandboxExit>): SandboxProcess {
  const stdin = new Writable({
    write(_chunk, _encoding, done) {
      done();
    },
  });
  return {
    stdin,
    stdout: Readable.from([]),
    stderr: Readable.from([]),
    result: exit,
    kill: ignore,
  };
}

/** A process that never ran. */
export function refused(error: string): SandboxProcess {
  return withoutProcess(Promise.resolve(failure(error)));
}

function parseReport(text: string): SandboxReport | undefined {
  try {
    const report = JSON.parse(text) as SandboxReport;
    return Array.isArray(report.network) ? report : undefined;
  } catch {
    return undefined;
  }
}

function exitFrom(report: SandboxReport): SandboxExit {
  const details = {
    report,
    denied: report.network.filter(({ verdict }) => verdict === 'denied'),
    timedOut: report.outcome === 'timeout',
  };
  if (report.error) return { ...failure(withOptionNames(`cordon: ${report.error}`)), ...details };
  return { success: report.exitCode === 0, exitCode: report.exitCode, duration: 0, ...details };
}

function exitWithoutReport(binary: string, status: number | string | null): SandboxExit {
  return failure(
    status === EXIT_CORDON_FAILED
      ? 'cordon-sandbox: cordon refused to start; its reason is on stderr'
      : `cordon-sandbox: ${binary} ended (${String(status)}) without a report; run \`${binary} doctor\``,
  );
}

export function start(invocation: Invocation, { signal, input }: ExecuteOptions): SandboxProcess {
  const aborted = { success: false, exitCode: EXIT_ABORTED, aborted: true };
  if (signal?.aborted) return withoutProcess(Promise.resolve({ ...aborted, duration: 0 }));

  const { binary, flags, argv, env, commandEnv } = invocation;
  const setsVariables = Object.keys(commandEnv).length > 0;
  const started = performance.now();
  const child = spawn(
    binary,
    [
      'run',
      '-q',
      ...CHANNEL_FLAGS,
      ...flags,
      ...(setsVariables ? [ENVIRONMENT_FLAG] : []),
      '--',
      ...argv,
    ],
    { env, stdio: Array<'pipe'>(setsVariables ? 6 : 5).fill('pipe') },
  );
  const spawnFailure = new Promise<SandboxExit>((settle) => {
    child.on('error', ({ message }) => {
      settle(failure(`cordon-sandbox: ${message}`));
    });
  });
  if (child.pid === undefined) return withoutProcess(spawnFailure);

  const [stdin, stdout, stderr, reportChannel, lifeline, variables] =
    child.stdio as unknown as Channels;
  for (const channel of [stdin, reportChannel, lifeline, variables]) channel?.on('error', ignore);
  variables?.end(JSON.stringify({ version: 1, env: { set: commandEnv } }));
  if (input !== undefined) stdin.end(input);
  const reportText = new CappedText(reportChannel, LARGEST_REPORT);
  const cutLifeline = (): void => void lifeline.destroy();
  signal?.addEventListener('abort', cutLifeline);

  const result = new Promise<SandboxExit>((settle) => {
    child.on('close', (code, killedBy) => {
      signal?.removeEventListener('abort', cutLifeline);
      const report = parseReport(reportText.text);
      settle({
        ...(report ? exitFrom(report) : exitWithoutReport(binary, code ?? killedBy)),
        ...(signal?.aborted ? aborted : {}),
        duration: Math.round(performance.now() - started),
      });
    });
  });
  const kill = (name: NodeJS.Signals = 'SIGTERM'): void => {
    // SIGKILL to cordon itself would lose the report.
    if (name === 'SIGKILL') cutLifeline();
    else child.kill(name);
  };
  return { stdin, stdout, stderr, result, kill };
}
