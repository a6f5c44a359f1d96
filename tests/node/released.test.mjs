import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

import { directoryWith } from './support.mjs';

const stored = fileURLToPath(new URL('../e2e/stored/db0dca6', import.meta.url));

test('a program written for commit db0dca6 prints what it printed there', () => {
  const options = { cwd: directoryWith(), encoding: 'utf8' };
  const printed = execFileSync(process.execPath, [`${stored}/program.cjs`], options);
  assert.equal(printed, readFileSync(`${stored}/program.out`, 'utf8'));
});
