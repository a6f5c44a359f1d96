// A draft outlives its sandbox, so these go through cordon's commands, and not the socket.

import * as checks from './checks.js';
import type { Status } from './connection.js';
import { SandboxError } from './errors.js';
import { failure, type Output, runCordon } from './launch.js';
import type { Applied, Change, Diff, DraftOptions } from './types.js';

/** With an answer all the same: the patch is incomplete, or there are conflicts. */
const EXIT_IN_PART = 1;
const NO_PATCH = { stdout: Buffer.alloc(0), status: 0 };

export class Draft {
  private readonly flags: string[];

  constructor({ name, workspace, draft }: Status) {
    if (draft === undefined) {
      throw new SandboxError('invalid', `${name} has no draft; start it with workspace: 'review'`);
    }
    this.flags = ['-C', workspace, `--draft=${draft}`];
  }

  static check(options: DraftOptions, more: Record<string, checks.Check> = {}): void {
    checks.checkOptions(options, { paths: checks.STRINGS, signal: checks.SIGNAL, ...more });
    // To cordon, no path means every path.
    if (options.paths?.length === 0) {
      throw new SandboxError('invalid', 'paths is empty; name a path, or leave it out');
    }
  }

  async diff(options: DraftOptions): Promise<Diff> {
    const list = await this.run(['diff', '--json'], options);
    const { changes } = JSON.parse(list.stdout.toString()) as Diff;
    const { stdout, status } = changes.length > 0 ? await this.run(['diff'], options) : NO_PATCH;
    return { changes, patch: stdout.toString(), patchBytes: stdout, complete: status === 0 };
  }

  async apply(options: DraftOptions & { protected?: boolean }): Promise<Applied> {
    const command = ['apply', '--json', ...(options.protected ? ['--protected'] : [])];
    const output = await this.run(command, options);
    if (output.status === EXIT_IN_PART) throw failure('conflict', output);
    const { applied, held } = JSON.parse(output.stdout.toString()) as Applied;
    return { applied, held };
  }

  async discard(options: DraftOptions): Promise<Change[]> {
    const { stdout } = await this.run(['discard', '--json'], options);
    return (JSON.parse(stdout.toString()) as { discarded: Change[] }).discarded;
  }

  private async run(command: string[], { paths = [], signal }: DraftOptions): Promise<Output> {
    const output = await runCordon([...command, ...this.flags, '--', ...paths], { signal });
    if (output.status === 0 || output.status === EXIT_IN_PART) return output;
    // A named draft goes with its last change. cordon then fails, but still answers.
    if (command.includes('--json') && output.stdout.length > 0) return output;
    throw failure('failed', output);
  }
}
