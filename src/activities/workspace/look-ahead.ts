/** Searches of the worktree that the next attempt would begin with. They only read, so they run while Temporal decides on it. */
import type { Worktree } from '../../system/git/worktree.ts';
import { RUN_FILES_DIR } from './run-files.ts';

const QUESTIONS = {
  /** Whether the gates changed nothing. */
  clean: (worktree: Worktree) => worktree.isClean(),
  /** Whether it holds nothing that a clean checkout lacks. */
  pristine: async (worktree: Worktree) =>
    (await worktree.extras()).every((path) => path === `${RUN_FILES_DIR}/`),
};

type Question = keyof typeof QUESTIONS;

/** After that, a person may have been in the worktree. */
const FRESH_MS = 1000;

const looks = new Map<string, { question: Question; lease: number; answer: Promise<boolean | undefined> }>();

/** Call when nothing more will touch the worktree's files under this `lease`. */
export function lookAhead(worktree: Worktree, question: Question, lease: number): void {
  const look = { question, lease, answer: QUESTIONS[question](worktree).catch(() => undefined) };
  const forget = () => looks.get(worktree.path) === look && looks.delete(worktree.path);
  looks.set(worktree.path, look);
  look.answer.then(() => setTimeout(forget, FRESH_MS).unref());
}

/** What the attempt just before `lease` found. It answers once, and with undefined when in doubt. */
export async function foundAhead({ path }: Worktree, question: Question, lease: number) {
  const look = looks.get(path);
  if (look?.question !== question) return undefined;
  looks.delete(path);
  const answer = await look.answer;
  return look.lease === lease - 1 ? answer : undefined;
}

export async function isPristine(worktree: Worktree, lease: number): Promise<boolean> {
  return (await foundAhead(worktree, 'pristine', lease)) ?? QUESTIONS.pristine(worktree);
}

export async function lookEnded({ path }: Worktree): Promise<void> {
  await looks.get(path)?.answer;
}
