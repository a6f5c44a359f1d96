import { type CommandExit, SandboxError } from '../index.js';

/**
 * A command that cordon won't start, as for a NUL or a missing directory, is the model's mistake.
 * It must hear why, and its run must go on. Any other error is thrown again.
 */
export function asFailedCommand(error: unknown): CommandExit {
  if (!(error instanceof SandboxError && ['invalid', 'failed'].includes(error.code))) throw error;
  const exit = { success: false, exitCode: 126, timedOut: false, denied: [], duration: 0 };
  return { ...exit, error: error.message };
}

/** Lines to follow a command's output, so that a model can tell its user why the command failed. */
export function remarksOn({ denied, timedOut, error }: CommandExit): string {
  const remarks = denied.map(({ text }) => text);
  if (timedOut) remarks.push('the command timed out');
  if (error !== undefined) remarks.push(error);
  return remarks.map((remark) => `\ncordon: ${remark}`).join('');
}
