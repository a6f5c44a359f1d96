// tests/python/test_sandbox.py has the same cases, under the same names.

import assert from 'node:assert/strict';
import { spawn as spawnOutside } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { Sandbox } from 'cordon-sandbox';

import { countProcesses, directoryWith, until } from './support.mjs';

async function started(t, options = {}) {
  const box = await Sandbox.start({ cwd: directoryWith(), ...options });
  t.after(() => box.stop());
  return box;
}

/** A time to sleep for, by which the process can be counted. */
const marker = () => `600.${randomBytes(4).readUInt32BE()}`;
const fetches = async (box, host) => (await box.exec(['curl', '-sS', `http://${host}/`])).success;

test('commands share one sandbox', async (t) => {
  const box = await started(t, { env: { A: 'start', B: 'start' } });
  const first = await box.exec('echo kept >/tmp/f; echo out; echo err >&2; exit 125');
  assert.deepEqual([first.exitCode, first.stdout, first.stderr], [125, 'out\n', 'err\n']);
  const options = { cwd: '/tmp', env: { B: 'call' }, input: 'input' };
  assert.equal((await box.exec('cat f -; echo $A $B', options)).stdout, 'kept\ninputstart call\n');
  assert.equal((await box.exec(['echo', '$A;', 'é'])).stdout, '$A; é\n');
  assert.equal((await box.exec('echo 1; echo 2 >&2', { mergeOutput: true })).stdout, '1\n2\n');
  const killed = await box.exec('kill -TERM $$');
  assert.deepEqual([killed.exitCode, killed.signal], [143, 15]);
  const missing = await box.exec(['no-such-program']);
  assert.equal(missing.exitCode, 127);
  assert.match(missing.error, /no-such-program/);
});

test('a tenant sees no other directory', async (t) => {
  const other = join(directoryWith({ file: 'theirs' }), 'file');
  const box = await started(t);
  assert.match((await box.exec(['cat', other])).stderr, /No such file/);
  await assert.rejects(box.readFile(other), { kind: 'missing' });
  const granted = await started(t, { readablePaths: [other] });
  assert.equal(String(await granted.readFile(other)), 'theirs');
});

test('binary and 100 MB files', async (t) => {
  const box = await started(t);
  const every = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  for (const data of [Buffer.alloc(100_000_000, randomBytes(9973)), every, Buffer.alloc(0)]) {
    await box.writeFile('/tmp/new/file', data);
    const sum = createHash('md5').update(data).digest('hex');
    assert.equal((await box.exec('md5sum </tmp/new/file')).stdout, `${sum}  -\n`);
    assert.ok(data.equals(await box.readFile('/tmp/new/file')));
  }
  assert.ok(every.equals((await box.exec(['cat'], { input: every })).stdoutBytes));
});

test('files are listed, described and removed', async (t) => {
  const cwd = directoryWith();
  const box = await started(t, { cwd });
  await box.writeFile('a b\nc', 'four', { mode: 0o750 });
  await box.mkdir('d/e');
  await box.exec('ln -s d link; mkfifo pipe');
  const entries = await box.list();
  assert.deepEqual(
    entries.map(({ name, type }) => `${name} ${type}`),
    ['a b\nc file', 'd directory', 'link link', 'pipe other'],
  );
  assert.deepEqual([entries[0].size, entries[0].mode], [4, 0o750]);
  assert.equal((await box.stat('link')).type, 'directory');
  assert.equal(readFileSync(join(cwd, 'a b\nc'), 'utf8'), 'four');
  await assert.rejects(box.remove('d'), { code: 'ENOTEMPTY' });
  for (const path of ['link', 'd/e', 'd', 'pipe', 'a b\nc']) await box.remove(path);
  assert.deepEqual(await box.list(), []);
});

test('file calls need no program', async (t) => {
  const box = await started(t, { allowedCommands: ['true'] });
  assert.equal((await box.exec(['cat'])).exitCode, 126);
  await box.writeFile('file', 'text');
  assert.equal(String(await box.readFile('file')), 'text');
  assert.equal((await box.list()).length, 1);
});

