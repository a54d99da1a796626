import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/environment.js';

const manifest = (dir) => JSON.parse(readFileSync(join(PROJECT, dir, 'package.json'), 'utf8'));

test("an install gets the very SDK that built the workflow bundle, since Temporal's worker refuses any other", () => {
  const wanted = Object.entries(manifest('.').dependencies).filter(([name]) =>
    name.startsWith('@temporalio/'),
  );
  expect(wanted.map(([name]) => name)).toContain('@temporalio/worker');
  expect(wanted).toEqual(wanted.map(([name]) => [name, manifest(join('node_modules', name)).version]));
});
