// The origin of the inspector's tests. Usage: node origin.cjs DIRECTORY
// It reads key.pem and cert.pem there, serves the repositories there, and appends each request's
// head to requests.log. Ports: 9080 plain, 9441 HTTP/1 only, 9442 HTTP/2 only.
'use strict';
const { spawn } = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const https = require('node:https');
const zlib = require('node:zlib');

process.chdir(process.argv[2]);
const tls = { key: fs.readFileSync('key.pem'), cert: fs.readFileSync('cert.pem') };
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const log = (line) => fs.appendFileSync('requests.log', `${line}\n`);
const logHead = (q) => log(`${q.method} ${q.url} HTTP/${q.httpVersion} ${JSON.stringify(q.headers)}`);
const credential = (q) => q.headers.authorization ?? '';
let eventsMayEnd = () => {};

const routes = {
  async echo(q, r) {
    const key = credential(q);
    r.writeHead(200, { 'x-echo': key, trailer: 'x-late' });
    const text = `${key}\n${['', 'a', 'ab'].map((lead) => btoa(`${lead}${key}\n`)).join('\n')}\n`;
    for (const piece of text.match(/[^]{1,19}/g)) {
      r.write(piece);
      await pause(1);
    }
    r.addTrailers({ 'x-late': key });
    r.end();
  },
  gzip: (q, r) => r.writeHead(200, { 'content-encoding': 'gzip' }).end(zlib.gzipSync(credential(q))),
  br: (q, r) => r.writeHead(200, { 'content-encoding': 'br' }).end(zlib.brotliCompressSync(credential(q))),
  mirror: (q, r) => q.pipe(r),
  async sink(q, r) {
    let size = 0;
    for await (const piece of q) size += piece.length;
    log(`received ${size}`);
    r.end(`received ${size}\n`);
  },
  endless(q, r) {
    const block = Buffer.alloc(65536);
    const fill = () => {
      while (r.write(block));
    };
    r.on('drain', fill).on('close', () => log('endless closed'));
    fill();
  },
  events(q, r) {
    r.write('data: first\n\n');
    eventsMayEnd = () => r.end('data: last\n\n');
  },
  release(q, r) {
    eventsMayEnd();
    r.end();
  },
  status: (q, r, code) => r.writeHead(Number(code)).end(),
  hints(q, r) {
    r.writeEarlyHints({ link: '</a.css>; rel=preload' });
    r.end('hinted\n');
  },
  fields: (q, r) =>
    r.writeHead(302, { 'set-cookie': ['a=1', 'b=2'], 'alt-svc': 'h3=":443"', location: '/moved' }).end(),
  hangup(q, r) {
    r.end('bye\n');
    r.on('finish', () => (q.stream ? q.stream.session?.close() : q.socket.end()));
  },
  cut(q, r) {
    r.write('part', () => (q.stream ? q.stream.destroy(new Error('cut')) : q.socket.destroy()));
  },
  // Sends each message back at once, and the credential as the last.
  grpc(q, r) {
    r.writeHead(200, { 'content-type': 'application/grpc' });
    q.on('data', (piece) => r.write(piece)).on('end', () => {
      r.addTrailers({ 'grpc-status': '0', 'grpc-message': credential(q) });
      r.end();
    });
  },
  git(q, r) {
    if (!q.headers.authorization) return r.writeHead(401, { 'www-authenticate': 'Basic' }).end();
    const [path, query = ''] = q.url.slice('/git'.length).split('?');
    if (path.includes('/lfs/')) return r.end('lfs\n');
    const env = {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: process.cwd(),
      GIT_HTTP_EXPORT_ALL: '1',
      REMOTE_USER: 'me',
      REQUEST_METHOD: q.method,
      PATH_INFO: path,
      QUERY_STRING: query,
      CONTENT_TYPE: q.headers['content-type'] ?? '',
      HTTP_CONTENT_ENCODING: q.headers['content-encoding'] ?? '',
      GIT_PROTOCOL: q.headers['git-protocol'] ?? '',
    };
    const backend = spawn('git', ['http-backend'], { env });
    const pieces = [];
    q.pipe(backend.stdin.on('error', () => {}));
    backend.stdout.on('data', (piece) => pieces.push(piece));
    return backend.on('close', () => {
      const all = Buffer.concat(pieces);
      const end = all.indexOf('\r\n\r\n');
      r.writeHead(200, { 'content-type': /Content-Type: (.*)/.exec(all.subarray(0, end))?.[1] ?? '' });
      r.end(all.subarray(end + 4));
    });
  },
};

function serve(q, r) {
  logHead(q);
  const [, name, argument] = q.url.split(/[/?]/);
  if (!Object.hasOwn(routes, name)) return r.end(`hello over HTTP/${q.httpVersion}\n`);
  return Promise.resolve(routes[name](q, r, argument)).catch(() => {});
}

// Sends the credential in two fragments, and then each short message back.
function webSocket(q, socket) {
  logHead(q);
  const frame = (first, bytes) => socket.write(Buffer.concat([Buffer.from([first, bytes.length]), bytes]));
  const accept = crypto
    .createHash('sha1')
    .update(`${q.headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`)
    .digest('base64');
  socket.write(
    `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
  );
  const key = Buffer.from(credential(q));
  frame(0x01, key.subarray(0, 20));
  frame(0x80, key.subarray(20));
  socket.on('data', (bytes) => frame(0x81, bytes.subarray(6).map((byte, i) => byte ^ bytes[2 + (i % 4)])));
  socket.on('error', () => {}).on('end', () => socket.end());
}

http.createServer(serve).listen(9080);
https.createServer(tls, serve).on('upgrade', webSocket).listen(9441);
http2.createSecureServer({ ...tls, maxSessionMemory: 1000 }, serve).listen(9442);