test('output past a stated cap', async (t) => {
  const box = await started(t);
  const flood = await box.exec('head -c 20000000 /dev/zero; echo done >&2');
  assert.deepEqual([flood.stdout.length, flood.stderr, flood.truncated], [1 << 20, 'done\n', true]);
  const cut = await box.exec(['printf', 'aé'], { maxOutputSize: 2 });
  assert.deepEqual([cut.stdout, cut.truncated], ['a', true]);
  assert.equal((await box.exec(['printf', 'aé'], { maxOutputSize: 3 })).truncated, false);
  const before = process.memoryUsage().arrayBuffers;
  let peak = before;
  const watch = setInterval(() => (peak = Math.max(peak, process.memoryUsage().arrayBuffers)), 20);
  const mixed = 'import os\nfor _ in range(4000): os.write(1, b"x"); os.write(2, bytes(60000))';
  assert.equal((await box.exec(['python3', '-c', mixed])).stdout.length, 4000);
  clearInterval(watch);
  assert.ok(peak - before < 150e6, 'what is dropped is not held by what is kept');
  await box.exec('truncate -s 1T /tmp/huge; printf abc >small');
  await assert.rejects(box.readFile('/tmp/huge'), { kind: 'too-large' });
  await assert.rejects(box.readFile('small', { maxSize: 2 }), { kind: 'too-large' });
  assert.equal(String(await box.readFile('small', { maxSize: 3 })), 'abc');
});

test('a time-out ends the children and leaves the sandbox usable', async (t) => {
  const box = await started(t);
  const [server, child] = [marker(), marker()];
  await box.exec(`sleep ${server} &`);
  const line = `setsid sleep ${child} & sleep ${child}`;
  const { timedOut, exitCode } = await box.exec(line, { timeout: 300 });
  assert.deepEqual([timedOut, exitCode], [true, 124]);
  await until(() => countProcesses(child) === 0 && countProcesses(server) === 1);
  assert.equal((await box.exec('echo usable')).stdout, 'usable\n');
});

test('a cancelled call ends its command', async (t) => {
  const box = await started(t);
  const [time, controller] = [marker(), new AbortController()];
  const call = box.exec(`sleep ${time} & sleep ${time}`, { signal: controller.signal });
  await until(() => countProcesses(time) === 2);
  controller.abort();
  await assert.rejects(call, { name: 'AbortError' });
  await until(() => countProcesses(time) === 0);
  const { signal } = controller;
  await assert.rejects(box.writeFile('new', '', { signal }), { name: 'AbortError' });
  await assert.rejects(Sandbox.start({ signal }), { name: 'AbortError' });
  assert.deepEqual(await box.list(), []);
});

test('distinct errors for a missing, forbidden or non-regular file', async (t) => {
  const box = await started(t, { cwd: directoryWith({ hidden: 'x' }), blockedPaths: ['hidden'] });
  await box.exec('touch closed; chmod 0 closed');
  const kinds = {
    missing: ['nothing', 'closed/below'],
    forbidden: ['closed', 'hidden'],
    'not-regular': ['/tmp', '/dev/zero'],
  };
  for (const [kind, paths] of Object.entries(kinds)) {
    for (const path of paths) await assert.rejects(box.readFile(path), { kind, path });
  }
  // The refusal comes while most of this is unsent.
  const data = Buffer.alloc(10_000_000);
  for (const path of ['/usr/new', '/usr/new/below', 'closed']) {
    await assert.rejects(box.writeFile(path, data), { kind: 'forbidden', path });
  }
  await assert.rejects(box.writeFile('/tmp', data), { kind: 'not-regular' });
  await assert.rejects(box.list('nothing'), { kind: 'missing', code: 'ENOENT' });
});

test('a planted link or FIFO neither escapes nor hangs', async (t) => {
  const outside = join(directoryWith({ file: 'secret' }), 'file');
  const box = await started(t);
  await box.exec(`ln -s ${outside} out; mkfifo pipe; ln -s loop loop; echo inside >f; ln -s f in
    ln -s /proc/self/mem memory; ln -s /proc/self/exe program; ln -s /dev/stdin input`);
  const kinds = { out: 'missing', pipe: 'not-regular', loop: 'not-regular' };
  for (const [path, kind] of Object.entries(kinds)) {
    await assert.rejects(box.readFile(path), { kind });
    await assert.rejects(box.writeFile(path, 'changed'), { kind });
  }
  for (const path of ['memory', 'program', 'input']) {
    await assert.rejects(box.readFile(path), { name: 'SandboxFileError' });
    await assert.rejects(box.writeFile(path, 'changed'), { name: 'SandboxFileError' });
  }
  assert.equal(readFileSync(outside, 'utf8'), 'secret');
  assert.equal(String(await box.readFile('in')), 'inside\n');
});

