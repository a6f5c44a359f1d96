// The commands of an @openai/agents session. One that outlasts its call gets a session id.

import type { ExecCommandArgs, SandboxExecResult, WriteStdinArgs } from '@openai/agents/sandbox';

import type { CommandExit, Sandbox, SandboxCommand, SpawnOptions } from '../index.js';
import { asFailedCommand, remarksOn } from './remarks.js';

const EXEC_YIELD_MS = 10_000;
const WRITE_YIELD_MS = 250;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const KEPT_CHARACTERS = 1024 * 1024;
const CHARACTERS_PER_TOKEN = 4;
const CTRL_C = '\u0003';

/** Keeps the end of a text. */
class Tail {
  private text = '';
  private dropped = 0;

  add(more: string): void {
    this.text += more;
    if (this.text.length > 2 * KEPT_CHARACTERS) this.trim();
  }

  take(): string {
    this.trim();
    const notice = this.dropped > 0 ? `[${String(this.dropped)} characters dropped]\n` : '';
    const taken = notice + this.text;
    [this.text, this.dropped] = ['', 0];
    return taken;
  }

  private trim(): void {
    this.dropped += Math.max(0, this.text.length - KEPT_CHARACTERS);
    this.text = this.text.slice(-KEPT_CHARACTERS);
  }
}

class Job {
  readonly output = new Tail();
  readonly stdout = new Tail();
  readonly stderr = new Tail();
  readonly exit: Promise<CommandExit>;

  constructor(
    readonly command: SandboxCommand,
    readonly hasTerminal: boolean,
  ) {
    const streams = (['stdout', 'stderr'] as const).map(async (name) => {
      for await (const text of command[name].setEncoding('utf8') as AsyncIterable<string>) {
        this[name].add(text);
        this.output.add(text);
      }
    });
    this.exit = Promise.all(streams).then(() => command.result.catch(asFailedCommand));
  }

  async waitUpTo(milliseconds: number): Promise<CommandExit | undefined> {
    let timer: NodeJS.Timeout | undefined;
    const expiry = new Promise<undefined>((resolve) => {
      timer = setTimeout(resolve, Math.min(milliseconds, LONGEST_TIMER_MS), undefined);
    });
    try {
      return await Promise.race([this.exit, expiry]);
    } finally {
      clearTimeout(timer);
    }
  }
}

function shortened(
  output: string,
  tokens?: number,
): { output: string; originalTokenCount?: number } {
  const kept = (tokens ?? Infinity) * CHARACTERS_PER_TOKEN;
  if (output.length <= kept) return { output };
  const [head, tail] = [output.slice(0, kept / 2), output.slice(output.length - kept / 2)];
  const cut = `${head}\n[${String(output.length - kept)} characters dropped]\n${tail}`;
  // Through UTF-8, half a surrogate pair becomes U+FFFD, which an API will take.
  return {
    output: Buffer.from(cut).toString(),
    originalTokenCount: Math.ceil(output.length / CHARACTERS_PER_TOKEN),
  };
}

/** In the layout that the framework's own clients give a model. */
export function describe(result: SandboxExecResult): string {
  const { wallTimeSeconds, sessionId, exitCode, originalTokenCount: tokens, output } = result;
  return [
    `Wall time: ${wallTimeSeconds.toFixed(4)} seconds`,
    sessionId === undefined
      ? `Process exited with code ${String(exitCode)}`
      : `Process running with session ID ${String(sessionId)}`,
    ...(tokens === undefined ? [] : [`Original token count: ${String(tokens)}`]),
    'Output:',
    output,
  ].join('\n');
}

export class Shell {
  private readonly jobs = new Map<number, Job>();
  private lastId = 0;

  constructor(private readonly sandbox: Sandbox) {}

  exec(
    args: ExecCommandArgs & { shell: string },
    options: SpawnOptions,
  ): Promise<SandboxExecResult> {
    const { cmd, shell, login = true, tty = false, yieldTimeMs = EXEC_YIELD_MS } = args;
    const command = this.sandbox.spawn([shell, login ? '-lc' : '-c', cmd], {
      ...options,
      pty: tty,
    });
    const job = new Job(command, tty);
    this.jobs.set(++this.lastId, job);
    return this.poll(this.lastId, job, yieldTimeMs, args.maxOutputTokens);
  }

  async write(args: WriteStdinArgs): Promise<SandboxExecResult> {
    const { sessionId, chars = '', yieldTimeMs = WRITE_YIELD_MS, maxOutputTokens } = args;
    const job = this.jobs.get(sessionId);
    if (!job) {
      const output = `write_stdin failed: session not found: ${String(sessionId)}`;
      return { output, stdout: '', stderr: output, wallTimeSeconds: 0, exitCode: 1 };
    }
    // With no terminal, nothing else would turn the key into a signal.
    const interrupts = !job.hasTerminal && chars.includes(CTRL_C);
    if (interrupts) job.command.kill('SIGINT');
    job.command.stdin.write(interrupts ? chars.replaceAll(CTRL_C, '') : chars);
    return this.poll(sessionId, job, yieldTimeMs, maxOutputTokens);
  }

  private async poll(
    id: number,
    job: Job,
    patience: number,
    tokens?: number,
  ): Promise<SandboxExecResult> {
    const began = performance.now();
    const exit = await job.waitUpTo(patience);
    if (exit) this.jobs.delete(id);
    const text = shortened(job.output.take(), tokens);
    return {
      ...text,
      output: text.output + (exit ? remarksOn(exit) : ''),
      stdout: job.stdout.take(),
      stderr: job.stderr.take(),
      wallTimeSeconds: (performance.now() - began) / 1000,
      ...(exit ? { exitCode: exit.exitCode } : { sessionId: id }),
    };
  }
}
