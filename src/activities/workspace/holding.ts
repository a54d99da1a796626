/** A note beside the worktree of what it holds, and who has been in it since. It outlives a crash. */
import { rmSync, writeFileSync } from 'node:fs';
import type { Position } from '../../protocol/workflow.ts';
import { readJson, writeJson } from '../../system/files.ts';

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
