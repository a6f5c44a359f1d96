import type { Socket } from 'node:net';

import * as checks from './checks.js';
import { type CommandLine, exec, spawn } from './command.js';
import { Address, type Connection, type Message, type Status } from './connection.js';
import { Draft } from './drafts.js';
import { type Ending, stopByName, stopTied } from './ending.js';
import { SandboxError } from './errors.js';
import { answerQuestions, events } from './events.js';
import { entriesIn, fileCall } from './files.js';
import { find, launch, type Launched, reworded } from './launch.js';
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
  /** Where the host finds each published port. */
  readonly urls: Readonly<Record<number, string>>;
  /** What cordon said at the start, and after `stop` what it said at the end. */
  readonly notes: readonly string[];

  private constructor(
    private readonly address: Address,
    private readonly status: Status,
    private readonly said: string[],
    private readonly lifeline?: Socket,
    private readonly questions?: Connection,
  ) {
    this.name = status.name;
    this.pid = status.pid;
    this.urls = status.urls;
    this.notes = said;
  }

  /** Resolves once the sandbox takes commands. `signal` aborts only the start. */
  static async start(options: SandboxOptions = {}): Promise<Sandbox> {
    return Sandbox.open(await launch(options), options);
  }

  /** Finds a running sandbox of yours, whoever started it. */
  static async connect(name: string, options: ConnectOptions = {}): Promise<Sandbox> {
    checks.checkOptions(options, { onAsk: checks.FUNCTION, signal: checks.SIGNAL });
    checks.check('the name', name, checks.STRING);
    const listed = await find(name, options.signal);
    const box = await Sandbox.open({ listed, notes: [] }, options);
    if (!options.onAsk || (await box.address.ask({ request: 'activity' })).asks) return box;
    await box.close();
    throw new SandboxError('invalid', `${name} asks nothing; start it with onAsk, or with --ask`);
  }

  private static async open(launched: Launched, { onAsk }: ConnectOptions): Promise<Sandbox> {
    const { listed, notes, lifeline } = launched;
    const address = new Address(listed.name, listed.socket, lifeline);
    try {
      const status = (await address.ask({ request: 'status' })) as unknown as Status;
      const questions = onAsk && (await answerQuestions(address, onAsk));
      return new Sandbox(address, status, notes, lifeline, questions);
    } catch (error) {
      lifeline?.destroy();
      throw error;
    }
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
    await this.addRules({ request: 'allow', private: options.private }, rules, options);
  }

  /** Also ends the open connections that the rules cover. */
  async deny(rules: Rules, options: Abortable = {}): Promise<void> {
    checks.checkOptions(options, { signal: checks.SIGNAL });
    await this.addRules({ request: 'deny' }, rules, options);
  }

  private async addRules(request: Message, rules: Rules, { signal }: Abortable): Promise<void> {
    checks.check('the rules', rules, checks.STRING_OR_STRINGS);
    try {
      await this.address.ask({ ...request, rules: [rules].flat() }, signal);
    } catch (error) {
      if (!(error instanceof SandboxError)) throw error;
      const text = error.message.replace(/--allow-private (\S+)/, "allow('$1', {private: true})");
      throw new SandboxError(error.code, reworded(text));
    }
  }

  /** What happens from now until the sandbox ends. */
  events(options: Abortable = {}): AsyncIterable<SandboxEvent> {
    checks.checkOptions(options, { signal: checks.SIGNAL });
    return events(this.address, options.signal);
  }

  /** The changes that wait in the draft of `workspace: 'review'`. It works after `stop` too. */
  async diff(options: DraftOptions = {}): Promise<Diff> {
    Draft.check(options);
    return new Draft(this.status).diff(options);
  }

  /** Stops the sandbox, and writes the draft's changes to the host. */
  async apply(options: DraftOptions & { protected?: boolean } = {}): Promise<Applied> {
    Draft.check(options, { protected: checks.BOOLEAN });
    const draft = new Draft(this.status);
    await this.stop();
    return draft.apply(options);
  }

  /** Stops the sandbox, and drops the draft's changes. */
  async discard(options: DraftOptions = {}): Promise<Change[]> {
    Draft.check(options);
    const draft = new Draft(this.status);
    await this.stop();
    return draft.discard(options);
  }

  /** Ends every process in the sandbox, and resolves when they and the supervisor are gone. */
  async stop(): Promise<void> {
    const { address, lifeline } = this;
    const stop = (): Promise<Ending> =>
      lifeline ? stopTied(address, lifeline) : stopByName(this.name);
    const { notes, lost } = address.gone ? { notes: [], lost: false } : await stop();
    address.forget();
    this.questions?.close();
    this.said.push(...notes.filter((note) => !this.said.includes(note)));
    if (lost) throw new SandboxError('failed', notes.join('\n'));
  }

  /** Stops a sandbox that is tied to this process. Any other is left running. */
  async close(): Promise<void> {
    if (this.lifeline) await this.stop();
    else this.questions?.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
