import { PawlError } from '../protocol/errors.ts';
import type { Backend } from './memory.ts';

export const off: Backend = () => ({
  location: null,
  recall: async () => [],
  retain: async () => {
    throw new PawlError('conflict', 'This loop has `memory: off`, so nothing is kept. Give it a backend.');
  },
  consolidate: async () => {},
  search: async () => [],
  list: async () => [],
  get: async () => undefined,
  forget: async () => {},
  clear: async () => 0,
  reflect: async () => 'Memory is off.',
  status: async () => ({ entries: 0 }),
});
