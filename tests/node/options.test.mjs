import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join, relative } from 'node:path';
import { test } from 'node:test';

import { containsShellMetacharacters, SandboxExecutor, sandboxExec } from 'cordon-sandbox';

import { directoryWith } from './support.mjs';

test("one call's timeout, cwd and env apply to that call alone", async () => {
  const cwd = directoryWith({ 'sub/a': '' });
  const executor = new SandboxExecutor({ cwd, env: { A: '1', B: '2' }, allowShell: true });
  const line = 'echo $PWD $A $B';
  const call = { cwd: 'sub', env: { B: '3' } };
  assert.equal((await executor.execute(line, call)).stdout, `${cwd}/sub 1 3\n`);
  assert.equal((await executor.execute(line)).stdout, `${cwd} 1 2\n`);
  assert.ok((await executor.execute('sleep 600', { timeout: 50 })).timedOut);
  assert.ok((await executor.spawn(['sleep', '600'], { timeout: 50 }).result).timedOut);
  assert.match((await executor.execute('true', { timeout: '1s' })).error, /timeout must be/);
  assert.equal((await sandboxExec('pwd', { cwd: relative('.', cwd) })).stdout, `${cwd}\n`);
});

test("a call's cwd is writable in place of the executor's, whose blocked paths stay hidden", async () => {
  const cwd = directoryWith({ key: 'outer', open: 'open', 'sub/key': 'inner' });
  const executor = new SandboxExecutor({ cwd, blockedPaths: ['key'], allowShell: true });
  const { stdout } = await executor.execute('cat ../open ../k?y k?y; touch new ../new', {
    cwd: 'sub',
  });
  assert.equal(stdout, 'open');
  assert.deepEqual([existsSync(join(cwd, 'sub/new')), existsSync(join(cwd, 'new'))], [true, false]);
});

test("files: 'workspace' keeps one tenant from another's directory", async () => {
  const cwd = directoryWith({ mine: 'mine ' });
  const other = directoryWith({ theirs: 'theirs' });
  const read = async (config) =>
    (await sandboxExec(`cat mine ../${basename(other)}/theirs`, { cwd, ...config })).stdout;
  assert.equal(await read({}), 'mine theirs');
  assert.equal(await read({ files: ['unrelated.txt'] }), 'mine theirs');
  assert.equal(await read({ files: 'workspace' }), 'mine ');
  assert.equal(await read({ files: 'workspace', writablePaths: [other] }), 'mine theirs');
  for (const wide of ['/', homedir()]) {
    const result = await sandboxExec(`cat ${other}/theirs`, { cwd: wide, files: 'workspace' });
    assert.match(result.stderr, /No such file/);
  }
  await sandboxExec('touch new', { cwd, files: 'workspace' });
  assert.ok(existsSync(join(cwd, 'new')));
  assert.match((await sandboxExec('true', { files: 'workspce' })).error, /'all' or 'workspace'/);
});

test('containsShellMetacharacters finds what the validator refuses', () => {
  for (const line of ['a; b', 'a | b', 'a &', '`a`', 'a > b', 'a < b', '${a}', '$(a)']) {
    assert.equal(containsShellMetacharacters(line), true, line);
  }
  for (const line of ['', 'ls -l *', 'echo "$HOME"', '$(']) {
    assert.equal(containsShellMetacharacters(line), false, line);
  }
});
