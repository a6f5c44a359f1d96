// Finds the mistakes that would leave an option without effect. Unrelated keys are let be, since
// callers pass whole configurations of their own.

import type { ExecuteOptions, SandboxConfig, SandboxLimits } from './types.js';

type Shape = readonly [description: string, fits: (value: unknown) => boolean];
type Shapes = Record<string, Shape>;

function isString(value: unknown): boolean {
  return typeof value === 'string';
}

function isNumber(value: unknown): boolean {
  return typeof value === 'number' && !Number.isNaN(value);
}

export function isStrings(value: unknown): boolean {
  return Array.isArray(value) && value.every(isString);
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function orNull([description, fits]: Shape): Shape {
  return [description, (value) => value === null || fits(value)];
}

const STRING: Shape = ['a string', isString];
const STRINGS: Shape = ['an array of strings', isStrings];
const NUMBER: Shape = ['a number', isNumber];
const BOOLEAN: Shape = ['true or false', (value) => typeof value === 'boolean'];
const OBJECT: Shape = ['an object', isObject];

const OPTIONS: Shapes = {
  mode: orNull(STRING),
  allowedCommands: orNull(STRINGS),
  blockedCommands: orNull(STRINGS),
  blockedPaths: orNull(STRINGS),
  timeout: orNull(['a number of milliseconds', isNumber]),
  maxOutputSize: orNull(NUMBER),
  cwd: orNull(STRING),
  env: orNull(OBJECT),
  allowedHosts: STRINGS,
  allowedPrivateHosts: STRINGS,
  // An agent's configuration may have a table of `secrets` of its own.
  secrets: [
    "an array of strings such as 'KEY@api.example.com'",
    (value) => isStrings(value) || isObject(value),
  ],
  profile: ['a string or an array of strings', (value) => isString(value) || isStrings(value)],
  limits: OBJECT,
  // An agent's configuration may have a list or table of `files` of its own.
  files: [
    "'all' or 'workspace'",
    (value) => value === 'all' || value === 'workspace' || typeof value === 'object',
  ],
  writablePaths: STRINGS,
  enforceCommands: BOOLEAN,
  allowShell: BOOLEAN,
  signal: orNull(['an AbortSignal', (value) => isObject(value) && 'aborted' in value]),
  input: ['a string or a Uint8Array', (value) => isString(value) || ArrayBuffer.isView(value)],
} satisfies Record<keyof (SandboxConfig & ExecuteOptions), Shape>;

const LIMITS: Shapes = {
  memory: ["bytes, or a size such as '512m'", (value) => isNumber(value) || isString(value)],
  cpus: NUMBER,
  pids: NUMBER,
  bestEffort: BOOLEAN,
} satisfies Record<keyof SandboxLimits, Shape>;

function withinEdits(one: string, other: string, edits: number): boolean {
  if (one === other) return true;
  const [oneRest, otherRest] = [one.slice(1), other.slice(1)];
  if (one[0] === other[0]) return withinEdits(oneRest, otherRest, edits);
  return (
    edits > 0 &&
    (withinEdits(oneRest, other, edits - 1) ||
      withinEdits(one, otherRest, edits - 1) ||
      withinEdits(oneRest, otherRest, edits - 1))
  );
}

/** A short name is one letter from unrelated words: `mode` from `model`, `cwd` from `cmd`. */
function resembles(key: string, name: string): boolean {
  const edits = name.length >= 10 ? 2 : Number(name.length >= 6);
  return withinEdits(key.toLowerCase().replace(/[-_]|ms$/g, ''), name.toLowerCase(), edits);
}

function meantBy(key: string, value: unknown): string | undefined {
  // An agent's configuration has a `memory` of its own, which is no size.
  if (key === 'memory' && !(isNumber(value) || (isString(value) && /^\d/.test(String(value))))) {
    return undefined;
  }
  if (resembles(key, 'secrets') && !/^\w+@/.test(String([value].flat().find(isString)))) {
    return undefined;
  }
  if (Object.hasOwn(LIMITS, key)) return `limits.${key}`;
  return Object.keys(OPTIONS).find((name) => resembles(key, name));
}

function mistakeInLimits(limits: object): string | undefined {
  for (const [key, value] of Object.entries(limits)) {
    if (value === undefined) continue;
    const shape = Object.hasOwn(LIMITS, key) ? LIMITS[key] : undefined;
    if (!shape) return `unknown option 'limits.${key}'; use ${Object.keys(LIMITS).join(', ')}`;
    if (!shape[1](value)) return `limits.${key} must be ${shape[0]}`;
  }
  return undefined;
}

/** What is wrong with `options`, if anything. */
export function mistakeIn(options: unknown): string | undefined {
  if (!isObject(options)) return 'the options must be an object';
  for (const [key, value] of Object.entries(options)) {
    if (value === undefined) continue;
    const shape = Object.hasOwn(OPTIONS, key) ? OPTIONS[key] : undefined;
    if (shape && !shape[1](value)) return `${key} must be ${shape[0]}`;
    const meant = shape ? undefined : meantBy(key, value);
    if (meant !== undefined) return `unknown option '${key}'; did you mean ${meant}?`;
  }
  return 'limits' in options && isObject(options.limits)
    ? mistakeInLimits(options.limits)
    : undefined;
}
