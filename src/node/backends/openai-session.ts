// A session of @openai/agents, on one sandbox.

import { applyDiff, type Editor, type ToolOutputImage, UserError } from '@openai/agents';
import * as agents from '@openai/agents/sandbox';

import { type ExecOptions, type FileEntry, type Sandbox, SandboxFileError } from '../index.js';
import { checkSupported, materialize, unsupported } from './openai-manifest.js';
import { describe, Shell } from './openai-shell.js';

const LARGEST_IMAGE = 10 * 1024 * 1024;
const LARGEST_ARCHIVE = 1024 * 1024 * 1024;

const IMAGE_TYPES = Object.entries({
  'image/png': /^\x89PNG/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8[79]a/,
  'image/webp': /^RIFF.{4}WEBP/s,
});

export class CordonSandboxSession implements agents.SandboxSession {
  private readonly shell: Shell;

  constructor(
    readonly sandbox: Sandbox,
    public state: agents.SandboxSessionState,
    private readonly defaultShell: string,
  ) {
    this.shell = new Shell(sandbox);
  }

  supportsPty(): boolean {
    return true;
  }

  async exec(args: agents.ExecCommandArgs): Promise<agents.SandboxExecResult> {
    const options = { cwd: this.locate(args.workdir, args.runAs), env: this.state.environment };
    return this.shell.exec({ ...args, shell: args.shell || this.defaultShell }, options);
  }

  async execCommand(args: agents.ExecCommandArgs): Promise<string> {
    return describe(await this.exec(args));
  }

  async writeStdin(args: agents.WriteStdinArgs): Promise<string> {
    return describe(await this.shell.write(args));
  }

  async readFile({ path, runAs, maxBytes }: agents.ReadFileArgs): Promise<Uint8Array> {
    return (await this.sandbox.readFile(this.locate(path, runAs))).subarray(0, maxBytes);
  }

  async viewImage({ path, runAs }: agents.ViewImageArgs): Promise<ToolOutputImage> {
    const data = await this.sandbox.readFile(this.locate(path, runAs), { maxSize: LARGEST_IMAGE });
    const start = data.toString('latin1', 0, 12);
    const [mediaType] = IMAGE_TYPES.find(([, signature]) => signature.test(start)) ?? [];
    if (!mediaType) throw new UserError(`${path} is not a PNG, JPEG, GIF or WebP image`);
    return { type: 'image', image: { data: new Uint8Array(data), mediaType } };
  }

  async listDir({
    path,
    runAs,
  }: agents.ListDirectoryArgs): Promise<agents.SandboxDirectoryEntry[]> {
    const directory = this.locate(path, runAs);
    const { root } = this.state.manifest;
    return (await this.sandbox.list(directory)).map(({ name, type }) => {
      const full = `${directory}/${name}`;
      return {
        name,
        path: full.startsWith(`${root}/`) ? full.slice(root.length + 1) : full,
        type: type === 'file' ? type : type === 'directory' ? 'dir' : 'other',
      };
    });
  }

  async pathExists(path: string, runAs?: string): Promise<boolean> {
    return (await this.typeOf(this.locate(path, runAs))) !== undefined;
  }

  async directoryExists(path: string, runAs?: string): Promise<boolean> {
    return (await this.typeOf(this.locate(path, runAs))) === 'directory';
  }

  createEditor(runAs?: string): Editor {
    const { sandbox } = this;
    return {
      createFile: async ({ path, diff }) => {
        const file = this.locate(path, runAs);
        if (await this.typeOf(file)) throw new UserError(`${path} exists already`);
        await sandbox.writeFile(file, applyDiff('', diff, 'create'));
      },
      updateFile: async ({ path, diff, moveTo }) => {
        const [file, target] = [this.locate(path, runAs), this.locate(moveTo ?? path)];
        // A lenient decoder would damage each byte that isn't UTF-8, far from the change.
        const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
        const text = applyDiff(decoder.decode(await sandbox.readFile(file)), diff);
        if (target === file) return sandbox.writeFile(file, text);
        // The target could be this very file, by a link or another spelling.
        if (await this.typeOf(target)) throw new UserError(`${target} exists already`);
        const { mode } = await sandbox.stat(file);
        await sandbox.writeFile(target, text, { mode: mode & 0o777 });
        return sandbox.remove(file);
      },
      deleteFile: async ({ path }) => sandbox.remove(this.locate(path, runAs)),
    };
  }

