// Each backend under its real framework, driven by a scripted model.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

import { AIMessage } from '@langchain/core/messages';
import { fakeModel } from '@langchain/core/testing';
import { Runner, tool } from '@openai/agents';
import { Manifest, SandboxAgent } from '@openai/agents/sandbox';
import { assistantMessage, functionCall, ScriptedModel } from '@openai/agents/testing';
import { Sandbox } from 'cordon-sandbox';
import { CordonBackend } from 'cordon-sandbox/deepagents';
import { CordonSandboxClient } from 'cordon-sandbox/openai-agents';
import { BaseSandbox, createDeepAgent } from 'deepagents';

import { countProcesses, directoryWith } from './support.mjs';

const textOf = (output) => (typeof output === 'string' ? output : JSON.stringify(output));

test('deepagents: an agent writes, edits, runs and searches, and is confined', async (t) => {
  const [cwd, other] = [directoryWith(), directoryWith({ file: 'theirs' })];
  const backend = await CordonBackend.start({ cwd, allowedHosts: ['a.test'] });
  t.after(() => backend.close());
  assert.ok(backend instanceof BaseSandbox);
  const file_path = join(cwd, 'src/hello.sh');
  const steps = [
    ['write_file', { file_path, content: 'echo hello\n' }, /hello\.sh/],
    ['edit_file', { file_path, old_string: 'hello', new_string: 'goodbye' }, /1/],
    ['execute', { command: 'sh src/hello.sh; exit 3' }, /goodbye[^]*3/],
    ['read_file', { file_path }, /echo goodbye/],
    ['ls', { path: join(cwd, 'src') }, /hello\.sh/],
    ['grep', { pattern: 'goodbye', path: cwd }, /hello\.sh/],
    ['read_file', { file_path: join(other, 'file') }, /not found/],
    ['execute', { command: 'curl -s http://a.test/' }, /hello from a\.test/],
    ['execute', { command: 'curl -s http://b.test/' }, /cordon: blocked b\.test/],
    ['execute', { command: 'echo a\0b' }, /without a NUL[^]*126/],
    ['write_file', { file_path: join(cwd, 'a\0b'), content: '' }, /invalid_path/],
  ];
  const model = fakeModel();
  for (const [name, args] of steps) model.respondWithTools([{ name, args }]);
  model.respond(new AIMessage('done'));

  const agent = createDeepAgent({ model, backend });
  const { messages } = await agent.invoke({ messages: [{ role: 'user', content: 'work' }] });
  const results = messages.filter(({ type }) => type === 'tool');
  steps.forEach(([, , expected], index) => assert.match(textOf(results[index].content), expected));
  assert.equal(readFileSync(file_path, 'utf8'), 'echo goodbye\n');
});

test('deepagents: each file of a batch has its own error, and a command has limits', async (t) => {
  const limits = { timeout: 500, maxOutputSize: 4 };
  const backend = await CordonBackend.start({ cwd: directoryWith() }, limits);
  t.after(() => backend[Symbol.asyncDispose]());
  const data = Buffer.from([0, 255]);
  const sent = await backend.uploadFiles(['/usr/new', 'ok', '/tmp'].map((path) => [path, data]));
  const read = await backend.downloadFiles(['missing', 'ok', '/dev/zero']);
  assert.deepEqual(
    [...sent, ...read].map(({ error }) => error),
    ['permission_denied', null, 'is_directory', 'file_not_found', null, 'invalid_path'],
  );
  assert.deepEqual(read[1].content, data);
  const { output, exitCode, truncated } = await backend.execute('yes');
  assert.deepEqual([exitCode, truncated], [124, true]);
  assert.equal(output, 'y\ny\n\ncordon: the command timed out');
});

