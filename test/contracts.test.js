import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { contracts, openApi } from '../src/contracts/schemas.ts';
import { PROJECT } from './support/environment.js';

test('contracts/ holds what `npm run contracts` would write', () => {
  const dir = join(PROJECT, 'contracts/schemas');
  const stored = readdirSync(dir).map((name) => [name, JSON.parse(readFileSync(join(dir, name), 'utf8'))]);
  expect(Object.fromEntries(stored)).toEqual(JSON.parse(JSON.stringify(contracts())));
});

test('contracts/openapi.json is what the table of routes gives', () => {
  const stored = JSON.parse(readFileSync(join(PROJECT, 'contracts/openapi.json'), 'utf8'));
  expect(stored).toEqual(JSON.parse(JSON.stringify(openApi())));
  const ids = Object.values(stored.paths).flatMap((path) =>
    Object.values(path).map((each) => each.operationId),
  );
  expect(new Set(ids).size).toBe(ids.length);
});
