import { planInvocation, type Settings, withCallOptions } from './invocation.js';
import { isStrings, mistakeIn } from './options.js';
import { CappedText } from './output.js';
import { refused, start } from './process.js';
import type {
  ExecuteOptions,
  ExecutionResult,
  SandboxConfig,
  SandboxMode,
  SandboxProcess,
} from './types.js';
import { checkArguments, checkLine } from './validator.js';
import { withOptionNames } from './wording.js';
import { splitWords } from './words.js';

const DEFAULT_TIMEOUT_MS = 30_000;
const DEFAULT_OUTPUT_SIZE = 1024 * 1024;
const DISABLED = 'Sandbox execution is disabled';
const NOT_ARGV = "cordon-sandbox: argv must be an array of strings, as in spawn(['ls', '-l'])";

function rejection(reason: string): string {
  return reason === DISABLED ? reason : `Command rejected: ${reason}`;
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function notRun(stderr: string): ExecutionResult {
  return { success: false, stdout: '', stderr, exitCode: 1, duration: 0 };
}

/** The rest is the executor's already, and a relative `cwd` must not be applied twice. */
function callOptionsIn(config: ExecuteOptions): ExecuteOptions {
  return { ...config, cwd: undefined };
}

/** Runs each command in a new sandbox. */
export class SandboxExecutor {
  private readonly settings: Settings;

  constructor(config: Partial<SandboxConfig> = {}) {
    this.settings = {
      ...config,
      mode: config.mode ?? 'basic',
      timeout: config.timeout ?? DEFAULT_TIMEOUT_MS,
      cwd: config.cwd ?? process.cwd(),
    };
  }

  /** Runs a command line and collects its output. Never rejects. */
  async execute(command: string, options: ExecuteOptions = {}): Promise<ExecutionResult> {
    try {
      const mistake = this.mistake(options);
      if (mistake !== undefined) throw new Error(mistake);
      const { reason } = this.wouldAllow(command);
      if (reason !== undefined) return notRun(rejection(reason));
      return await this.collect(
        this.launch(this.argumentsFor(command), { ...options, input: options.input ?? '' }),
      );
    } catch (error) {
      return { ...notRun(messageOf(error)), error: messageOf(error) };
    }
  }

  /** Starts a program, without a shell, and streams its input and output. */
  spawn(argv: readonly string[], options: ExecuteOptions = {}): SandboxProcess {
    const mistake = isStrings(argv) ? this.mistake(options) : NOT_ARGV;
    if (mistake !== undefined) return refused(mistake);
    const reason = this.refusal((rules) => checkArguments(argv, rules));
    return reason === undefined ? this.launch(argv, options) : refused(rejection(reason));
  }

  /** Whether `execute` would start the command. */
  wouldAllow(command: string): { allowed: boolean; reason?: string } {
    const reason = this.mistake({}) ?? this.refusal((rules) => checkLine(command, rules));
    return { allowed: reason === undefined, reason };
  }

  getMode(): SandboxMode {
    return this.settings.mode;
  }

  setMode(mode: SandboxMode): void {
    this.settings.mode = mode;
  }

  private mistake(options: ExecuteOptions): string | undefined {
    const mistake = mistakeIn(this.settings) ?? mistakeIn(options);
    return mistake === undefined ? undefined : `cordon-sandbox: ${mistake}`;
  }

  private refusal(
    check: (rules: Partial<SandboxConfig>) => string | undefined,
  ): string | undefined {
    // Without a mode the list of network commands is skipped: the kernel does that job.
    return this.settings.mode === 'disabled'
      ? DISABLED
      : check({ ...this.settings, mode: undefined });
  }

  private argumentsFor(command: string): string[] {
    const { allowedCommands, allowShell, mode } = this.settings;
    const direct = !allowShell && (Boolean(allowedCommands) || mode === 'strict');
    return direct ? splitWords(command) : ['sh', '-c', command];
  }

  private launch(argv: readonly string[], options: ExecuteOptions): SandboxProcess {
    try {
      return start(planInvocation(withCallOptions(this.settings, options), argv), options);
    } catch (error) {
      return refused(messageOf(error));
    }
  }

  private async collect(child: SandboxProcess): Promise<ExecutionResult> {
    const limit = this.settings.maxOutputSize || DEFAULT_OUTPUT_SIZE;
    const stdout = new CappedText(child.stdout, limit);
    const stderr = new CappedText(child.stderr, limit);
    const exit = await child.result;
    return {
      ...exit,
      stdout: stdout.text,
      stderr: exit.error === undefined ? stderr.text : withOptionNames(stderr.text) || exit.error,
      truncated: stdout.truncated || stderr.truncated,
    };
  }
}

export function createSandboxExecutor(config?: Partial<SandboxConfig>): SandboxExecutor {
  return new SandboxExecutor(config);
}

/** One execution. */
export function sandboxExec(
  command: string,
  config: Partial<SandboxConfig> & ExecuteOptions = {},
): Promise<ExecutionResult> {
  return new SandboxExecutor(config).execute(command, callOptionsIn(config));
}

/** Starts one program in a sandbox, and streams its input and output. */
export function spawn(
  argv: readonly string[],
  options: Partial<SandboxConfig> & ExecuteOptions = {},
): SandboxProcess {
  return new SandboxExecutor(options).spawn(argv, callOptionsIn(options));
}
