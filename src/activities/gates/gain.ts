/**
 * How many readings a metric needs, and what they show. Nothing here runs a command: it asks for
 * each reading, and for no more than it must.
 */
import type { GatePlan } from '../../spec/plan.ts';

export type Scale = Pick<GatePlan<'metric'>, 'direction' | 'target' | 'minGain'>;
export type Read = () => Promise<number>;

/** Reads the new files and the best ones under like conditions. */
export type Rivals = Record<'now' | 'best', Read>;

export interface Weighing {
  scale: Scale;
  read: Read;
  /** Readings of the same files have differed earlier in the run. */
  noisy: boolean;
  /** The value to beat. Absent if there is none. */
  best?: number;
  /** False for files that cannot be a gain, short of the target. */
  mayGain: boolean;
  readBest: Read;
  /** Dearer than `readBest`. */
  withRivals(compare: (rivals: Rivals) => Promise<boolean>): Promise<boolean>;
}

export interface Weighed {
  readings: number[];
  value: number;
  reached: boolean;
  gain: boolean;
  /** It looked like a gain, and did not hold. */
  faded: boolean;
}

const NOISY_READINGS = 5;
/** Of these, and of each side of a comparison, one may be a stray. */
const STRICT_READINGS = 7;
const WIDTHS_APART = 2;

export async function weigh(weighing: Weighing): Promise<Weighed> {
  const { scale, read, best, mayGain } = weighing;
  const looksBetter = (value: number) => mayGain && (best === undefined || beats(scale, value, best));
  const first = await read();
  if (!reaches(scale, first) && !looksBetter(first))
    return { readings: [first], value: first, reached: false, gain: false, faded: false };

  const sure = await readUntilSure(scale, first, read, weighing.noisy);
  const { readings, value, reached } = sure;
  const steady = !weighing.noisy && !differ(readings);
  const holds = async () =>
    (steady && (await weighing.readBest()) === best) ||
    weighing.withRivals((rivals) => outdoes(scale, rivals));
  const gain = reached || (looksBetter(value) && (best === undefined || (await holds())));
  return { ...sure, gain, faded: !gain };
}

/** Two readings that agree are enough. Otherwise the median counts, and nearly all must reach a target. */
export async function readUntilSure(scale: Scale, first: number, read: Read, noisy: boolean) {
  const readings = [first, await read()];
  const misses = () => readings.filter((value) => !reaches(scale, value)).length;
  if (noisy || differ(readings))
    while (readings.length < (misses() > 1 ? NOISY_READINGS : STRICT_READINGS)) readings.push(await read());
  return { readings, value: median(readings), reached: misses() < 2 };
}

/** Reads both in turn. A stray of each aside, they must not overlap, and must be far apart for how wide they are. */
async function outdoes(scale: Scale, rivals: Rivals): Promise<boolean> {
  const sides = { now: [] as number[], best: [] as number[] };
  const bestFirst = (values: number[]) => values.toSorted((a, b) => improvement(scale, b, a));
  for (let round = 0; round < STRICT_READINGS; round++) {
    // Neither always goes first, so a machine that warms up favours neither.
    for (const side of round % 2 ? (['now', 'best'] as const) : (['best', 'now'] as const))
      sides[side].push(await rivals[side]());
    const [worst, bar] = [bestFirst(sides.now).at(-2), bestFirst(sides.best)[1]];
    if (worst !== undefined && bar !== undefined && !(improvement(scale, worst, bar) > 0)) return false;
  }
  const width = (values: number[]) => {
    const inner = bestFirst(values).slice(1, -1);
    return Math.max(...inner) - Math.min(...inner);
  };
  const [now, best] = [median(sides.now), median(sides.best)];
  // A slow stray or two widen only one side.
  const noise = Math.min(width(sides.now), width(sides.best));
  return beats(scale, now, best) && improvement(scale, now, best) > WIDTHS_APART * noise;
}

export function differ(readings: number[]): boolean {
  return new Set(readings).size > 1;
}

export function reaches(scale: Scale, value: number | undefined): boolean {
  return scale.target !== undefined && value !== undefined && improvement(scale, value, scale.target) >= 0;
}

export function beats(scale: Scale, value: number, best: number): boolean {
  return improvement(scale, value, best) > margin(scale, best);
}

export function isWorse(scale: Scale, value: number, best: number): boolean {
  return improvement(scale, value, best) < -margin(scale, best);
}

/** Rounded, so that 0.8 less 0.7 is no more than 0.1. */
function improvement({ direction }: Scale, value: number, from: number): number {
  return tidy(direction === 'min' ? from - value : value - from);
}

function margin({ minGain }: Scale, from: number): number {
  return tidy(minGain.percent ? (Math.abs(from) * minGain.amount) / 100 : minGain.amount);
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const [low = 0, high = low] = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  return low === high ? low : tidy((low + high) / 2);
}

function tidy(value: number): number {
  return Number(value.toPrecision(12));
}
