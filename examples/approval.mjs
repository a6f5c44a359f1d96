// Runs an agent that reaches a host only after you approve it.
//
//     node approval.mjs COMMAND [ARGUMENT...]

import { createInterface } from 'node:readline';

import { Sandbox } from 'cordon-sandbox';

const keyboard = createInterface({ input: process.stdin });
const answers = keyboard[Symbol.asyncIterator]();

async function ask({ host, port }) {
  console.log(`Allow ${host}:${port}? [y/N]`);
  return (await answers.next()).value === 'y';
}

const box = await Sandbox.start({ onAsk: ask });
// The agent's output is held until it ends, so it can't imitate a question.
const { stdout, stderr, exitCode, denied } = await box.exec(process.argv.slice(2));
await box.stop();
keyboard.close();

process.stdout.write(stdout);
process.stderr.write(stderr);
for (const { host, port } of denied) console.log(`Refused: ${host}:${port}`);
process.exitCode = exitCode;
