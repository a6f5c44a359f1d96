// Puts the entries of an @openai/agents manifest into a sandbox.

import { lstat, readdir, readFile, readlink } from 'node:fs/promises';
import { join } from 'node:path';

import {
  type Entry,
  Manifest,
  permissionsForSandboxEntry,
  SandboxUnsupportedFeatureError,
} from '@openai/agents/sandbox';
import { UnixLocalSandboxClient } from '@openai/agents/sandbox/local';

import type { Sandbox } from '../index.js';

const FROM_THE_HOST = ['local_file', 'local_dir', 'git_repo'];

export function unsupported(what: string, remedy: string): Error {
  return new SandboxUnsupportedFeatureError(`cordon does not support ${what}; ${remedy}`);
}

export function checkSupported(manifest: Manifest): void {
  const oneUser = 'a sandbox has one user';
  if (manifest.users.length + manifest.groups.length > 0) throw unsupported('users', oneUser);
  for (const { entry, logicalPath } of manifest.iterEntries()) {
    if (entry.group) throw unsupported(`the group of ${logicalPath}`, oneUser);
    if (['file', 'dir', ...FROM_THE_HOST].includes(entry.type)) continue;
    throw unsupported(`the ${entry.type} at ${logicalPath}`, 'mount it, and use extraPathGrants');
  }
  for (const { path, hostPath = path } of manifest.extraPathGrants) {
    if (hostPath !== path) throw unsupported(`${hostPath} at ${path}`, 'paths stay as they are');
  }
}

async function copyIn(sandbox: Sandbox, source: string, target: string): Promise<void> {
  const status = await lstat(source);
  if (status.isDirectory()) {
    await sandbox.mkdir(target);
    for (const name of await readdir(source)) {
      await copyIn(sandbox, join(source, name), join(target, name));
    }
    await sandbox.mkdir(target, { mode: status.mode & 0o1777 });
  } else if (status.isSymbolicLink()) {
    const link = await sandbox.exec(['ln', '-sfT', '--', await readlink(source), target]);
    if (!link.success)
      throw new Error(`cannot make the link ${target}: ${link.error ?? link.stderr}`);
  } else {
    await sandbox.writeFile(target, await readFile(source), { mode: status.mode & 0o777 });
  }
}

/**
 * The framework decides which of the host's files an entry may take, so its local client fetches
 * them, into a new directory that no command can reach.
 */
async function fetchIn(
  sandbox: Sandbox,
  entry: Entry,
  target: string,
  { extraPathGrants }: Manifest,
): Promise<void> {
  const manifest = new Manifest({ entries: { entry }, extraPathGrants });
  const staged = await new UnixLocalSandboxClient().create(manifest);
  try {
    await copyIn(sandbox, join(staged.state.workspaceRootPath, 'entry'), target);
  } finally {
    await staged.close();
  }
}

export async function materialize(sandbox: Sandbox, manifest: Manifest): Promise<void> {
  const entries = [...manifest.iterEntries()];
  const modeOf = ({ permissions }: Entry): number =>
    permissionsForSandboxEntry(permissions).toMode() & 0o1777;
  for (const { entry, absolutePath: path } of entries) {
    if (entry.type === 'dir') await sandbox.mkdir(path);
    else if (entry.type !== 'file') await fetchIn(sandbox, entry, path, manifest);
    else await sandbox.writeFile(path, entry.content, { mode: modeOf(entry) });
  }
  // Last, since a directory may be closed to writing.
  for (const { entry, absolutePath: path } of entries.reverse()) {
    if (entry.type === 'dir') await sandbox.mkdir(path, { mode: modeOf(entry) });
  }
}
