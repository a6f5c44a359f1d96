// A misspelt option must not leave a sandbox wider, or a command unbounded, without a word.

import { SandboxError } from './errors.js';

export type Check = readonly [description: string, fits: (value: unknown) => boolean];

function isString(value: unknown): boolean {
  return typeof value === 'string';
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function isStrings(value: unknown): boolean {
  return Array.isArray(value) && value.every(isString);
}

export const STRING: Check = ['a string', isString];
export const STRINGS: Check = ['an array of strings', isStrings];
export const STRING_OR_STRINGS: Check = [
  'a string or an array of strings',
  (value) => isString(value) || isStrings(value),
];
export const VARIABLES: Check = [
  'an object of strings',
  (value) => isObject(value) && isStrings(Object.values(value).filter((one) => one !== undefined)),
];
export const AMOUNT: Check = [
  'a number, and not negative',
  (value) => typeof value === 'number' && Number.isFinite(value) && value >= 0,
];
/** 0 and Infinity both mean no limit. */
export const TIME: Check = [
  'a number of milliseconds, and not negative',
  (value) => typeof value === 'number' && value >= 0,
];
export const BOOLEAN: Check = ['true or false', (value) => typeof value === 'boolean'];
export const OBJECT: Check = ['an object', isObject];
export const FUNCTION: Check = ['a function', (value) => typeof value === 'function'];
export const SIGNAL: Check = ['an AbortSignal', (value) => isObject(value) && 'aborted' in value];
export const DATA: Check = [
  'a string or a Uint8Array',
  (value) => isString(value) || ArrayBuffer.isView(value),
];

export function either([one, fitsOne]: Check, [other, fitsOther]: Check): Check {
  return [`${one}, or ${other}`, (value) => fitsOne(value) || fitsOther(value)];
}

/** Refuses the usual slip, 644 for 0o644, wherever that has a bit too many. */
export function permissions(largest: number): Check {
  return [
    `an octal number from 0 to 0o${largest.toString(8)}, such as 0o755`,
    (value) => typeof value === 'number' && (value & largest) === value,
  ];
}

export function timeoutMs(timeout?: number): number | undefined {
  return timeout && timeout !== Infinity ? Math.ceil(timeout) : undefined;
}

export function check(name: string, value: unknown, [description, fits]: Check): void {
  if (!fits(value)) throw new SandboxError('invalid', `${name} must be ${description}`);
}

export function checkOptions(options: object, checks: Record<string, Check>, prefix = ''): void {
  check('the options', options, OBJECT);
  for (const [key, value] of Object.entries(options)) {
    const wanted = Object.hasOwn(checks, key) ? checks[key] : undefined;
    if (!wanted) {
      const known = Object.keys(checks).join(', ');
      throw new SandboxError('invalid', `unknown option '${prefix}${key}'; there are: ${known}`);
    }
    if (value !== undefined) check(prefix + key, value, wanted);
  }
}

export function bytesOf(data: string | Uint8Array): Uint8Array {
  return typeof data === 'string'
    ? Buffer.from(data)
    : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}
