import { createActivities } from './index.ts';
import type { Role } from './role.ts';

/** The role of the one worker of a home that is in no fleet. */
export const ALONE: Role = {
  queues: (services) => [{ taskQueue: services.hosting.taskQueue, activities: createActivities(services) }],
  servicesToEnd: async (services) => services,
};
