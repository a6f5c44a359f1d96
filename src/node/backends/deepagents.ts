// `cordon-sandbox/deepagents`: a sandbox backend for the npm package deepagents.

import {
  BaseSandbox,
  type ExecuteResponse,
  type FileDownloadResponse,
  type FileOperationError,
  type FileUploadResponse,
} from 'deepagents';

import {
  type ExecOptions,
  Sandbox,
  SandboxError,
  SandboxFileError,
  type SandboxOptions,
} from '../index.js';
import { asFailedCommand, remarksOn } from './remarks.js';

/** For each of the agent's commands. The time-out is two minutes by default. */
export type CommandOptions = Pick<ExecOptions, 'timeout' | 'maxOutputSize'>;

const DEFAULT_TIMEOUT_MS = 120_000;

/** Throws what deepagents has no name for, such as a full disk. */
function nameOf(error: unknown): FileOperationError {
  if (error instanceof SandboxFileError) {
    if (error.kind === 'missing') return 'file_not_found';
    if (error.kind === 'forbidden') return 'permission_denied';
    if (error.kind === 'not-regular')
      return error.code === 'EISDIR' ? 'is_directory' : 'invalid_path';
    if (['EINVAL', 'ENAMETOOLONG'].includes(error.code)) return 'invalid_path';
  }
  if (error instanceof SandboxError && error.code === 'invalid') return 'invalid_path';
  throw error;
}

export class CordonBackend extends BaseSandbox {
  readonly id: string;

  constructor(
    readonly sandbox: Sandbox,
    private readonly commands: CommandOptions = {},
  ) {
    super();
    this.id = sandbox.name;
  }

  static async start(options?: SandboxOptions, commands?: CommandOptions): Promise<CordonBackend> {
    return new CordonBackend(await Sandbox.start(options), commands);
  }

  async execute(command: string): Promise<ExecuteResponse> {
    const timeout = this.commands.timeout ?? DEFAULT_TIMEOUT_MS;
    const result = await this.sandbox
      .exec(command, { ...this.commands, timeout, mergeOutput: true })
      .catch((error: unknown) => ({ ...asFailedCommand(error), stdout: '', truncated: false }));
    const { stdout, exitCode, truncated } = result;
    return { output: stdout + remarksOn(result), exitCode, truncated };
  }

  async uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]> {
    const responses = [];
    for (const [path, content] of files) {
      const error = await this.sandbox.writeFile(path, content).then(() => null, nameOf);
      responses.push({ path, error });
    }
    return responses;
  }

  async downloadFiles(paths: string[]): Promise<FileDownloadResponse[]> {
    const responses = [];
    for (const path of paths) {
      try {
        responses.push({ path, content: await this.sandbox.readFile(path), error: null });
      } catch (error) {
        responses.push({ path, content: null, error: nameOf(error) });
      }
    }
    return responses;
  }

  close(): Promise<void> {
    return this.sandbox.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
