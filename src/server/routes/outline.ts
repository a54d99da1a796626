import { outlineOf } from '../../engine/outline.ts';
import { outlineSchema } from '../../protocol/outline.ts';
import { route } from '../route.ts';

export const OUTLINE_ROUTES = [
  route({
    method: 'GET',
    path: '/api/runs/:run/outline',
    summary: "A run's goal, limits, sessions, and each turn's steps and gates",
    reply: outlineSchema,
    handle: (engine, { params }) => outlineOf(engine, params.run),
  }),
];