  async materializeEntry({ path, entry, runAs }: agents.MaterializeEntryArgs): Promise<void> {
    const { root } = this.state.manifest;
    const relative = path.startsWith(`${root}/`) ? path.slice(root.length + 1) : path;
    await this.applyManifest(new agents.Manifest({ entries: { [relative]: entry } }), runAs);
  }

  async applyManifest(added: agents.Manifest, runAs?: string): Promise<void> {
    const { manifest, environment } = this.state;
    checkSupported(added);
    const granted = JSON.stringify(manifest.extraPathGrants);
    if (added.extraPathGrants.some((grant) => !granted.includes(JSON.stringify(grant)))) {
      throw unsupported('a new path grant in a running session', 'give it to create()');
    }
    const { extraPathGrants } = manifest;
    const root = this.locate(undefined, runAs);
    const { entries } = added;
    await materialize(this.sandbox, new agents.Manifest({ root, entries, extraPathGrants }));
    this.state.environment = { ...environment, ...(await added.resolveEnvironment()) };
    this.state.manifest = agents.cloneManifest(this.state.manifest);
    Object.assign(this.state.manifest.entries, entries);
  }

  /** The workspace as a tar archive, without the manifest's ephemeral entries. */
  persistWorkspace(): Promise<Uint8Array> {
    const left = [...this.state.manifest.ephemeralPersistencePaths()];
    const exclusions = left.map((path) => `--exclude=./${path}`);
    return this.tar(['-c', '--anchored', '--no-wildcards', ...exclusions, '.']);
  }

  /** Unpacks such an archive over the workspace. That too happens inside the sandbox. */
  async hydrateWorkspace(
    data: agents.WorkspaceArchiveData,
    options: agents.WorkspaceArchiveOptions = {},
  ): Promise<void> {
    const input = data instanceof ArrayBuffer ? new Uint8Array(data) : data;
    const limits = agents.resolveSandboxArchiveLimits(options.archiveLimits);
    if (limits) {
      const listing = await this.tar(['-tv', '--numeric-owner'], input);
      const sizes = [...listing.toString().matchAll(/^\S+ +\S+ +(\d+)/gm)].map(([, n]) =>
        Number(n),
      );
      const found = {
        maxInputBytes: Buffer.byteLength(input),
        maxExtractedBytes: sizes.reduce((sum, size) => sum + size, 0),
        maxMembers: sizes.length,
      };
      for (const [name, amount] of Object.entries(found)) {
        if (amount <= (limits[name as keyof typeof found] ?? Infinity)) continue;
        throw new agents.SandboxArchiveError(`the archive exceeds archiveLimits.${name}`);
      }
    }
    await this.tar(['-x'], input);
  }

  resolveExposedPort(port: number): Promise<agents.ExposedPortEndpoint> {
    const url = this.sandbox.urls[port];
    if (url === undefined) {
      const reason = `port ${String(port)} is not among the client's exposedPorts`;
      return Promise.reject(new agents.SandboxExposedPortUnavailableError(reason));
    }
    const { hostname, port: hostPort } = new URL(url);
    const endpoint = { host: hostname, port: Number(hostPort || 80), tls: false };
    return Promise.resolve(agents.recordExposedPortEndpoint(this.state, endpoint, port));
  }

  stop(): Promise<void> {
    return this.sandbox.stop();
  }

  close(): Promise<void> {
    return this.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** The path inside the sandbox. The kernel, and no check here, decides what it may reach. */
  private locate(path = '', runAs?: string): string {
    if (runAs !== undefined) throw unsupported('runAs', 'a sandbox has one user');
    const { root } = this.state.manifest;
    return path === '' || path === '.' ? root : path.startsWith('/') ? path : `${root}/${path}`;
  }

  private async typeOf(path: string): Promise<FileEntry['type'] | undefined> {
    try {
      return (await this.sandbox.stat(path)).type;
    } catch (error) {
      if (error instanceof SandboxFileError && error.kind === 'missing') return undefined;
      throw error;
    }
  }

  private async tar(args: string[], input?: ExecOptions['input']): Promise<Buffer> {
    const options = { cwd: this.locate(), input, maxOutputSize: LARGEST_ARCHIVE };
    const result = await this.sandbox.exec(['tar', '-f', '-', ...args], options);
    if (result.success && !result.truncated) return result.stdoutBytes;
    const cause = result.truncated ? 'it is larger than 1 GiB' : (result.error ?? result.stderr);
    throw new agents.SandboxArchiveError(`the workspace's archive failed: ${cause}`);
  }
}
