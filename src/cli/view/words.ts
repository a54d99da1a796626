import type { GateStatus, Run } from '../../protocol/api.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { Cell, Style } from '../terminal.ts';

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

/** As it must be typed in a shell. */
export function shellWord(text: string): string {
  return /^[\w@./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** How long ago or ahead, to the second. */
export function distance(time: string): string {
  return formatDuration(Math.max(1, Math.round(Math.abs(Date.parse(time) - Date.now()) / 1000)) * 1000);
}

/** A row for each cell that is there, with the title beside the first. */
export function titled(title: string, cells: (Cell | false | null | undefined)[]): Cell[][] {
  return cells.flatMap((cell) => (cell ? [cell] : [])).map((cell, index) => [index === 0 ? title : '', cell]);
}
