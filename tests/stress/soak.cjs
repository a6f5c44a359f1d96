// Both ends of the soak's HTTP/2 streams.
//   node soak.cjs origin DIRECTORY   serves a.test:9442 with key.pem and cert.pem of DIRECTORY
//   node soak.cjs client             for each line of input, runs a batch of streams and repeats it
'use strict';
const assert = require('node:assert');
const { randomBytes, randomInt } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http2 = require('node:http2');
const readline = require('node:readline');

// Answers only the real key: with the request's body, and then the key.
function origin(directory) {
  const tls = { key: fs.readFileSync(`${directory}/key.pem`), cert: fs.readFileSync(`${directory}/cert.pem`) };
  const server = http2.createSecureServer({ ...tls, maxSessionMemory: 1000 });
  server.on('stream', (stream, { authorization = '' }) => {
    stream.on('error', () => {});
    if (stream.closed || stream.destroyed) return;
    const isReal = authorization.startsWith('Bearer ghp_R3al');
    stream.respond({ ':status': isReal ? 200 : 401 });
    stream.on('end', () => stream.end(authorization)).pipe(stream, { end: false });
  });
  server.listen(9442);
}

const authorization = `Bearer ${process.env.KEY}`;
const connect = () => http2.connect('https://a.test:9442', { maxSessionMemory: 1000 });
const open = (session) => session.request({ ':method': 'POST', ':path': '/mirror', authorization });

async function mirror(session) {
  const body = randomBytes(randomInt(1 << randomInt(1, 19)));
  const stream = open(session).end(body);
  const [head] = await once(stream, 'response');
  assert.equal(head[':status'], 200);
  assert(Buffer.concat(await stream.toArray()).equals(Buffer.concat([body, Buffer.from(authorization)])));
  return body.length;
}

async function abandon(session) {
  const stream = open(session);
  stream.write(randomBytes(4096));
  await once(stream, 'response');
  stream.on('error', () => {}).destroy(new Error('abandoned'));
  return 0;
}

// A line feed can't begin the key, so the inspector holds nothing back.
async function converse(stream, pieces) {
  const sent = Buffer.concat([randomBytes(8192), Buffer.from('\n')]);
  stream.write(sent);
  let got = Buffer.alloc(0);
  while (got.length < sent.length) got = Buffer.concat([got, (await pieces.next()).value]);
  assert(got.equals(sent));
  return sent.length;
}

// One connection and one of its streams last throughout. Each batch has a new connection too.
async function client() {
  const lasting = connect();
  const endless = open(lasting);
  const pieces = endless[Symbol.asyncIterator]();
  let streams = 0;
  let bytes = 0;
  for await (const line of readline.createInterface(process.stdin)) {
    const fresh = connect();
    const batch = [lasting, fresh].flatMap((session) => [
      abandon(session),
      ...Array.from({ length: 15 }, () => mirror(session)),
    ]);
    streams += batch.length;
    for (const size of await Promise.all([...batch, converse(endless, pieces)])) bytes += size;
    fresh.destroy();
    console.log(line);
  }
  console.log(`${streams} streams, ${Math.floor(bytes / 2 ** 20)} MiB each way`);
  process.exit(0);
}

({ origin, client })[process.argv[2]](process.argv[3]);
