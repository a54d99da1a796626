/**
 * Whose each process is, where there is no /proc and only `ps` tells.
 *
 * macOS shows no environment for its own programs, such as /bin/sh and /bin/sleep, and no session
 * for any. So a process also has the marks of its parent, of its group's leader, and those that it
 * or its group had at an earlier look. Nothing passes from a child to a parent, or between the
 * members of a group: one of Pawl's may be in a group that is not.
 */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export interface Row {
  pid: number;
  parent: number;
  group: number;
  /** In milliseconds since the epoch, rounded down to the second. */
  startedAt: number;
  zombie: boolean;
  /** Those that its environment shows. */
  marks: string[];
}

/** By the id of a process, which is also that of the group that it leads or once led. */
export type Sightings = Map<number, { marks: string[]; at: number }>;

/** An id comes round again only after some 100,000 others, which takes far longer than this. */
const NO_REUSE_MS = 10_000;
const LOOK_MS = 1000;

/** The marks of each process in `table` that has any, and of each such group whose leader has gone. */
export function trace(table: Row[], before: Sightings, now: number): Sightings {
  const rows = new Map(table.map((row) => [row.pid, row]));
  const traced = new Map<number, string[]>();

  /** An id that has passed to another process, or may have, says nothing. */
  function remembered(id: number): string[] {
    const seen = before.get(id);
    if (!seen) return [];
    const wasThere = ({ startedAt }: Row) => startedAt <= seen.at;
    const row = rows.get(id);
    const isSame = row
      ? wasThere(row)
      : now - seen.at < NO_REUSE_MS || table.some((each) => each.group === id && wasThere(each));
    return isSame ? seen.marks : [];
  }

  function marksOf(id: number): string[] {
    const known = traced.get(id);
    if (known || id <= 1) return known ?? [];
    // A leader is in its own group.
    traced.set(id, []);
    const row = rows.get(id);
    const inherited = row ? [...row.marks, ...marksOf(row.parent), ...marksOf(row.group)] : [];
    const marks = [...new Set([...remembered(id), ...inherited])];
    traced.set(id, marks);
    return marks;
  }

  for (const { pid } of table) marksOf(pid);
  return new Map(
    [...traced].filter(([, marks]) => marks.length > 0).map(([id, marks]) => [id, { marks, at: now }]),
  );
}

/** Keeps the sightings of this process, which end with it. */
export class Lineage {
  private sightings: Sightings = new Map();
  /** Started since the latest look began, and so perhaps not in its table. */
  private readonly newcomers: Sightings = new Map();
  private latest: Promise<unknown> = Promise.resolve();
  private followed = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly marksIn: (environment: string) => string[]) {}

  /** Looks every second until `ended`, to see what `pid` starts before that loses its parent. */
  follow(pid: number, marks: string[], ended: Promise<unknown>): void {
    const note = () => this.newcomers.set(pid, { marks, at: Date.now() });
    note();
    this.followed += 1;
    this.lookLater();
    ended.then(() => {
      note();
      this.followed -= 1;
    });
  }

  async find(prefix: string): Promise<number[]> {
    const rows = await this.look(() => this.tableWithMarks());
    return rows
      .filter(({ zombie, marks }) => !zombie && marks.some((mark) => mark.startsWith(prefix)))
      .map(({ pid }) => pid);
  }

  private lookLater(): void {
    this.timer ??= setTimeout(async () => {
      if (this.followed > 0) await this.look(() => ps()).catch(() => {});
      this.timer = undefined;
      if (this.followed > 0) this.lookLater();
    }, LOOK_MS).unref();
  }

  /** One at a time, so that an older table never follows a newer. */
  private look(read: () => Promise<Row[]>): Promise<Row[]> {
    const looking = this.latest.then(async () => {
      for (const [id, seen] of this.newcomers) this.sightings.set(id, seen);
      this.newcomers.clear();
      const table = await read();
      this.sightings = trace(table, this.sightings, Date.now());
      return table.map((row) => ({ ...row, marks: this.sightings.get(row.pid)?.marks ?? [] }));
    });
    this.latest = looking.catch(() => {});
    return looking;
  }

  /** `ps` runs the arguments and the environment together, and a mark among the arguments may be someone's `grep`. */
  private async tableWithMarks(): Promise<Row[]> {
    const argumentsOf = new Map((await ps('-o', 'command=')).map(({ pid, rest }) => [pid, rest]));
    return (await ps('-E', '-o', 'command=')).map(({ rest, ...row }) => ({
      ...row,
      marks: this.marksIn(rest.replace(argumentsOf.get(row.pid) ?? '', '')),
    }));
  }
}

const ROW = /^ *(\d+) +(\d+) +(\d+) +(\S+) +\w+ (\w+ +\d+ [\d:]+ \d+) *(.*)$/gm;

/** The user's processes, but for `ps` itself. `rest` is any further column. */
async function ps(...more: string[]): Promise<(Row & { rest: string })[]> {
  const listing = promisify(execFile)('ps', ['-xww', '-o', 'pid=,ppid=,pgid=,state=,lstart=', ...more], {
    env: { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' },
    maxBuffer: 2 ** 28,
  });
  return [...(await listing).stdout.matchAll(ROW)]
    .map(([, pid, parent, group, state = '', started, rest = '']) => ({
      pid: Number(pid),
      // A debugger becomes the parent of whatever it attaches to.
      parent: state.includes('X') ? 0 : Number(parent),
      group: Number(group),
      startedAt: Date.parse(`${started} UTC`),
      zombie: state.startsWith('Z'),
      marks: [],
      rest,
    }))
    .filter(({ pid }) => pid !== listing.child.pid);
}
