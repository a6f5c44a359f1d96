// Uses each export of the package, and prints what it sees.
'use strict';
const { mkdirSync, writeFileSync } = require('node:fs');
const { text } = require('node:stream/consumers');
const cordon = require('cordon-sandbox');

const { CommandValidator, createSandboxExecutor, SandboxExecutor, sandboxExec, spawn } = cordon;

function show(label, { success, exitCode, stdout, timedOut, aborted, truncated, error, denied, report }) {
  const refused = denied?.map(({ host, reason }) => `${host} ${reason}`);
  const seen = { success, exitCode, stdout, timedOut, aborted, truncated, refused, outcome: report?.outcome };
  console.log(label, JSON.stringify({ ...seen, error: error && true }));
}

async function main() {
  mkdirSync('private');
  writeFileSync('private/key', 'key');
  const isolated = new SandboxExecutor({ mode: 'network-isolated', blockedPaths: ['private'], allowShell: true });
  show('isolated', await isolated.execute('curl -s http://11.0.0.10/'));
  show('hidden', await isolated.execute('ls priv*'));
  show('input', await isolated.execute('tr a-z A-Z', { input: 'quiet' }));
  show('aborted', await isolated.execute('sleep 600', { signal: AbortSignal.abort() }));

  const strict = createSandboxExecutor({ mode: 'strict', allowedCommands: ['curl'], allowedHosts: ['a.test'] });
  show('allowed', await strict.execute('curl -s https://a.test/'));
  show('blocked', await strict.execute('curl -s https://b.test/'));
  show('unlisted', await strict.execute('ls'));

  show('disabled', await sandboxExec('true', { mode: 'disabled' }));
  show('variable', await sandboxExec('printenv A', { env: { A: 'b' } }));
  show('long', await sandboxExec('seq 100', { maxOutputSize: 4 }));
  show('slow', await sandboxExec('sleep 600', { timeout: 200 }));
  show('profile', await sandboxExec('true', { profile: 'offline', limits: { pids: 64, bestEffort: true } }));

  const child = spawn(['cat'], { timeout: 0 });
  child.stdin.end('streamed');
  child.stderr.resume();
  show('spawn', { stdout: await text(child.stdout), ...(await child.result) });

  const validator = new CommandValidator();
  console.log(validator.validate('ls').valid, validator.validate('rm -rf /').valid);
  console.log(cordon.DEFAULT_BLOCKED_COMMANDS.length, cordon.DEFAULT_BLOCKED_PATHS.length);
}

main();
