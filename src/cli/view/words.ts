import type { GateStatus, Run } from '../../protocol/api.ts';
import type { Style } from '../terminal.ts';

export { describeDelivery, describeUsage, describeWork, money, shortCommit } from '../../protocol/words.ts';

export const STATE_STYLES: Record<Run['state'], Style> = {
  running: 'cyan',
  waiting: 'yellow',
  paused: 'yellow',
  success: 'green',
  'no-op': 'dim',
  failed: 'red',
  blocked: 'yellow',
  stalled: 'red',
  exhausted: 'red',
  cancelled: 'yellow',
};

export const GATE_STYLES: Record<GateStatus['status'], Style> = {
  passed: 'green',
  failed: 'red',
  skipped: 'dim',
  pending: 'dim',
};
