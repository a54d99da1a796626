import type { Route } from '../route.ts';
import { CONTROL_ROUTES } from './control.ts';
import { HOOK_ROUTES } from './hooks.ts';
import { INBOX_ROUTES } from './inbox.ts';
import { LOOP_ROUTES } from './loops.ts';
import { MEMORY_ROUTES } from './memory.ts';
import { PULL_REQUEST_ROUTES } from './pull-requests.ts';
import { RUN_ROUTES } from './runs.ts';
import { SERVICE_ROUTES } from './service.ts';
import { SESSION_ROUTES } from './sessions.ts';

export const ROUTES: Route[] = [
  RUN_ROUTES,
  CONTROL_ROUTES,
  INBOX_ROUTES,
  PULL_REQUEST_ROUTES,
  MEMORY_ROUTES,
  LOOP_ROUTES,
  HOOK_ROUTES,
  SESSION_ROUTES,
  SERVICE_ROUTES,
].flat();
