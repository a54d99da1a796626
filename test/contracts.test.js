import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { contracts } from '../src/contracts/schemas.ts';
import { PROJECT } from './support/environment.js';

test('contracts/ holds what `npm run contracts` would write', () => {
  const dir = join(PROJECT, 'contracts/schemas');
  const stored = readdirSync(dir).map((name) => [name, JSON.parse(readFileSync(join(dir, name), 'utf8'))]);
  expect(Object.fromEntries(stored)).toEqual(JSON.parse(JSON.stringify(contracts())));
});
