import type { MemoryPlan } from '../spec/plan.ts';
import { hindsight } from './hindsight.ts';
import { markdown } from './markdown.ts';
import type { Backend, Memory, Opening } from './memory.ts';
import { off } from './off.ts';
import { sqlite } from './sqlite.ts';

const BACKENDS: Record<MemoryPlan['backend'], Backend> = { off, markdown, sqlite, hindsight };

/** Cheap: nothing is read or connected until the memory is asked. */
export function openMemory(opening: Opening): Memory {
  return BACKENDS[opening.settings.backend](opening);
}