test('a sandbox that dies mid-call', async (t) => {
  for (const end of [(box) => process.kill(box.pid, 'SIGKILL'), (box) => box.stop()]) {
    const [box, time] = [await started(t), marker()];
    const refusal = assert.rejects(box.exec(['sleep', time]), { code: 'ended' });
    await until(() => countProcesses(time) === 1);
    await end(box);
    await refusal;
    await assert.rejects(box.readFile('file'), { code: 'ended' });
    await until(() => countProcesses(time) === 0);
  }
});

test('a caller that is killed leaves nothing', async () => {
  const [time, cwd] = [marker(), directoryWith()];
  const script = `require(process.argv[1]).Sandbox.start({ name: 'orphan' }).then(async (box) => {
    await box.exec('sleep ${time} &');
    console.log(box.pid);
    await box.exec('sleep ${time}');
  })`;
  const entry = createRequire(import.meta.url).resolve('cordon-sandbox');
  const caller = spawnOutside(process.execPath, ['-e', script, entry], { cwd });
  const pid = Number(await once(caller.stdout, 'data'));
  await until(() => countProcesses(time) === 2);
  caller.kill('SIGKILL');
  await until(() => countProcesses(time) === 0 && !existsSync(`/proc/${pid}/fd/0`));
  await assert.rejects(Sandbox.connect('orphan'), { code: 'not-found' });
  await (await Sandbox.start({ name: 'orphan', cwd })).stop();
});

test('a detached sandbox is found by name', async (t) => {
  const script = `require(process.argv[1]).Sandbox.start({ name: 'kept', detached: true })
    .then((box) => box.writeFile('/tmp/f', 'kept').then(() => box.close()))`;
  const entry = createRequire(import.meta.url).resolve('cordon-sandbox');
  const options = { cwd: directoryWith(), stdio: 'inherit' };
  const [status] = await once(spawnOutside(process.execPath, ['-e', script, entry], options), 'close');
  assert.equal(status, 0);
  const box = await Sandbox.connect('kept');
  await box[Symbol.asyncDispose]();
  assert.equal(String(await box.readFile('/tmp/f')), 'kept');
  await assert.rejects(Sandbox.start({ name: 'kept' }), { code: 'start-failed' });
  await box.stop();

  // The handle of a sandbox that has ended must not lead to the next of its name.
  const next = await started(t, { name: 'kept' });
  await assert.rejects(box.exec('true'), { code: 'ended' });
  await next[Symbol.asyncDispose]();
  await assert.rejects(Sandbox.connect('kept'), { code: 'not-found' });
});

test('spawn streams, and takes signals', async (t) => {
  const box = await started(t);
  const cat = box.spawn(['cat']);
  cat.stdin.write('first');
  assert.equal(String(await once(cat.stdout, 'data')), 'first');
  const rest = text(cat.stdout);
  cat.stdin.end('x'.repeat(5_000_000));
  assert.deepEqual([(await rest).length, (await cat.result).exitCode], [5_000_000, 0]);

  for (const [signal, exitCode] of Object.entries({ SIGTERM: 143, SIGKILL: 137 })) {
    const deaf = box.spawn(['sleep', '600']);
    deaf.stdin.write(Buffer.alloc(5_000_000));
    deaf.kill(signal);
    assert.equal((await deaf.result).exitCode, exitCode);
  }
});

test('a command ends although its output is unread', async (t) => {
  const box = await started(t);
  const flooding = async (options) => {
    const command = box.spawn(['yes'], options);
    const { stdout } = command;
    await until(() => stdout.readableLength >= stdout.readableHighWaterMark);
    return command;
  };
  assert.ok((await box.spawn(['yes'], { timeout: 300 }).result).timedOut);
  const killed = await flooding();
  killed.kill();
  assert.equal((await killed.result).signal, 15);
  assert.ok(killed.stdout.readableLength < 4_000_000);

  const [left, disposed, stopped] = [await flooding(), await flooding(), await flooding()];
  left.stdout.destroy();
  assert.equal((await left.result).signal, 13);
  await disposed[Symbol.asyncDispose]();
  assert.equal((await disposed.result).signal, 9);
  await box.stop();
  await assert.rejects(stopped.result, { code: 'ended' });
});

