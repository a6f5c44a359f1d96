// `cordon-sandbox/openai-agents`: a sandbox client for the npm package @openai/agents.

import { realpathSync } from 'node:fs';

import {
  cloneManifest,
  Manifest,
  normalizeSandboxClientCreateArgs,
  type SandboxClient,
  type SandboxClientCreateArgs,
  type SandboxSessionState,
} from '@openai/agents/sandbox';

import { Sandbox, type SandboxOptions } from '../index.js';
import { checkSupported, materialize, unsupported } from './openai-manifest.js';
import { CordonSandboxSession } from './openai-session.js';

export { CordonSandboxSession };

interface Options extends SandboxOptions {
  /** For a command that names none. `/bin/bash` by default. */
  defaultShell?: string;
  /** Ports inside, for `resolveExposedPort`. */
  exposedPorts?: readonly number[];
}

/** As a mapped type, it fits the framework's `Record<string, unknown>`. */
export type CordonSandboxClientOptions = { [Key in keyof Options]: Options[Key] };

/** Stands in for the default root, `/workspace`, which a sandbox has no right to make. */
const PRIVATE_ROOT = '/tmp/workspace';

function withRoot(manifest: Manifest, cwd?: string): Manifest {
  if (manifest.root !== new Manifest().root) return cloneManifest(manifest);
  const root = cwd === undefined ? PRIVATE_ROOT : realpathSync(cwd);
  return Object.assign(cloneManifest(manifest), { root });
}

/** Gives each session a sandbox. Without `cwd`, its workspace is private and ends with it. */
export class CordonSandboxClient implements SandboxClient<CordonSandboxClientOptions> {
  readonly backendId = 'cordon';

  constructor(private readonly options: CordonSandboxClientOptions = {}) {}

  async create(
    args?: SandboxClientCreateArgs<CordonSandboxClientOptions> | Manifest,
    manifestOptions?: CordonSandboxClientOptions,
  ): Promise<CordonSandboxSession> {
    const given = normalizeSandboxClientCreateArgs(args, manifestOptions);
    const merged = { ...this.options, ...given.options };
    const { defaultShell = '/bin/bash', exposedPorts = [], ...options } = merged;
    checkSupported(given.manifest);
    if (given.snapshot && given.snapshot.type !== 'noop') {
      throw unsupported('snapshots', 'use cwd, or persistWorkspace()');
    }
    const manifest = withRoot(given.manifest, options.cwd);
    const environment = await manifest.resolveEnvironment();
    const granted = (readOnly: boolean): string[] =>
      manifest.extraPathGrants.filter((it) => it.readOnly === readOnly).map(({ path }) => path);

    const sandbox = await Sandbox.start({
      ...options,
      workspace: options.workspace ?? (options.cwd === undefined ? 'none' : undefined),
      readablePaths: [options.readablePaths ?? [], granted(true)].flat(),
      writablePaths: [options.writablePaths ?? [], granted(false)].flat(),
      publish: [options.publish ?? [], exposedPorts.map((port) => `0:${String(port)}`)].flat(),
    });
    try {
      await sandbox.mkdir(manifest.root);
      await materialize(sandbox, manifest);
    } catch (error) {
      await sandbox.stop();
      throw error;
    }
    const state = { manifest, environment, sandboxName: sandbox.name };
    return new CordonSandboxSession(sandbox, state, defaultShell);
  }

  /** With this and the next, a run that waits for an approval keeps its sandbox. */
  resolveTrustedManifestForResume(
    manifest: Manifest,
    options?: CordonSandboxClientOptions,
  ): Manifest {
    return withRoot(manifest, { ...this.options, ...options }.cwd);
  }

  serializeSessionState(state: SandboxSessionState): Promise<Record<string, unknown>> {
    return Promise.resolve({ sandboxName: state.sandboxName });
  }

  /** A finished run's sandbox is gone. */
  canPersistOwnedSessionState(): boolean {
    return false;
  }
}
