import assert from 'node:assert/strict';
import { spawn as spawnOutside } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';

import { SandboxExecutor, sandboxExec, spawn } from 'cordon-sandbox';

import { countProcesses, directoryWith, setVariable, until } from './support.mjs';

test("output and exit codes are the command's own, 125 included", async () => {
  for (const code of [0, 3, 124, 125, 127]) {
    const result = await sandboxExec(`echo out; echo err >&2; exit ${code}`, { allowShell: true });
    const { success, exitCode, stdout, stderr, error, timedOut, truncated } = result;
    assert.deepEqual(
      [success, exitCode, stdout, stderr, error, timedOut, truncated],
      [code === 0, code, 'out\n', 'err\n', undefined, false, false],
    );
  }
  assert.equal((await sandboxExec('kill -TERM $$')).exitCode, 143);
});

test('a program that cannot start gives exit code 1 and the reason', async () => {
  const result = await sandboxExec('no-such-program', { mode: 'strict' });
  assert.equal(result.exitCode, 1);
  assert.match(result.stderr, /no-such-program/);
});

test('without a sandbox the command never runs, and the result has the remedy', async (t) => {
  const cwd = directoryWith();
  const expectFailure = async (config, remedy) => {
    const result = await sandboxExec('touch ran', { cwd, ...config });
    assert.deepEqual(
      [result.success, result.exitCode, existsSync(join(cwd, 'ran'))],
      [false, 1, false],
    );
    assert.ok(result.error);
    assert.match(result.stderr, remedy);
  };
  await expectFailure({ allowedHosts: ['10.0.0.5'] }, /use allowedPrivateHosts/);
  await expectFailure({ writablePaths: ['missing'] }, /missing/);
  await sandboxExec('touch control', { cwd });
  assert.ok(existsSync(join(cwd, 'control')));
  setVariable(t, 'CORDON_BIN', '/no/such/cordon');
  await expectFailure({}, /CORDON_BIN/);
  process.env.CORDON_BIN = '/bin/true';
  await expectFailure({}, /doctor/);
});

test("an error names the package's options, and the command's own output is left alone", async () => {
  const cases = [
    [{ allowedHosts: ['10.0.0.5'] }, /^cordon: allowedHosts: .* use allowedPrivateHosts 10/],
    [{ cwd: '/no/such/place' }, /cannot work in cwd \/no\/such\/place/],
    [{ writablePaths: ['/no/such/place'] }, /writablePaths/],
    [{ limits: { memory: 'lots' } }, /^cordon: limits\.memory: /],
    [{ timeout: -1 }, /^cordon: timeout: /],
    [{ env: { 'A B': '1' } }, /^cordon: env\.A B: /],
    [{ mode: 'strict' }, /a profile's filesystem\.ro/],
  ];
  for (const [config, message] of cases) {
    const { error, stderr, report } = await sandboxExec('no-such-program', config);
    for (const text of [error, stderr]) {
      assert.match(text, message);
      assert.doesNotMatch(text, /[ (]--?[a-zA-Z]/, report.error);
    }
  }
  const own = await sandboxExec('echo cordon: --allow >&2; false', { allowShell: true });
  assert.equal(own.stderr, 'cordon: --allow\n');
});

test('a time-out kills the whole tree', async () => {
  const cwd = directoryWith({ tree: "trap '' TERM; setsid sleep 6001 & sleep 6001" });
  const result = await sandboxExec('sh tree', { cwd, timeout: 200 });
  assert.deepEqual([result.success, result.exitCode, result.timedOut], [false, 124, true]);
  assert.equal(countProcesses('6001'), 0);
});

test('aborting kills the sandbox', async () => {
  const controller = new AbortController();
  const running = sandboxExec('sleep 6002', { signal: controller.signal });
  await until(() => countProcesses('6002') > 0);
  controller.abort();
  const early = sandboxExec('echo ran', { signal: controller.signal });
  for (const { success, exitCode, aborted, stdout } of [await running, await early]) {
    assert.deepEqual([success, exitCode, aborted, stdout], [false, 130, true, '']);
  }
  assert.equal(countProcesses('6002'), 0);
});

test('sandboxes die with the Node process', async () => {
  const library = JSON.stringify(createRequire(import.meta.url).resolve('cordon-sandbox'));
  const parent = spawnOutside('node', [
    '-e',
    `require(${library}).sandboxExec('sleep 6003', { timeout: 0 })`,
  ]);
  await until(() => countProcesses('6003') > 0);
  parent.kill('SIGKILL');
  await until(() => countProcesses('6003') === 0);
});

test('output is never cut inside a character', async () => {
  const input = 'é😀'.repeat(100_000);
  assert.ok((await sandboxExec('cat', { input, maxOutputSize: 0 })).stdout === input);
  for (const [maxOutputSize, stdout, truncated] of [
    [2, 'é', true],
    [3, 'é😀', true],
    [4, 'é😀x', false],
  ]) {
    const result = await sandboxExec('printf é😀x', { maxOutputSize });
    assert.deepEqual([result.stdout, result.truncated], [stdout, truncated]);
  }
});

test('output past the limit does not stay in memory', async () => {
  const before = process.resourceUsage().maxRSS;
  const result = await sandboxExec('head -c 512M /dev/zero', { timeout: 0 });
  assert.deepEqual([result.success, result.stdout.length, result.truncated], [true, 1 << 20, true]);
  assert.ok(process.resourceUsage().maxRSS - before < 192 << 10);
});

test('standard input ends, and need not be read', async () => {
  assert.equal((await sandboxExec('cat')).success, true);
  assert.equal((await sandboxExec('true', { input: Buffer.alloc(1 << 24) })).success, true);
});

test('100 executions at once each return their own output', async () => {
  const executor = new SandboxExecutor({ mode: 'network-isolated' });
  const numbers = [...Array(100).keys()];
  const results = await Promise.all(numbers.map((number) => executor.execute(`echo ${number}`)));
  assert.deepEqual(
    results.map(({ stdout, stderr }) => stdout + stderr),
    numbers.map((number) => `${number}\n`),
  );
});

test('spawn streams both ways and passes signals on', async () => {
  for (const [signal, exitCode] of [
    ['SIGTERM', 143],
    ['SIGKILL', 137],
  ]) {
    const child = spawn(['cat']);
    child.stdin.write('ping; $(pong)');
    assert.equal(String(await once(child.stdout, 'data')), 'ping; $(pong)');
    child.kill(signal);
    const result = await child.result;
    assert.deepEqual([result.exitCode, result.error], [exitCode, undefined]);
  }
  const { error } = await spawn(['rm', 'x'], { allowedCommands: ['ls'] }).result;
  assert.equal(error, "Command rejected: Command 'rm' not in allowlist");
});
