import * as checks from './checks.js';
import { type CommandLine, exec, spawn } from './command.js';
import { Address, Connection } from './connection.js';
import { Draft } from './drafts.js';
import { SandboxError } from './errors.js';
import { answerQuestions, events } from './events.js';
import { entriesIn, fileCall } from './files.js';
import { find, launch, type Launched } from './launch.js';
import type {
  Abortable,
  Applied,
  Change,
  ConnectOptions,
  Diff,
  DraftOptions,
  ExecOptions,
  ExecResult,
  FileEntry,
  FileOptions,
  ReadOptions,
  SandboxCommand,
  SandboxEvent,
  SandboxOptions,
  SpawnOptions,
  WriteOptions,
} from './types.js';

type Rules = string | readonly string[];

/** One sandbox that takes many commands. It ends with this process, unless it is detached. */
export class Sandbox {
  readonly name: string;
  /** The process on the host that supervises it. */
  readonly pid: number;
  /** The host's port for each published port. */
  readonly ports: Readonly<Record<number, number>>;
  /** What cordon said at the start, such as that a directory was too wide to share. */
  readonly notes: readonly string[];

  private readonly address: Address;
  private questions?: Connection;

  private constructor(private readonly launched: Launched) {
    const { listed, notes, lifeline } = launched;
    this.name = listed.name;
    this.pid = listed.pid;
    this.ports = Object.fromEntries(listed.published?.map((it) => [it.port, it.hostPort]) ?? []);
    this.notes = notes;
    this.address = new Address(listed.name, listed.socket);
    lifeline?.on('close', () => (this.address.gone = true));
  }

  /** Resolves once the sandbox takes commands. `signal` aborts only the start. */
  static async start(options: SandboxOptions = {}): Promise<Sandbox> {
    return new Sandbox(await launch(options)).answerWith(options);
  }

  /** Finds a running sandbox of yours, whoever started it. */
  static async connect(name: string, options: ConnectOptions = {}): Promise<Sandbox> {
    checks.checkOptions(options, { onAsk: checks.FUNCTION, signal: checks.SIGNAL });
    return new Sandbox({ listed: await find(name, options.signal), notes: [] }).answerWith(options);
  }

  /** Runs a command and collects its output. A string runs in `/bin/sh`. */
  exec(command: CommandLine, options: ExecOptions = {}): Promise<ExecResult> {
    return exec(this.address, command, options);
  }

  /** Starts a command, and streams its input and output. */
  spawn(command: CommandLine, options: SpawnOptions = {}): SandboxCommand {
    return spawn(this.address, command, options);
  }

  /** Reads a regular file. Each path is the sandbox's own, as a command would spell it. */
  readFile(path: string, options: ReadOptions = {}): Promise<Buffer> {
    return fileCall(this.address, 'read', path, options);
  }

  /** Makes or replaces a regular file, and makes the directories above it. */
  async writeFile(
    path: string,
    data: string | Uint8Array,
    options: WriteOptions = {},
  ): Promise<void> {
    await fileCall(this.address, 'write', path, options, data);
  }

  /** A directory's entries, by name. A link is listed as a link. */
  async list(path = '.', options: ReadOptions = {}): Promise<FileEntry[]> {
    return entriesIn(await fileCall(this.address, 'list', path, options));
  }

  /** Describes what a path leads to. */
  async stat(path: string, options: FileOptions = {}): Promise<FileEntry> {
    const [entry] = entriesIn(await fileCall(this.address, 'stat', path, options)) as [FileEntry];
    return { ...entry, name: path };
  }

  /** Makes a directory and those above it, unless they exist. */
  async mkdir(path: string, options: WriteOptions = {}): Promise<void> {
    await fileCall(this.address, 'mkdir', path, options);
  }

  /** Removes a file, a link or an empty directory. */
  async remove(path: string, options: FileOptions = {}): Promise<void> {
    await fileCall(this.address, 'remove', path, options);
  }

  /** Resolves once the rules are in force. `private` is `--allow-private`. */
  async allow(rules: Rules, options: Abortable & { private?: boolean } = {}): Promise<void> {
    checks.checkOptions(options, { private: checks.BOOLEAN, signal: checks.SIGNAL });
    const request = { request: 'allow', rules: [rules].flat(), private: options.private };
    await this.address.ask(request, options.signal);
  }

  /** Also ends the open connections that the rules cover. */
  async deny(rules: Rules, options: Abortable = {}): Promise<void> {
    await this.address.ask({ request: 'deny', rules: [rules].flat() }, options.signal);
  }

  /** What happens from now until the sandbox ends. */
  events(options: Abortable = {}): AsyncIterable<SandboxEvent> {
    return events(this.address, options.signal);
  }

  /** The changes that wait in the draft of `workspace: 'review'`. It works after `stop` too. */
  async diff(options: DraftOptions = {}): Promise<Diff> {
    Draft.check(options);
    return new Draft(this.launched.listed).diff(options);
  }

  /** Stops the sandbox, and writes the draft's changes to the host. */
  async apply(options: DraftOptions & { protected?: boolean } = {}): Promise<Applied> {
    Draft.check(options, { protected: checks.BOOLEAN });
    const draft = new Draft(this.launched.listed);
    await this.stop();
    return draft.apply(options);
  }

  /** Stops the sandbox, and drops the draft's changes. */
  async discard(options: DraftOptions = {}): Promise<Change[]> {
    Draft.check(options);
    const draft = new Draft(this.launched.listed);
    await this.stop();
    return draft.discard(options);
  }

  /** Ends every process in the sandbox, and resolves when they are gone. */
  async stop(): Promise<void> {
    const outcome = await new Promise<Error>((failure) => {
      new Connection(this.address, { request: 'stop' }, { message: () => false, failure });
    });
    this.release();
    if (!(outcome instanceof SandboxError && outcome.code === 'ended')) throw outcome;
  }

  /** Stops a sandbox that is tied to this process. Any other is left running. */
  async close(): Promise<void> {
    if (this.launched.lifeline) await this.stop();
    else this.questions?.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private release(): void {
    this.address.gone = true;
    this.questions?.close();
    this.launched.lifeline?.destroy();
  }

  private async answerWith({ onAsk }: ConnectOptions): Promise<this> {
    try {
      if (onAsk) this.questions = await answerQuestions(this.address, onAsk);
      return this;
    } catch (error) {
      this.release();
      throw error;
    }
  }
}
