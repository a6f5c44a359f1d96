import assert from 'node:assert/strict';
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';

import { sandboxExec, spawn } from 'cordon-sandbox';

import { directoryWith, loopbackServer, setVariable } from './support.mjs';

const CLIENT = {
  'get.js': `require('http').get(process.argv[2], (response) => response.pipe(process.stdout))
    .on('error', (error) => { console.log(error.code); process.exitCode = 1; });`,
};

test('GHSA-gqmf-56h7-rrpf: network-isolated does not reach the host, and basic does', async (t) => {
  const server = await loopbackServer(t);
  const cwd = directoryWith(CLIENT);
  const command = `node get.js http://127.0.0.1:${server.port}/`;
  const isolated = await sandboxExec(command, { cwd, mode: 'network-isolated' });
  assert.equal(isolated.stdout, 'ECONNREFUSED\n', isolated.stderr);
  assert.equal(server.connections, 0);
  assert.equal((await sandboxExec(command, { cwd })).stdout, 'from the host');
  const allowedPrivateHosts = [`localhost:${server.port}`];
  const opened = await sandboxExec(command, { cwd, mode: 'network-isolated', allowedPrivateHosts });
  assert.equal(opened.stdout, 'from the host', opened.stderr);
});

test('a secret opens its host alone, and the command sees only a placeholder', async (t) => {
  setVariable(t, 'KEY', 'the-value-of-the-caller');
  const command = `sh -c 'printenv KEY; curl -s https://a.test/ https://b.test/'`;
  for (const mode of ['basic', 'strict']) {
    for (const [env, length] of [
      [{}, 23],
      [{ KEY: 'that-of-the-call' }, 16],
    ]) {
      const config = { cwd: directoryWith(), mode, env, allowShell: true, secrets: ['KEY@a.test'] };
      const { stdout, stderr } = await sandboxExec(command, config);
      assert.match(stdout, new RegExp(`^[0-9a-f]{${length}}\\nhello from a.test\\n$`), stderr);
    }
  }
  const unrelated = await sandboxExec('true', { secrets: { of: 'an agent' }, secret: 'x' });
  assert.equal(unrelated.exitCode, 0, unrelated.stderr);
});

test('allowedHosts and profiles open only their hosts, in any mode', async () => {
  const cwd = directoryWith({ 'a.json': '{"version": 1, "network": {"allow": ["a.test"]}}' });
  for (const mode of ['network-isolated', 'basic', 'strict']) {
    for (const grant of [{ allowedHosts: ['a.test'] }, { profile: join(cwd, 'a.json') }]) {
      const result = await sandboxExec('curl -s http://a.test/ http://b.test/', {
        cwd,
        mode,
        ...grant,
      });
      assert.equal(result.stdout, 'hello from a.test\n', result.stderr);
      assert.equal(result.stderr, '');
      assert.deepEqual(
        result.denied.map(({ host, reason }) => [host, reason]),
        [['b.test', 'not-listed']],
      );
    }
    assert.equal(
      (await sandboxExec('curl -s http://a.test/', { mode, allowedHosts: [] })).stdout,
      '',
    );
  }
});

test('GHSA-cv3g-hj65-pcfh: with commands enforced, find -exec starts nothing else', async () => {
  const command = 'find . -maxdepth 0 -exec touch escaped {} +';
  const allowedCommands = ['find', 'not-installed'];
  for (const [config, escapes] of [
    [{}, true],
    [{ mode: 'strict' }, false],
    [{ enforceCommands: true }, false],
  ]) {
    const cwd = directoryWith();
    const result = await sandboxExec(command, { cwd, allowedCommands, ...config });
    assert.equal(existsSync(join(cwd, 'escaped')), escapes, result.stderr);
    assert.equal(result.error, undefined);
  }
});

test('GHSA-vjv9-7m7j-h833: a shell chains only allowed commands', async () => {
  const config = { cwd: directoryWith(), allowedCommands: ['echo', 'tr'] };
  const command = 'echo a | tr a b; touch escaped';
  assert.match((await sandboxExec(command, config)).stderr, /^Command rejected/);
  assert.equal((await sandboxExec(command, { ...config, allowShell: true })).stdout, 'b\n');
  assert.ok(!existsSync(join(config.cwd, 'escaped')));
  await sandboxExec(command, { ...config, allowShell: true, allowedCommands: ['echo', 'touch'] });
  assert.ok(existsSync(join(config.cwd, 'escaped')));
});

test('cwd and writablePaths are writable, and other files only readable', async () => {
  const [cwd, other] = [directoryWith(), directoryWith({ file: 'readable' })];
  assert.equal((await sandboxExec(`cat ${other}/file`, { cwd })).stdout, 'readable');
  await sandboxExec(`touch here ${other}/there`, { cwd });
  assert.ok(existsSync(join(cwd, 'here')) && !existsSync(join(other, 'there')));
  await sandboxExec(`touch ${other}/there`, { cwd, writablePaths: [other] });
  assert.ok(existsSync(join(other, 'there')));
});

