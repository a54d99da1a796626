/** Holds every reply that `fetch` gets from the API against contracts/openapi.json. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv/dist/2020.js';
import { vi } from 'vitest';
import { PROJECT } from './environment.js';

/** `answered` collects the operations that gave a reply that went well, and `faults` the replies that broke the contract. */
export function watchReplies() {
  const document = JSON.parse(readFileSync(join(PROJECT, 'contracts/openapi.json'), 'utf8'));
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(document, 'api');
  const pointer = (...parts) =>
    `api#/${parts.map((part) => encodeURIComponent(`${part}`.replaceAll('/', '~1'))).join('/')}`;
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { responses }]) => ({
      name: `${method.toUpperCase()} ${path.replace(/\{(\w+)\}/g, ':$1')}`,
      pattern: new RegExp(`^${method} ${path.replace(/\{\w+\}/g, '[^/]+')}$`, 'i'),
      place: ['paths', path, method, 'responses'],
      responses,
    })),
  );
  const answered = new Set();
  const faults = [];
  const realFetch = fetch;
  vi.stubGlobal('fetch', async (url, init = {}) => {
    const response = await realFetch(url, init);
    const operation = operations.find(({ pattern }) =>
      pattern.test(`${init.method ?? 'GET'} ${new URL(url).pathname}`),
    );
    if (!operation) return response;
    const { name, place, responses } = operation;
    const { status } = response;
    const [type] = response.headers.get('content-type').split(';');
    if (type !== 'application/json') {
      if (Object.keys(responses[status]?.content ?? {}).some((each) => each.startsWith(type)))
        answered.add(name);
      else faults.push(`${name}: ${status} ${type}`);
      return response;
    }
    const body = await response.clone().json();
    const reply = responses[status] ? [...place, status] : ['components', 'responses', 'Failure'];
    const validate = ajv.getSchema(pointer(...reply, 'content', type, 'schema'));
    if (!validate(body)) faults.push(`${name}: ${ajv.errorsText(validate.errors)}`);
    else if (body.data !== undefined) answered.add(name);
    return response;
  });
  return { answered, faults };
}
