import type { Route } from '../route.ts';
import { CONTROL_ROUTES } from './control.ts';
import { MEMORY_ROUTES } from './memory.ts';
import { RUN_ROUTES } from './runs.ts';
import { SERVICE_ROUTES } from './service.ts';
import { SESSION_ROUTES } from './sessions.ts';

export const ROUTES: Route[] = [
  RUN_ROUTES,
  CONTROL_ROUTES,
  MEMORY_ROUTES,
  SESSION_ROUTES,
  SERVICE_ROUTES,
].flat();