test('a command outlives its dropped handle', async (t) => {
  const box = await started(t);
  await box.exec('mkfifo /tmp/in /tmp/out');
  box.spawn('read a </tmp/in; echo $a >/tmp/out');
  const result = await box.exec('echo alive >/tmp/in; cat /tmp/out', { timeout: 30_000 });
  assert.equal(result.stdout, 'alive\n');
});

test('stop tells what cordon says at the end', async (t) => {
  for (const detached of [false, true]) {
    const box = await started(t, { detached });
    await box.writeFile('.envrc', 'planted');
    assert.deepEqual(box.notes, []);
    await box.stop();
    assert.match(box.notes.join(), /\.envrc appeared/);
    const losing = await started(t, { detached, flags: ['--report=/dev/full'] });
    await assert.rejects(losing.stop(), { code: 'failed', message: /cannot write --report/ });
  }
  const killed = await started(t, { detached: true });
  process.kill(killed.pid, 'SIGKILL');
  await assert.rejects(killed.exec('sleep 600'), { code: 'ended' });
  await killed.stop();
});

test('a handle never leads to the next sandbox of its name', async (t) => {
  const first = await started(t, { name: 'reused' });
  const stale = await Sandbox.connect('reused');
  await first.stop();
  const next = await started(t, { name: 'reused' });
  await assert.rejects(stale.exec('true'), { code: 'ended' });
  await stale.stop();
  assert.ok((await next.exec('true')).success);
});

test('a file call takes tilde for HOME, and refuses a mode that is not one', async (t) => {
  const box = await started(t);
  await box.writeFile('~/d/f', 'home');
  await box.writeFile('~f', 'here');
  assert.equal((await box.exec('cat ~/d/f; ls')).stdout, 'home~f\n');
  await assert.rejects(box.mkdir('~f'), { code: 'EEXIST' });
  for (const mode of [644, 0o4755, 1.5]) {
    await assert.rejects(box.writeFile('~f', '', { mode }), /mode must be an octal/);
  }
  assert.equal(String(await box.readFile('~f')), 'here');
});

test('arguments are taken as meant, or refused by their own names', async (t) => {
  const env = { A: 'set', B: undefined };
  const box = await started(t, { env, publish: [8000], timeout: Infinity });
  assert.match(box.urls[8000], /^http/);
  const { stdout } = await box.exec('echo $A$B \ud800', { env, timeout: Infinity });
  assert.equal(stdout, 'set \ufffd\n');
  assert.match((await box.exec(['no-such-program'])).error, /readablePaths/);
  await assert.rejects(box.exec('true', { pty: { rows: 5, cols: 9 } }), /'pty.cols'/);
  await assert.rejects(box.allow('localhost:1'), /allow\('localhost:1', {private: true}\)/);
  await assert.rejects(box.deny(), /the rules must be/);
  await assert.rejects(started(t, { secretValues: { KEY: 'value' } }), /KEY is unused/);
  await assert.rejects(Sandbox.connect(box.name, { onAsk: () => true }), /asks nothing/);
  const asking = await started(t, { flags: ['--ask'] });
  assert.ok(await fetches(await Sandbox.connect(asking.name, { onAsk: () => true }), 'a.test'));
});

test('spawn gives a terminal', async (t) => {
  const box = await started(t);
  const shell = box.spawn('stty size; read a; stty size', { pty: { rows: 10, columns: 20 } });
  assert.match(String(await once(shell.stdout, 'data')), /^10 20/);
  const rest = text(shell.stdout);
  shell.resize(30, 40);
  shell.stdin.write('\n');
  assert.match(await rest, /30 40/);
  assert.ok((await box.exec('test -t 1 && cat', { pty: true })).success);
});

test('allow and deny take effect, and are events', async (t) => {
  const box = await started(t, { allowedHosts: ['a.test'] });
  const events = box.events();
  const { denied } = await box.exec(['curl', '-s', 'http://b.test/']);
  assert.deepEqual([denied[0].host, denied[0].reason], ['b.test', 'not-listed']);
  await box.allow('b.test');
  assert.ok(await fetches(box, 'b.test'));
  await box.deny(['b.test']);
  assert.deepEqual([await fetches(box, 'a.test'), await fetches(box, 'b.test')], [true, false]);
  await assert.rejects(box.allow('b.test'), { name: 'SandboxError' });
  await box.stop();
  const verdicts = [];
  for await (const { event, host, verdict } of events) {
    if (event === 'network' && host === 'b.test' && verdicts.at(-1) !== verdict)
      verdicts.push(verdict);
  }
  assert.deepEqual(verdicts, ['denied', 'allowed', 'denied']);
});

