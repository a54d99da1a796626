/**
 * Candidates retain nothing themselves: a rival would recall it, and a loser's notes speak of work that
 * nobody has. Their run retains the winner's turns when it ends, or all of them if none won.
 */
import { isStarted, type StartedRun, winnerOf } from '../../run/record.ts';
import { Journal } from '../attempt/journal.ts';
import type { Services } from '../services.ts';
import { retainTurns } from './retain.ts';
import { RunMemory } from './run-memory.ts';

export async function retainRace(services: Services, run: StartedRun, succeeded: boolean): Promise<void> {
  const winner = winnerOf(run);
  for (const { runId } of winner ? [winner] : (run.candidates ?? [])) {
    const child = await services.store.runs.get(runId);
    // One from before a rerun has been retained by its own run.
    if (child?.parent !== run.id || !isStarted(child) || child.turn === 0) continue;
    const plan = await services.store.blobs.plan(child.plan);
    // The secrets to mask are known only to the run that still has its environment.
    const memory = new RunMemory({
      services,
      run: { ...run, memory: child.memory },
      plan,
      journal: new Journal(async () => {}),
    });
    await retainTurns(memory, child.turn, { succeeded, position: child.position }, child);
  }
}
