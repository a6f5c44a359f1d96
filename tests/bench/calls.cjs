// Usage: node calls.cjs PACKAGE spawn|MODE COUNT. Prints the mean milliseconds of a call to `true`.
const { spawn } = require('node:child_process');
const { once } = require('node:events');

const [directory, how, count] = process.argv.slice(2);
const { sandboxExec } = require(directory);

async function call() {
  if (how === 'spawn') return once(spawn('sh', ['-c', 'true']), 'close');
  const result = await sandboxExec('true', { mode: how });
  if (!result.success) throw new Error(result.stderr);
}

async function main() {
  await call();
  const start = performance.now();
  for (let i = 0; i < count; i++) await call();
  console.log((performance.now() - start) / count);
}

main();
