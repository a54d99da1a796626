import { once } from 'node:events';
import { expect, it, onTestFinished } from 'vitest';
import { markedListensOn, ownerPrefix } from '../../src/system/owners.ts';
import { supervise } from '../../src/system/supervisor.ts';
import { scratchDir } from '../support/project.js';

const SERVER = `const server = require('net').createServer().listen(0, '127.0.0.1', () => console.log(server.address().port))`;

it.runIf(process.platform === 'linux')(
  "tells an owner's port from another's, and from a closed one",
  async () => {
    const [ours, theirs] = await Promise.all(
      [scratchDir(), scratchDir()].map(async (owner) => {
        const child = supervise(owner, { argv: [process.execPath, '-e', SERVER], cwd: '/', env: {} });
        onTestFinished(() => child.stop());
        return { child, prefix: ownerPrefix(owner), port: Number((await once(child.stdout, 'data'))[0]) };
      }),
    );
    expect(await markedListensOn(ours.prefix, ours.port)).toBe(true);
    expect(await markedListensOn(ours.prefix, theirs.port)).toBe(false);
    ours.child.stop();
    await ours.child.exited;
    expect(await markedListensOn(ours.prefix, ours.port)).toBe(false);
  },
);