test('the home directory is a writable cwd, without its secrets', async () => {
  mkdirSync(join(homedir(), '.ssh'), { recursive: true });
  writeFileSync(join(homedir(), '.ssh/key'), 'secret');
  // As /root is, for root.
  const config = { cwd: homedir(), blockedPaths: ['~', '~/.ssh'] };
  assert.equal((await sandboxExec('touch made', config)).stderr, '');
  assert.ok(existsSync(join(homedir(), 'made')));
  writeFileSync(join(homedir(), 'notes'), 'open');
  assert.equal((await sandboxExec('cat notes .ssh/key', config)).stdout, 'open');
});

test("the host's /tmp is out of view, bar a cwd there", async (t) => {
  const [cwd, other] = [
    directoryWith({ file: 'mine' }, '/tmp'),
    directoryWith({ file: 'theirs' }, '/tmp'),
  ];
  t.after(() => [cwd, other].forEach((path) => rmSync(path, { recursive: true })));
  assert.equal((await sandboxExec(`cat file ${other}/file`, { cwd })).stdout, 'mine');
});

test('a relative path or a script does not reach blockedPaths', async () => {
  const top = directoryWith({
    'vault/key': 'secret',
    'work/.env': 'secret',
    'work/read': 'cat ../vault/key .env',
  });
  const cwd = join(top, 'work');
  const read = async (blockedPaths) => (await sandboxExec('sh read', { cwd, blockedPaths })).stdout;
  assert.equal(await read([]), 'secretsecret');
  assert.equal(await read([join(top, 'vault'), '.env']), '');
  assert.equal(await read([top]), 'secret', 'an ancestor is hidden around cwd');
});

test('programs still find a /proc and a passwd, and toolchains in the home directory run', async (t) => {
  const home = directoryWith({ 'bin/tool': '#!/bin/sh\ncat /proc/1/comm; whoami\n' }, homedir());
  setVariable(t, 'PATH', `${home}/bin:${process.env.PATH}`);
  const result = await sandboxExec('tool');
  assert.match(result.stdout, /^cordon.*\n\w+\n$/, result.stderr);
  assert.equal(result.stderr, '');
});

test('strict has the minimal environment and filter, and basic the inherited one', async (t) => {
  setVariable(t, 'INHERITED', 'yes');
  const env = { EXTRA: 'two\nlines, "$HOME" ~' };
  const variables = async (mode) => {
    const { stdout } = await sandboxExec('env -0', { mode, env });
    return Object.fromEntries(
      stdout
        .split('\0')
        .filter(Boolean)
        .map((pair) => pair.split(/=(.*)/s)),
    );
  };
  const { HOME, USER } = process.env;
  assert.deepEqual(await variables('strict'), {
    PATH: '/usr/local/bin:/usr/bin:/bin',
    HOME,
    USER,
    SHELL: '/bin/sh',
    TERM: 'dumb',
    ...env,
  });
  const basic = await variables('basic');
  assert.deepEqual([basic.INHERITED, basic.EXTRA, basic.USER], ['yes', env.EXTRA, USER]);
  assert.equal((await sandboxExec('unshare -U true')).success, true);
  assert.match((await sandboxExec('unshare -U true', { mode: 'strict' })).stderr, /not permitted/);
});

test('env acts on the command alone, and is in no argument list', async () => {
  const preloaded = await sandboxExec('true', { mode: 'strict', env: { LD_PRELOAD: 'absent.so' } });
  assert.equal(preloaded.stderr.match(/absent\.so/g).length, 1, 'one loader complains, not two');
  const child = spawn(['cat'], { env: { TOKEN: 'hunter2' } });
  const cordon = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').trim();
  // The file is empty until the kernel has finished the exec.
  let commandLine = '';
  while (commandLine === '') commandLine = readFileSync(`/proc/${cordon}/cmdline`, 'utf8');
  child.stdin.end();
  await child.result;
  assert.match(commandLine, /--env-all/);
  assert.doesNotMatch(commandLine, /hunter2/);
});

test('a command cannot replace the binary that confines the next', async (t) => {
  const cwd = directoryWith({ 'node_modules/other': '' });
  const binary = join(cwd, 'node_modules/cordon');
  copyFileSync(process.env.CORDON_BIN, binary);
  setVariable(t, 'CORDON_BIN', binary);
  await sandboxExec('mv node_modules moved; rm -rf node_modules', { cwd, allowShell: true });
  assert.ok(existsSync(binary) && !existsSync(join(cwd, 'node_modules/other')));
});

test('limits reach the sandbox', async () => {
  const limits = { memory: '256m', pids: 64, bestEffort: true };
  const { report, stderr } = await sandboxExec('true', { limits });
  assert.deepEqual(
    [report?.limits.memory.value, report?.limits.pids.value],
    [256 << 20, 64],
    stderr,
  );
});
