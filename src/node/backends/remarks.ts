import type { CommandExit } from '../index.js';

/** Lines to follow a command's output, so that a model can tell its user why the command failed. */
export function remarksOn({ denied, timedOut, error }: CommandExit): string {
  const remarks = denied.map(({ text }) => text);
  if (timedOut) remarks.push('the command timed out');
  if (error !== undefined) remarks.push(error);
  return remarks.map((remark) => `\ncordon: ${remark}`).join('');
}