function scriptedAgent(steps, options = {}) {
  const calls = steps.map(([name, args], id) => [
    name === 'apply_patch'
      ? { type: 'apply_patch_call', callId: `c${id}`, status: 'completed', operation: args }
      : functionCall(name, args, { callId: `c${id}` }),
  ]);
  const model = new ScriptedModel([...calls, [assistantMessage('done')]]);
  return new SandboxAgent({ name: 'worker', model, ...options });
}

const runner = new Runner({ tracingDisabled: true });
const outputsOf = ({ newItems }) =>
  newItems.filter(({ type }) => type === 'tool_call_output_item').map((it) => textOf(it.output));

test('@openai/agents: the model hears why a command could not start', async () => {
  const agent = scriptedAgent([['exec_command', { cmd: 'pwd', workdir: 'missing' }]]);
  const client = new CordonSandboxClient();
  const result = await runner.run(agent, 'work', { sandbox: { client } });
  assert.match(outputsOf(result)[0], /code 126[^]*cannot enter \S*missing/);
});

test('@openai/agents: an agent runs, patches and types, and is confined', async () => {
  const [local, other] = [directoryWith({ 'sub/data': 'local' }), directoryWith({ file: 'x' })];
  const [time, diff] = ['600.18', '@@\n-one\n+two\n'];
  const steps = [
    ['exec_command', { cmd: 'cat a.txt copy/sub/data; echo $A' }, /code 0\n[^]*one\nlocalset/],
    ['apply_patch', { type: 'update_file', path: 'a.txt', moveTo: 'b.txt', diff }, /^$/],
    ['apply_patch', { type: 'create_file', path: 'd/new', diff: '+new' }, /^$/],
    ['apply_patch', { type: 'delete_file', path: 'copy/sub/data' }, /^$/],
    ['apply_patch', { type: 'create_file', path: '/usr/new', diff: '+new' }, /read-only/],
    ['exec_command', { cmd: 'cat ../b.txt new; ls ../a.txt', workdir: 'd' }, /two\nnew[^]*No such/],
    ['exec_command', { cmd: 'read a; echo got $a', tty: true, yield_time_ms: 0 }, /session ID 3/],
    ['write_stdin', { session_id: 3, chars: 'it\n', yield_time_ms: 60_000 }, /code 0\n[^]*got it/],
    ['exec_command', { cmd: `cat ${other}/file` }, /No such file/],
    ['exec_command', { cmd: 'curl -s http://a.test/' }, /hello from a\.test/],
    ['exec_command', { cmd: 'curl -s http://b.test/' }, /cordon: blocked b\.test/],
    ['exec_command', { cmd: 'seq 100000', max_output_tokens: 10 }, /dropped[^]{0,30}100000\n$/],
    ['exec_command', { cmd: `sleep ${time}`, yield_time_ms: 0 }, /Process running/],
  ];
  const defaultManifest = new Manifest({
    entries: {
      'a.txt': { type: 'file', content: 'one\n' },
      copy: { type: 'local_dir', src: local },
    },
    environment: { A: 'set' },
  });
  const sandbox = { client: new CordonSandboxClient({ allowedHosts: ['a.test'] }) };
  const agent = scriptedAgent(steps, { defaultManifest });
  const outputs = outputsOf(await runner.run(agent, 'work', { sandbox, maxTurns: 20 }));
  steps.forEach(([, , expected], index) => assert.match(outputs[index], expected));
  assert.ok(existsSync(join(local, 'sub/data')));
  assert.equal(countProcesses(time), 0);
});

test('@openai/agents: a run that waits for an approval keeps its sandbox', async () => {
  const parameters = { type: 'object', properties: {}, required: [], additionalProperties: false };
  const gate = { name: 'gate', description: '', parameters, needsApproval: true };
  const agent = scriptedAgent(
    [
      ['exec_command', { cmd: 'echo kept >file' }],
      ['gate', {}],
      ['exec_command', { cmd: 'cat file' }],
    ],
    { tools: [tool({ ...gate, execute: () => 'open' })] },
  );
  const sandbox = { client: new CordonSandboxClient() };
  const { state, interruptions } = await runner.run(agent, 'work', { sandbox });
  state.approve(interruptions[0]);
  assert.match(outputsOf(await runner.run(agent, state, { sandbox })).at(-1), /kept/);
});