test('a callback answers questions, and a failing one refuses', async (t) => {
  const asked = [];
  const onAsk = ({ host, port }) => {
    asked.push(`${host}:${port}`);
    if (host === 'fails.test') throw new Error('as this test intends');
    return { 'yes.test': true, 'no.test': false, 'vague.test': 'no' }[host];
  };
  const box = await started(t, { onAsk });
  const hosts = ['yes.test', 'no.test', 'vague.test', 'fails.test', 'yes.test'];
  for (const host of hosts) assert.equal(await fetches(box, host), host === 'yes.test');
  assert.deepEqual(asked, ['yes.test:80', 'no.test:80', 'vague.test:80', 'fails.test:80']);
});

test('a secret stays outside', async (t) => {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers.authorization);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  const host = `localhost:${server.address().port}`;
  const box = await started(t, {
    secrets: [`KEY@http://${host}/`],
    secretValues: { KEY: 'the-real-value-0123456789' },
    allowedPrivateHosts: [host],
  });
  const { stdout } = await box.exec(`env; curl -sS -H "Authorization: $KEY" http://${host}/`);
  assert.doesNotMatch(stdout, /the-real-value/);
  assert.deepEqual(seen, ['the-real-value-0123456789']);
});

test('changes wait in a draft', async (t) => {
  const cwd = directoryWith({ old: 'old\n', both: 'old\n', '.envrc': 'old\n' });
  const onHost = (name) => readFileSync(join(cwd, name), 'utf8');
  const paths = (changes) => changes.map(({ path }) => path).sort();
  const box = await started(t, { cwd, workspace: 'review' });
  for (const name of ['old', 'both', '.envrc']) await box.writeFile(name, 'new\n');
  const { changes, patch, complete } = await box.diff();
  assert.deepEqual(paths(changes), ['.envrc', 'both', 'old']);
  assert.ok(complete && patch.includes('\n-old\n+new\n'));
  writeFileSync(join(cwd, 'both'), 'the host\n');
  await assert.rejects(box.apply(), { code: 'conflict', message: /both/ });
  assert.equal(onHost('old'), 'old\n');
  assert.deepEqual(paths(await box.discard({ paths: ['both'] })), ['both']);
  const { applied, held } = await box.apply();
  assert.deepEqual([paths(applied), paths(held)], [['old'], ['.envrc']]);
  assert.deepEqual(['old', 'both', '.envrc'].map(onHost), ['new\n', 'the host\n', 'old\n']);
  await assert.rejects((await started(t)).diff(), /no draft/);
});

test('a named draft that was applied has no more changes', async (t) => {
  const box = await started(t, { cwd: directoryWith(), draft: 'fix' });
  await box.writeFile('new', '', { timeout: 0 });
  assert.equal((await box.apply()).applied.length, 1);
  const { changes, patch, complete } = await box.diff();
  assert.deepEqual([changes, patch, complete], [[], '', true]);
  assert.deepEqual([(await box.apply()).applied, await box.discard()], [[], []]);
});

test('a mistake in the options is named', async (t) => {
  const cases = [
    [{ deniedHost: ['a.test'] }, /unknown option 'deniedHost'/],
    [{ allowedHosts: 'a.test' }, /allowedHosts must be an array/],
    [{ allowedHosts: ['10.0.0.5'] }, /allowedHosts: .* allowedPrivateHosts/],
    [{ allowedCommands: [] }, /allowedCommands is empty/],
    [{ limits: { memory: 'lots' } }, /limits\.memory: /],
    [{ cwd: '/no/such/place' }, /cwd \/no\/such\/place/],
    [{ env: { 'A B': '1' } }, /^env\.A B: /],
  ];
  for (const [options, message] of cases) await assert.rejects(Sandbox.start(options), { message });
  const box = await started(t, { cwd: '/' });
  assert.match(box.notes.join(), /workspace/);
  await assert.rejects(box.exec('true', { timeoutMs: 1 }), /unknown option 'timeoutMs'/);
  await assert.rejects(box.exec([]), { code: 'invalid' });
  await assert.rejects(box.exec(['echo', 'a\0b']), { code: 'invalid' });
  await assert.rejects(box.readFile('a\0b'), { code: 'invalid' });
});
