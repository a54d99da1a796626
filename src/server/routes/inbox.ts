/** What needs a person. */

import * as z from 'zod';
import { dismissEntries, lookAtInbox, readInbox } from '../../engine/inbox.ts';
import { dismissRequestSchema, inboxSchema } from '../../protocol/inbox.ts';
import { route } from '../route.ts';

export const INBOX_ROUTES = [
  route({
    method: 'GET',
    path: '/api/inbox',
    summary: 'What needs a person, the most urgent first, and the runs since the last look',
    query: z.object({ since: z.iso.datetime().optional().describe('In place of the last look') }),
    reply: inboxSchema,
    handle: (engine, { query: { since } }) =>
      readInbox(engine, { since: since === undefined ? undefined : Date.parse(since) }),
  }),
  route({
    method: 'POST',
    path: '/api/inbox/look',
    summary: 'The inbox, counting this as a look',
    body: z.strictObject({}),
    reply: inboxSchema,
    handle: (engine) => lookAtInbox(engine),
  }),
  route({
    method: 'POST',
    path: '/api/inbox/dismiss',
    summary: 'Hide entries until something new happens',
    body: dismissRequestSchema,
    reply: inboxSchema.shape.entries,
    handle: (engine, { body }) => dismissEntries(engine, body.ids),
  }),
];