test('@openai/agents: a session of your own, with files, archives and ports', async (t) => {
  const cwd = directoryWith({ 'd/host': 'host' });
  const client = new CordonSandboxClient({ exposedPorts: [8000] });
  const entries = { scratch: { type: 'file', content: '', ephemeral: true } };
  const session = await client.create({ manifest: { entries }, options: { cwd } });
  const copy = await client.create();
  t.after(() => Promise.all([session.close(), copy.close()]));
  const agent = scriptedAgent([['exec_command', { cmd: 'printf "GIF89a" >image' }]]);
  await runner.run(agent, 'work', { sandbox: { session } });
  assert.equal(readFileSync(join(cwd, 'image'), 'utf8'), 'GIF89a');
  assert.equal((await session.viewImage({ path: 'image' })).image.mediaType, 'image/gif');

  await session.materializeEntry({ path: 'd/added', entry: { type: 'dir' } });
  const archive = await session.persistWorkspace();
  const limited = copy.hydrateWorkspace(archive, { archiveLimits: { maxMembers: 2 } });
  await assert.rejects(limited, /maxMembers/);
  await copy.hydrateWorkspace(archive, { archiveLimits: { maxMembers: 9 } });
  assert.deepEqual(await copy.listDir({ path: 'd' }), [
    { name: 'added', path: 'd/added', type: 'dir' },
    { name: 'host', path: 'd/host', type: 'file' },
  ]);
  assert.equal(String(await copy.readFile({ path: 'd/host', maxBytes: 2 })), 'ho');
  assert.deepEqual(
    [await copy.pathExists('scratch'), await copy.directoryExists('d')],
    [false, true],
  );

  const cmd = 'exec python3 -u -m http.server 8000';
  let { output, sessionId } = await session.exec({ cmd, yieldTimeMs: 0 });
  while (!/Serving|exited/.test(output)) output += await session.writeStdin({ sessionId });
  const { host, port } = await session.resolveExposedPort(8000);
  assert.equal(await (await fetch(`http://${host}:${port}/d/host`)).text(), 'host');
  await assert.rejects(session.resolveExposedPort(8001), /exposedPorts/);
  const ending = { sessionId, chars: '\u0003', yieldTimeMs: 60_000 };
  assert.match(await session.writeStdin(ending), /Process exited/);

  await assert.rejects(session.exec({ cmd: 'true', runAs: 'root' }), /runAs/);
  await assert.rejects(client.create({ manifest: { users: [{ name: 'ada' }] } }), /one user/);
  await session.stop();
  await assert.rejects(Sandbox.connect(session.sandbox.name), { code: 'not-found' });
});

test('under require, the backends use that copy of their frameworks', async () => {
  const require = createRequire(import.meta.url);
  const { prototype } = require('cordon-sandbox/deepagents').CordonBackend;
  assert.ok(prototype instanceof require('deepagents').BaseSandbox);
  const session =
    await new (require('cordon-sandbox/openai-agents').CordonSandboxClient)().create();
  await session.close();
  assert.ok(session.state.manifest instanceof require('@openai/agents/sandbox').Manifest);
});

test('the approval example asks, and obeys', () => {
  const example = fileURLToPath(new URL('../../examples/approval.mjs', import.meta.url));
  const agent = ['sh', '-c', 'curl -s http://a.test/; curl -s http://b.test/ || true'];
  assert.equal(
    execFileSync(process.execPath, [example, ...agent], { input: 'y\nn\n', encoding: 'utf8' }),
    'Allow a.test:80? [y/N]\nAllow b.test:80? [y/N]\nhello from a.test\nRefused: b.test:80\n',
  );
});
