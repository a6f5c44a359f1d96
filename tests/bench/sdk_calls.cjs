// Usage: node sdk_calls.cjs PACKAGE exec|spawn|many COUNT. sdk_calls.py is its twin.
//
// exec and spawn print the mean milliseconds of a call to `true`. many starts COUNT sandboxes at
// once, checks each, prints "ready" and keeps them until its input ends.
const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { mkdirSync } = require('node:fs');

const [directory, how, count] = process.argv.slice(2);
const { Sandbox } = require(directory);

async function time(call) {
  for (let i = 0; i < count / 10; i++) await call();
  const start = performance.now();
  for (let i = 0; i < count; i++) await call();
  console.log((performance.now() - start) / count);
}

async function tenant(_, number) {
  const cwd = `tenant-${number}`;
  mkdirSync(cwd, { recursive: true });
  const box = await Sandbox.start({ cwd, allowedHosts: ['a.test'] });
  await box.writeFile('/tmp/name', cwd);
  const { stdout } = await box.exec('cat /tmp/name; ls ..; curl -sS http://a.test/');
  assert.equal(stdout, `${cwd}${cwd}\nhello from a.test\n`);
  return box;
}

async function main() {
  if (how === 'spawn') return time(() => once(spawn('true'), 'close'));
  if (how === 'exec') {
    const box = await Sandbox.start();
    await time(async () => assert.ok((await box.exec(['true'])).success));
    return box.stop();
  }
  const boxes = await Promise.all(Array.from({ length: count }, tenant));
  console.log('ready');
  await once(process.stdin.resume(), 'end');
  await Promise.all(boxes.map((box) => box.stop()));
}

main();
