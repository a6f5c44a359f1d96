// One request of the control protocol, which docs/control.md describes.

import { statSync } from 'node:fs';
import { Socket } from 'node:net';

import { SandboxError } from './errors.js';

export type Message = Record<string, unknown>;
type Done = (error?: Error | null) => void;

const INPUT = 0;
const MESSAGE = 3;
const HEADER_SIZE = 5;
const LARGEST_INPUT_FRAME = 256 * 1024;

/** The answer to the request `status`. */
export interface Status {
  name: string;
  pid: number;
  workspace: string;
  draft?: string;
  urls: Record<number, string>;
}

export interface Listener {
  /** Returns true for the last message that it wants. */
  message(message: Message): boolean;
  output?(channel: number, bytes: Buffer): void;
  /** The request has ended in any other way. */
  failure(error: Error): void;
}

/**
 * The sandbox may answer and hang up before it has taken all input. Node destroys a socket whose
 * write fails, and the unread answer with it.
 */
class AnswerFirstSocket extends Socket {
  override _write(chunk: unknown, encoding: BufferEncoding, done: Done): void {
    super._write(chunk, encoding, () => {
      done();
    });
  }

  override _writev(chunks: { chunk: unknown; encoding: BufferEncoding }[], done: Done): void {
    super._writev?.(chunks, () => {
      done();
    });
  }
}

/** Tells a socket from a later one at the same path. */
function identityOf(path: string): string | undefined {
  const status = statSync(path, { bigint: true, throwIfNoEntry: false });
  return status && `${String(status.ino)} ${String(status.mtimeNs)}`;
}

/** As in Node's own calls, half a surrogate pair becomes U+FFFD. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === 'string' ? Buffer.from(value).toString() : value;
}

/** Where a sandbox listens. */
export class Address {
  private readonly identity: string | undefined;
  private stopped = false;

  constructor(
    readonly name: string,
    readonly path: string,
    private readonly lifeline?: Socket,
  ) {
    this.identity = lifeline ? undefined : identityOf(path);
  }

  /** Once it is, another sandbox may take its name and its socket. */
  get gone(): boolean {
    return this.stopped || (this.lifeline?.destroyed ?? identityOf(this.path) !== this.identity);
  }

  forget(): void {
    this.stopped = true;
  }

  ended(cause?: string): SandboxError {
    return new SandboxError(
      'ended',
      `the sandbox ${this.name} has ended${cause ? `: ${cause}` : ''}`,
    );
  }

  /** Makes a request that has one answer. */
  ask(request: Message, signal?: AbortSignal): Promise<Message> {
    return new Promise((resolve, reject) => {
      const message = (answer: Message): boolean => {
        resolve(answer);
        return true;
      };
      new Connection(this, request, { message, failure: reject }, signal);
    });
  }
}

export class Connection {
  readonly socket = new AnswerFirstSocket();
  private unread: Buffer = Buffer.alloc(0);
  private closed = false;

  constructor(
    address: Address,
    request: Message,
    private readonly listener: Listener,
    private readonly signal?: AbortSignal,
  ) {
    if (address.gone || signal?.aborted) {
      queueMicrotask(() => {
        this.fail(signal?.aborted ? (signal.reason as Error) : address.ended());
      });
      this.socket.destroy();
      return;
    }
    signal?.addEventListener('abort', this.abort);
    this.socket.on('data', (bytes: Buffer) => {
      this.receive(bytes);
    });
    this.socket.on('error', (error: NodeJS.ErrnoException) => {
      if (['ENOENT', 'ECONNREFUSED', 'ECONNRESET'].includes(error.code ?? '')) return;
      this.fail(new SandboxError('failed', `cannot reach ${address.name}: ${error.message}`));
    });
    this.socket.on('close', () => {
      if (!this.closed) this.fail(address.ended());
    });
    this.socket.connect(address.path);
    this.send({ version: 1, ...request });
  }

  send(message: Message): void {
    const text = JSON.stringify(message);
    this.write(
      MESSAGE,
      Buffer.from(text.includes('\\ud') ? JSON.stringify(message, wellFormed) : text),
    );
  }

  /** Calls `done` when the socket has taken the bytes, or nobody wants them. */
  sendInput(bytes: Uint8Array, done?: () => void): void {
    for (let at = 0; at < bytes.length; at += LARGEST_INPUT_FRAME) {
      const end = at + LARGEST_INPUT_FRAME;
      this.write(INPUT, bytes.subarray(at, end), end >= bytes.length ? done : undefined);
    }
    if (bytes.length === 0) done?.();
  }

  endInput(): void {
    this.write(INPUT, new Uint8Array());
  }

  /** Hanging up kills a command that still runs, and all that it started. */
  close(): void {
    this.closed = true;
    this.signal?.removeEventListener('abort', this.abort);
    this.socket.destroy();
  }

  private readonly abort = (): void => {
    this.fail(this.signal?.reason as Error);
  };

  private fail(error: Error): void {
    if (this.closed) return;
    this.close();
    this.listener.failure(error);
  }

  private write(channel: number, payload: Uint8Array, done?: () => void): void {
    if (!this.socket.writable) {
      done?.();
      return;
    }
    const header = Buffer.allocUnsafe(HEADER_SIZE);
    header[0] = channel;
    header.writeUInt32BE(payload.length, 1);
    this.socket.cork();
    this.socket.write(header);
    this.socket.write(payload, () => done?.());
    this.socket.uncork();
  }

  private receive(bytes: Buffer): void {
    let rest = this.unread.length === 0 ? bytes : Buffer.concat([this.unread, bytes]);
    while (!this.closed && rest.length >= HEADER_SIZE) {
      const end = HEADER_SIZE + rest.readUInt32BE(1);
      if (rest.length < end) break;
      this.deliver(rest.readUInt8(0), rest.subarray(HEADER_SIZE, end));
      rest = rest.subarray(end);
    }
    this.unread = rest;
  }

  private deliver(channel: number, payload: Buffer): void {
    if (channel !== MESSAGE) {
      this.listener.output?.(channel, payload);
      return;
    }
    const message = JSON.parse(payload.toString()) as Message;
    if (message.type === 'error') {
      this.fail(new SandboxError(String(message.code), String(message.message)));
    } else if (this.listener.message(message)) {
      this.close();
    }
  }
}
