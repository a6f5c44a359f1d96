// Installs the package both ways into an empty folder outside the checkout. Runs outside the lab,
// since an install from git fetches TypeScript through npm.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';

const checkout = fileURLToPath(new URL('../..', import.meta.url));
const build = process.env.BUILD;

function run(cwd, [program, ...args], env = {}) {
  const options = {
    cwd,
    env: { ...process.env, CORDON_BIN: '', ...env },
    encoding: 'utf8',
    stdio: 'pipe',
  };
  return execFileSync(program, args, options).trim();
}

function emptyProject(t) {
  const project = mkdtempSync(join(tmpdir(), 'cordon-npm-'));
  t.after(() => rmSync(project, { recursive: true }));
  writeFileSync(join(project, 'package.json'), '{"private": true}');
  return project;
}

function expectWorkingPackage(project) {
  const use =
    "sandboxExec('echo hello', { mode: 'network-isolated' }).then((r) => console.log(r.stdout + r.stderr));";
  writeFileSync(
    join(project, 'use.cjs'),
    `const { sandboxExec } = require('cordon-sandbox'); ${use}`,
  );
  writeFileSync(join(project, 'use.mjs'), `import { sandboxExec } from 'cordon-sandbox'; ${use}`);
  for (const file of ['use.cjs', 'use.mjs']) assert.equal(run(project, ['node', file]), 'hello');

  const installed = readdirSync(join(project, 'node_modules')).filter(
    (name) => !name.startsWith('.'),
  );
  assert.deepEqual(installed, ['cordon-sandbox']);
  const headers = run(project, ['readelf', '--dynamic', 'node_modules/cordon-sandbox/dist/cordon']);
  for (const [, library] of headers.matchAll(/NEEDED.*\[(.*)\]/g)) {
    assert.match(
      library,
      /^(libc|libm|libresolv|ld-linux[-\w]*)\.so/,
      'it needs only the C library',
    );
  }
}

/** Configures the install's build like the one under test, so that ccache has its objects. */
function sameCompilerCalls(project) {
  const cache = readFileSync(join(build, 'CMakeCache.txt'), 'utf8');
  const settings = cache.matchAll(
    /^(CMAKE_BUILD_TYPE|CMAKE_CXX_COMPILER_LAUNCHER|CORDON_WERROR):\w+=(.*)$/gm,
  );
  const file = join(project, 'settings.cmake');
  writeFileSync(
    file,
    [...settings].map(([, name, value]) => `set(${name} "${value}" CACHE STRING "")\n`).join(''),
  );
  const clones = run(project, ['npm', 'config', 'get', 'cache']);
  return { CMAKE_TOOLCHAIN_FILE: file, CCACHE_BASEDIR: clones, CCACHE_NOHASHDIR: '1' };
}

test('the tarball holds the binary and the types, and installs offline without scripts', (t) => {
  const project = emptyProject(t);
  const prebuilt = { CORDON_PREBUILT: join(build, 'cordon') };
  const tarball = run(
    checkout,
    ['npm', 'pack', '--silent', '--pack-destination', project],
    prebuilt,
  );
  run(project, ['npm', 'install', '--offline', '--ignore-scripts', '--no-audit', `./${tarball}`]);
  expectWorkingPackage(project);

  const typed = `import { SandboxExecutor, type ExecutionResult, type SandboxConfig, type SandboxMode } from 'cordon-sandbox';
    const mode: SandboxMode = 'strict';
    const config: SandboxConfig = { mode };
    import { Sandbox } from 'cordon-sandbox';
    async function use(): Promise<string> {
      await using box = await Sandbox.start({ network: 'none', workspace: 'none' });
      await box.writeFile('/tmp/name', 'hello');
      console.log((await box.exec(['cat', '/tmp/name'])).stdout);
      return box.name;
    }
    use().then((name) => Sandbox.connect(name)).catch((error) => console.log(error.code));
    export const result: Promise<ExecutionResult> = new SandboxExecutor(config).execute('true');`;
  const files = ['typed.cts', 'typed.mts'];
  for (const file of files) writeFileSync(join(project, file), typed);
  run(project, [
    join(checkout, 'node_modules/.bin/tsc'),
    '--strict',
    '--target',
    'es2022',
    '--module',
    'node16',
    '--skipLibCheck',
    '--typeRoots',
    join(checkout, 'node_modules/@types'),
    '--types',
    'node',
    ...files,
  ]);
  for (const file of ['typed.cjs', 'typed.mjs']) {
    assert.equal(run(project, ['node', file], { XDG_RUNTIME_DIR: project }), 'hello\nnot-found');
  }
  const backends = readdirSync(join(project, 'node_modules/cordon-sandbox/dist/backends-esm'));
  assert.ok(['package.json', 'deepagents.d.ts'].every((name) => backends.includes(name)));
});

test('an install from git builds the binary', (t) => {
  const project = emptyProject(t);
  const source = `git+${pathToFileURL(checkout)}`;
  run(
    project,
    ['npm', 'install', '--prefer-offline', '--no-audit', source],
    sameCompilerCalls(project),
  );
  expectWorkingPackage(project);
});
