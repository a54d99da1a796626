/** A note beside the worktree of what it holds, and who has been in it since. It outlives a crash. */
import { rmSync, writeFileSync } from 'node:fs';
import type { Position } from '../../protocol/workflow.ts';
import { readJson, writeJson } from '../../system/files.ts';
import type { Worktree } from '../../system/git/worktree.ts';

/** An agent's changes are work to keep; a gate's are discarded. */
export type Visitor = 'agent' | 'gates';

export interface Holding {
  position: Position;
  visitor: Visitor | null;
  /** The files may be anywhere between this position and another. */
  moving?: boolean;
}

const NOTE_BYTES = 400;

export class HoldingNote {
  constructor(private readonly file: string) {}

  /** Undefined until the worktree has been set up. */
  find(): Holding | undefined {
    return readJson<Holding>(this.file);
  }

  read(): Holding {
    const holding = this.find();
    if (!holding) throw new Error(`Pawl's note of what the worktree holds is missing: ${this.file}`);
    return holding;
  }

  begin(position: Position): void {
    writeJson(this.file, { position, visitor: null } satisfies Holding);
  }

  /** One short write in place is as whole as a rename, which makes ext4 flush to disk. */
  write(holding: Holding): void {
    writeFileSync(this.file, JSON.stringify(holding).padEnd(NOTE_BYTES), { flag: 'r+' });
  }

  remove(): void {
    rmSync(this.file, { force: true });
  }
}

// After a turn's last gate the worktree must be searched for what the gates changed, which is
// usually nothing. The search only reads, so it runs while Temporal is deciding on the next step.

/** After that, a person may have been in the worktree. */
const FRESH_MS = 1000;

const looks = new Map<string, { lease: number; clean: Promise<boolean> }>();

/** Call when nothing more will touch the worktree under this `lease`. */
export function lookAhead(worktree: Worktree, lease: number): void {
  const look = { lease, clean: worktree.isClean().catch(() => false) };
  const forget = () => looks.get(worktree.path) === look && looks.delete(worktree.path);
  looks.set(worktree.path, look);
  look.clean.then(() => setTimeout(forget, FRESH_MS).unref());
}

/** Whether the attempt just before `lease` left the worktree clean. It answers once, and false when in doubt. */
export async function wasLeftClean({ path }: Worktree, lease: number): Promise<boolean> {
  const look = looks.get(path);
  looks.delete(path);
  return look !== undefined && (await look.clean) && look.lease === lease - 1;
}

export async function lookEnded({ path }: Worktree): Promise<void> {
  await looks.get(path)?.clean;
}
