// Prints what one execute() costs over a bare child_process.spawn of the same command.
// Usage: node overhead.mjs [ROUNDS]

import { spawn } from 'node:child_process';
import { once } from 'node:events';

import { sandboxExec } from 'cordon-sandbox';

const WARM_UP = 5;
const rounds = Number(process.argv[2] ?? 100);

const sandboxed = (config) => async () => {
  const { success, stderr } = await sandboxExec('true', config);
  if (!success) throw new Error(stderr);
};
const ways = Object.entries({
  'child_process.spawn': () => once(spawn('sh', ['-c', 'true']), 'close'),
  basic: sandboxed({}),
  strict: sandboxed({ mode: 'strict' }),
  'network-isolated': sandboxed({ mode: 'network-isolated' }),
  'with allowedHosts': sandboxed({ mode: 'network-isolated', allowedHosts: ['a.test'] }),
  'with enforced commands': sandboxed({ mode: 'strict', allowedCommands: ['true'] }),
}).map(([name, run]) => ({ name, run, times: [] }));

// Taking turns spreads any other load evenly.
for (let round = -WARM_UP; round < rounds; round++) {
  for (const { run, times } of ways) {
    const start = performance.now();
    await run();
    if (round >= 0) times.push(performance.now() - start);
  }
}

const quantile = (times, part) => times.toSorted((a, b) => a - b)[Math.floor(times.length * part)];
const bare = quantile(ways[0].times, 0.5);
console.log('| Call | Median (ms) | Quartiles | Overhead (ms) |\n|---|---|---|---|');
for (const { name, times } of ways) {
  const [low, median, high] = [0.25, 0.5, 0.75].map((part) => quantile(times, part));
  const cells = [name, median.toFixed(1), `${low.toFixed(1)} to ${high.toFixed(1)}`, (median - bare).toFixed(1)];
  console.log(`| ${cells.join(' | ')} |`);
}
