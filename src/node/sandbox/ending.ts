// The two ways to stop a sandbox. Each gives what cordon says at the end.

import type { Socket } from 'node:net';

import { type Address, Connection, type Message } from './connection.js';
import { failure, linesOf, runCordon, running } from './launch.js';

export interface Ending {
  notes: string[];
  /** Whether data was lost. The notes say which. */
  lost: boolean;
}

const NOTHING_SAID: Ending = { notes: [], lost: false };

export async function stopTied(address: Address, lifeline: Socket): Promise<Ending> {
  const closed = new Promise((resolve) => lifeline.ref().on('close', resolve));
  const ending = await new Promise<Ending>((resolve) => {
    const message = ({ type, text, lost }: Message): boolean => {
      if (type !== 'summary') return false;
      resolve({ notes: linesOf(text as string), lost: (lost as unknown[]).length > 0 });
      return true;
    };
    const kill = (): void => {
      lifeline.end(); // One that can't be asked is killed.
      resolve(NOTHING_SAID);
    };
    new Connection(address, { request: 'stop', summary: true }, { message, failure: kill });
  });
  await closed;
  return ending;
}

/** `cordon stop` can wait for a supervisor that isn't our child. */
export async function stopByName(name: string): Promise<Ending> {
  const output = await runCordon(['stop', name], {});
  const { status, stderr } = output;
  if (status !== 0 && (await running()).some((box) => box.name === name)) {
    throw failure('failed', output);
  }
  if (stderr.startsWith('cordon: cannot reach')) return NOTHING_SAID;
  return { notes: linesOf(stderr), lost: status !== 0 };
}
