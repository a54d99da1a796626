/** Requests to a service on this machine. Loading Node's own `fetch` would double the time of a short command. */
import { request } from 'node:http';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { Fetch } from './transport.ts';

export const loopbackFetch: Fetch = (url, { body, ...options }) =>
  new Promise((resolve, reject) => {
    // A connection of its own: one that is kept open can be closed by the server just as it is used.
    request(url, { ...options, agent: false }, (response) =>
      resolve({
        ok: (response.statusCode ?? 500) < 300,
        json: () => json(response),
        get body() {
          return Readable.toWeb(response) as ReadableStream<Uint8Array>;
        },
      }),
    )
      .on('error', reject)
      .end(body);
  });
