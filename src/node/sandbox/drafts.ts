// A draft outlives its sandbox, so these go through cordon's commands, and not the socket.

import * as checks from './checks.js';
import type { Status } from './connection.js';
import { SandboxError } from './errors.js';
import { failure, runCordon } from './launch.js';
import type { Applied, Change, Diff, DraftOptions } from './types.js';

const EXIT_CONFLICT = 1;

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
    const [list, patch] = await Promise.all([
      this.run(['diff', '--json'], options),
      this.run(['diff'], options),
    ]);
    return { changes: (JSON.parse(list) as Diff).changes, patch };
  }

  async apply(options: DraftOptions & { protected?: boolean }): Promise<Applied> {
    const command = ['apply', '--json', ...(options.protected ? ['--protected'] : [])];
    const { applied, held, conflicts } = JSON.parse(await this.run(command, options)) as Applied & {
      conflicts: Change[];
    };
    if (conflicts.length === 0) return { applied, held };
    const paths = conflicts.map(({ path }) => JSON.stringify(path)).join(', ');
    throw new SandboxError('conflict', `nothing was applied, since the host changed ${paths} too`);
  }

  async discard(options: DraftOptions): Promise<Change[]> {
    const answer = await this.run(['discard', '--json'], options);
    return (JSON.parse(answer) as { discarded: Change[] }).discarded;
  }

  private async run(command: string[], { paths = [], signal }: DraftOptions): Promise<string> {
    const output = await runCordon([...command, ...this.flags, '--', ...paths], { signal });
    const answered = output.status === 0 || (output.status === EXIT_CONFLICT && output.stdout);
    if (answered) return output.stdout;
    throw failure('failed', output);
  }
}
