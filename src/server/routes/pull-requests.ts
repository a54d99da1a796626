/** The pull requests that runs have opened. */

import * as z from 'zod';
import { followRun, listPullRequests, unfollowRun } from '../../engine/following.ts';
import { actorSchema, followRequestSchema, runSchema } from '../../protocol/api.ts';
import { followedSchema } from '../../protocol/pull-request.ts';
import { route } from '../route.ts';

export const PULL_REQUEST_ROUTES = [
  route({
    method: 'GET',
    path: '/api/pull-requests',
    summary: "The runs' open pull requests, newest first",
    reply: z.array(followedSchema),
    handle: (engine) => listPullRequests(engine),
  }),
  route({
    method: 'POST',
    path: '/api/runs/:run/follow',
    summary: "Follow a run's pull request again, or with a new environment",
    body: followRequestSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => followRun(engine, params.run, body),
  }),
  route({
    method: 'POST',
    path: '/api/runs/:run/unfollow',
    summary: "Stop following a run's pull request, and cancel a round in progress",
    body: actorSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => unfollowRun(engine, params.run, body.by),
  }),
];
