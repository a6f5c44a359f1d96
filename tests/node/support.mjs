import { once } from 'node:events';
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';

/** A new directory in the lab's workspace, holding `files`. */
export function directoryWith(files = {}, parent = '.') {
  const directory = resolve(mkdtempSync(join(parent, 'case-')));
  chmodSync(directory, 0o755);
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text, { mode: 0o755 });
  }
  return directory;
}

/** A web server on the loopback of the lab's host, which counts its connections. */
export async function loopbackServer(test) {
  const server = createServer((_request, response) => response.end('from the host'));
  const seen = { connections: 0 };
  server.on('connection', () => seen.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  test.after(() => server.close());
  return Object.assign(seen, { port: server.address().port });
}

/** The number of live processes with `word` as an argument. */
export function countProcesses(word) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').includes(word);
    } catch {
      return false;
    }
  }).length;
}

export async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!condition()) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${condition}`);
    await pause(5);
  }
}

/** Sets a variable of this process until the test ends. */
export function setVariable(test, name, value) {
  const before = process.env[name];
  process.env[name] = value;
  test.after(() => {
    if (before === undefined) delete process.env[name];
    else process.env[name] = before;
  });
}
