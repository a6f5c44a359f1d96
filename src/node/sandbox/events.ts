// A sandbox's event stream, and the answers to its questions.

import { Readable } from 'node:stream';

import { type Address, Connection, type Message } from './connection.js';
import { SandboxError } from './errors.js';
import type { ConnectOptions, Question, SandboxEvent } from './types.js';

/** Subscribes at once, so that nothing is missed before the loop begins. */
export function events(address: Address, signal?: AbortSignal): AsyncIterable<SandboxEvent> {
  let failure: Error | undefined;
  let subscribed = false;
  const queue = new Readable({ objectMode: true, read: () => connection.socket.resume() });
  const listener = {
    message({ type, ...fields }: Message): boolean {
      subscribed = true;
      if (type !== 'event' && type !== 'lost') return false;
      if (!queue.push({ event: type, ...fields })) connection.socket.pause();
      return false;
    },
    failure(error: Error): void {
      const isEnd = subscribed && error instanceof SandboxError && error.code === 'ended';
      if (!isEnd) failure = error;
      queue.push(null);
    },
  };
  const connection: Connection = new Connection(address, { request: 'events' }, listener, signal);
  return (async function* () {
    try {
      yield* queue as AsyncIterable<SandboxEvent>;
      if (failure) throw failure;
    } finally {
      connection.close();
    }
  })();
}

type OnAsk = NonNullable<ConnectOptions['onAsk']>;

async function decide(onAsk: OnAsk, question: Question): Promise<boolean> {
  try {
    const answer: unknown = await onAsk(question);
    return answer === true;
  } catch (error) {
    process.emitWarning(`onAsk failed, so ${question.host} was refused: ${String(error)}`);
    return false;
  }
}

/** Resolves once questions will arrive. The connection doesn't keep this process alive. */
export function answerQuestions(address: Address, onAsk: OnAsk): Promise<Connection> {
  // After lost events, cordon repeats the open questions.
  const deciding = new Set<unknown>();
  const answer = async ({ id, host, port }: Message): Promise<void> => {
    if (deciding.has(id)) return;
    deciding.add(id);
    const allow = await decide(onAsk, { host, port } as Question);
    try {
      await address.ask({ request: 'answer', id, allow });
    } catch (error) {
      if (allow) {
        process.emitWarning(`cannot allow ${String(host)}: ${String(error)}`);
        // Otherwise the command would wait out the question's time.
        await address.ask({ request: 'answer', id, allow: false }).catch(() => undefined);
      }
    }
    deciding.delete(id);
  };
  return new Promise((resolve, reject) => {
    const message = (event: Message): boolean => {
      if (event.event === 'question') void answer(event);
      connection.socket.unref();
      resolve(connection);
      return false;
    };
    const request = { request: 'events', only: ['question'] };
    const connection: Connection = new Connection(address, request, { message, failure: reject });
  });
}
