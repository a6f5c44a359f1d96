import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';

import * as imported from 'cordon-sandbox';
import {
  CommandValidator,
  createSandboxExecutor,
  SandboxExecutor,
  sandboxExec,
} from 'cordon-sandbox';

const SHELL = 'Shell metacharacters are not allowed';
const ISOLATED = { mode: 'network-isolated' };

test('require and import give the same exports', () => {
  const required = createRequire(import.meta.url)('cordon-sandbox');
  const names = [
    'CommandValidator',
    'DEFAULT_BLOCKED_COMMANDS',
    'DEFAULT_BLOCKED_PATHS',
    'Sandbox',
    'SandboxError',
    'SandboxExecutor',
    'SandboxFileError',
    'containsShellMetacharacters',
    'createSandboxExecutor',
    'sandboxExec',
    'spawn',
  ];
  assert.deepEqual(Object.keys(required).sort(), names);
  for (const name of names) assert.equal(imported[name], required[name]);
});

test('the validator gives the reasons that callers match on', () => {
  const cases = [
    ['ls -la', {}, undefined],
    [' \t\n', {}, 'Empty command'],
    ...['a; b', 'a | b', 'a &', 'a `b`', 'a > b', 'a < b', 'a $(b)', 'a ${b', 'echo ";"'].map(
      (command) => [command, {}, SHELL],
    ),
    ['echo $HOME ) $(', {}, undefined],
    ['rm x; y', { allowedCommands: ['ls'] }, SHELL],
    ['LS -l', { allowedCommands: ['ls'] }, undefined],
    ['"Rm" x', { allowedCommands: ['ls'] }, "Command 'Rm' not in allowlist"],
    ['/bin/ls', { allowedCommands: ['ls'] }, "Command '/bin/ls' not in allowlist"],
    ['ls', { allowedCommands: [] }, "Command 'ls' not in allowlist"],
    ['Curl x', ISOLATED, "Network command 'Curl' blocked in network-isolated mode"],
    ['curl x', { ...ISOLATED, allowedCommands: ['ls'] }, "Command 'curl' not in allowlist"],
    ['curl x', {}, undefined],
    ['CHOWN -r me /proc', {}, 'Blocked command pattern: chown -R'],
    ['echo asphalt', {}, 'Blocked command pattern: halt'],
    ['reboot', { blockedCommands: ['make'] }, undefined],
    ['cat /ETC/passwd', {}, 'Blocked path: /etc/passwd'],
    [`ls ${process.env.HOME}/.ssh`, {}, 'Blocked path: ~/.ssh'],
    ['ls ~/.ssh', {}, undefined],
    ['cat /etc/passwd', { blockedPaths: [] }, undefined],
  ];
  for (const [command, config, reason] of cases) {
    const expected = reason === undefined ? { valid: true } : { valid: false, reason };
    assert.deepEqual(new CommandValidator(config).validate(command), expected, command);
  }
});

test('wouldAllow agrees with execute', async () => {
  for (const mode of ['basic', 'strict', 'network-isolated']) {
    const executor = new SandboxExecutor({ mode });
    for (const command of ['', 'true', 'true; true', 'curl --version', 'ls /boot', 'echo reboot']) {
      const { allowed, reason } = executor.wouldAllow(command);
      const result = await executor.execute(command);
      assert.equal(result.success, allowed, `${mode}: ${command}: ${result.stderr}`);
      if (allowed) continue;
      const stderr = `Command rejected: ${reason}`;
      assert.deepEqual(result, { success: false, stdout: '', stderr, exitCode: 1, duration: 0 });
    }
  }
});

test('disabled runs nothing, until the mode is changed', async () => {
  const reason = 'Sandbox execution is disabled';
  assert.equal(createSandboxExecutor().getMode(), 'basic');
  const executor = createSandboxExecutor({ mode: 'disabled' });
  assert.deepEqual(executor.wouldAllow('true'), { allowed: false, reason });
  assert.deepEqual(await executor.execute('true'), {
    success: false,
    stdout: '',
    stderr: reason,
    exitCode: 1,
    duration: 0,
  });
  assert.equal((await executor.spawn(['true']).result).error, reason);
  executor.setMode('strict');
  assert.equal(executor.getMode(), 'strict');
  assert.equal((await executor.execute('true')).success, true);
});

test('without a shell, quotes group and nothing expands', async () => {
  const result = await sandboxExec(`printf [%s] "a b" 'c "d"' --e="f g" '' $HOME *`, {
    mode: 'strict',
  });
  assert.equal(result.stdout, '[a b][c "d"][--e=f g][][$HOME][*]');
  assert.equal((await sandboxExec('echo $HOME')).stdout, `${process.env.HOME}\n`);
});

test('a mistaken option fails by name, and an unrelated one is ignored', async () => {
  const cases = [
    [{ mode: 'strict', allowedHost: ['a.test'] }, /'allowedHost'; did you mean allowedHosts/],
    [{ allowed_hosts: [] }, /did you mean allowedHosts/],
    [{ timeoutMs: 5 }, /did you mean timeout/],
    [{ bestEffort: true }, /limits\.bestEffort/],
    [{ memory: '1g' }, /limits\.memory/],
    [{ limits: { mem: '1g' } }, /'limits\.mem'; use memory/],
    [{ limits: { bestEffort: 'no' } }, /limits\.bestEffort must be/],
    [{ allowedHosts: 'a.test' }, /allowedHosts must be an array/],
    [{ timeout: '5s' }, /timeout must be a number/],
  ];
  for (const [config, message] of cases) {
    assert.match((await sandboxExec('true', config)).error, message);
    assert.match((await imported.spawn(['true'], config).result).error, message);
    assert.match(new SandboxExecutor(config).wouldAllow('true').reason, message);
  }
  assert.match((await imported.spawn('ls', ['-l']).result).error, /argv must be an array/);
  const unrelated = { model: 'm', cmd: 'c', memory: true, verbose: true, timeout: null };
  assert.equal((await sandboxExec('true', unrelated)).success, true);
});

test('execute never rejects', async () => {
  const cases = [
    [undefined, {}],
    ['echo \0', {}],
    ['true', { cwd: '/no/such/place' }],
    ['true', { mode: 'network_isolated' }],
    ['true', { enforceCommands: true }],
    ['true', { timeout: -1 }],
  ];
  for (const [command, config] of cases) {
    const { success, exitCode, stderr, error } = await sandboxExec(command, config);
    assert.deepEqual([success, exitCode], [false, 1], JSON.stringify(config));
    assert.ok(stderr && error);
  }
});
