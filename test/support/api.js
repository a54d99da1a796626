/** The real HTTP app over a real store, in this process and without Temporal. */

import { once } from 'node:events';
import { createAdaptorServer } from '@hono/node-server';
import { pino } from 'pino';
import { PawlClient } from '../../src/client/client.ts';
import { Home } from '../../src/protocol/home.ts';
import { oneMachine } from '../../src/run/hosting.ts';
import { newRun } from '../../src/run/record.ts';
import { createApp } from '../../src/server/app.ts';
import { compileFile } from '../../src/spec/compile.ts';
import { Store } from '../../src/store/store.ts';
import { setFields } from './records.js';

/** The store holds one live run, `run`, of the demo's loop. */
export async function serveStore(file, spec) {
  const store = await Store.open(file);
  const { plan } = compileFile(spec, { cwd: '/' });
  await store.runs.create(newRun('run', await store.blobs.put(plan), plan, {}));
  const log = pino({ level: 'silent' });
  const engine = {
    store,
    log,
    home: new Home('/a home'),
    temporal: { options: { namespace: 'default' } },
    hosting: oneMachine('home'),
    temporalUiUrl: null,
    workerEnv: {},
    dispatch() {},
  };
  const server = createAdaptorServer(
    createApp(engine, {
      tokens: () => ({ readToken: 'read', controlToken: 'control' }),
      allowedHosts: [],
      log,
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    engine,
    store,
    server,
    url,
    client: new PawlClient({ url, token: 'read' }),
    say: (count, text = 'Some words.') =>
      store.change('run', (change) => {
        for (let index = 0; index < count; index++) change.emit('message.delta', { messageId: 'm', text });
      }),
    finish: () => setFields(store, 'run', { state: 'success', endedAt: Date.now() }),
    close() {
      server.close().closeAllConnections();
      return store.close();
    },
  };
}
