// What curl can't do in the inspector's tests. Usage: node client.cjs SCENARIO PORT
'use strict';
const { once } = require('node:events');
const http2 = require('node:http2');
const https = require('node:https');
const tls = require('node:tls');

const port = Number(process.argv[3]);
const origin = `https://a.test:${port}`;
const authorization = `Bearer ${process.env.KEY}`;
const say = (text) => console.log(String(text).replaceAll(process.env.KEY, '<placeholder>'));

async function* webSocketMessages(stream) {
  let bytes = Buffer.alloc(0);
  let message = '';
  for await (const piece of stream) {
    bytes = Buffer.concat([bytes, piece]);
    while (bytes.length >= 2 && bytes.length >= 2 + bytes[1]) {
      const final = bytes[0] & 0x80;
      message += bytes.subarray(2, 2 + bytes[1]);
      bytes = bytes.subarray(2 + bytes[1]);
      if (final) yield message;
      if (final) message = '';
    }
  }
}

// The second message ends with the start of the key, and must not be held back.
async function converse(stream) {
  const messages = webSocketMessages(stream);
  say((await messages.next()).value);
  stream.write(Buffer.from('\x81\x86\0\0\0\0hi ghp', 'latin1'));
  say((await messages.next()).value);
}

function frame(type, flags, stream, payload = '') {
  const header = Buffer.alloc(9);
  header.writeUIntBE(payload.length, 0, 3);
  header.writeUInt16BE((type << 8) | flags, 3);
  header.writeUInt32BE(stream, 5);
  return Buffer.concat([header, Buffer.from(payload, 'latin1')]);
}

// GET https://a.test:PORT/events, in HPACK.
const get = `\x82\x87\x04\x07/events\x01\x0ba.test:${port}`;

// Sends these frames, and says with which error code the connection ends.
async function sendFrames(frames) {
  const socket = tls.connect({ host: 'a.test', servername: 'a.test', port, ALPNProtocols: ['h2'] });
  socket.write(Buffer.concat([Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'), frame(4, 0, 0), frame(4, 1, 0), ...frames]));
  let bytes = Buffer.concat(await socket.toArray());
  for (; bytes.length > 0; bytes = bytes.subarray(9 + bytes.readUIntBE(0, 3))) {
    if (bytes[3] === 7) say(`GOAWAY ${bytes.readUInt32BE(13)}`);
  }
}

const streams = (count, each) => Array.from({ length: count }, (_, i) => each(2 * i + 1)).flat();

const scenarios = {
  async grpc() {
    const call = http2.connect(origin).request({
      ':method': 'POST',
      ':path': '/grpc',
      'content-type': 'application/grpc',
      te: 'trailers',
      authorization,
    });
    const pieces = call[Symbol.asyncIterator]();
    const trailers = once(call, 'trailers');
    for (const text of ['one', 'ghp']) {
      call.write(`\0\0\0\0\x03${text}`);
      let reply = '';
      while (reply.length < 8) reply += (await pieces.next()).value;
      say(reply.slice(5));
    }
    call.end();
    await pieces.next();
    const [fields] = await trailers;
    say(`${fields['grpc-status']} ${fields['grpc-message']}`);
  },
  async websocket1() {
    const headers = {
      authorization,
      connection: 'Upgrade',
      upgrade: 'websocket',
      'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==',
      'sec-websocket-extensions': 'permessage-deflate',
    };
    const [, socket, early] = await once(https.get(origin, { headers }), 'upgrade');
    socket.unshift(early);
    await converse(socket);
  },
  async websocket2() {
    const session = http2.connect(origin);
    await once(session, 'remoteSettings');
    await converse(session.request({ ':method': 'CONNECT', ':protocol': 'websocket', ':path': '/', authorization }));
  },
  async names() {
    const session = http2.connect(origin);
    for (const more of [{}, { ':authority': 'b.test' }, { ':authority': `a.test:${port}`, host: 'b.test' }, {}]) {
      say((await once(session.request({ ':path': '/', ...more }), 'response'))[0][':status']);
    }
  },
  badFrame: () => sendFrames([frame(8, 0, 0, 'odd')]),
  manyStreams: () => sendFrames(streams(200, (id) => [frame(1, 4, id, get)])),
  manyResets: () => sendFrames(streams(3000, (id) => [frame(1, 5, id, get), frame(3, 0, id, '\0\0\0\x08')])),
  // One field of 4,000 bytes in the table, and then a byte for each repetition of it.
  headerBomb: () => sendFrames([frame(1, 5, 1, `${get}\x40\x01x\x7f\xa1\x1e${'y'.repeat(4000)}${'\xbe'.repeat(9000)}`)]),
};

scenarios[process.argv[2]]().then(() => process.exit(0));
