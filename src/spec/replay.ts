/** A plan in which the scripted runtime plays an exported run's turns, in place of every agent and judge. */
import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { type Replay, replaySchema, SECOND_OPINION } from '../protocol/bundle.ts';
import { messageOf, PawlError } from '../protocol/errors.ts';
import { quote, quoteAll } from './diagnostics.ts';
import { decodeText } from './encoding.ts';
import { type AgentPlan, confirmOf, listOf, type Plan, secondOpinionOf } from './plan.ts';

const headSchema = z.object({
  format: z.literal('pawl-export'),
  v: z.number(),
  replay: z.unknown(),
  omitted: z.array(z.string()),
});

/** A replay reproduces a bug. It delivers nothing, tells nobody, and neither reads nor writes memory. */
export function withReplay(plan: Plan, file: string): Plan {
  const replay = readReplay(file);
  if (plan.forEach || plan.steps.some(({ kind }) => kind === 'loop'))
    throw new PawlError(
      'bad-request',
      'A loop with child runs cannot be replayed. Replay a child, with its own spec.',
    );
  const player = (agent: AgentPlan, name: string, played: Replay['steps']): AgentPlan => {
    const { turns, baseline, handOvers = 0 } = played.find((each) => each.name === name) ?? {};
    if (!turns) {
      const has =
        played.length > 0
          ? quoteAll(
              played.map((each) => each.name),
              'and',
            )
          : 'none of its kind';
      throw new PawlError(
        'bad-request',
        `The bundle has no turns of ${quote(name)}; it has ${has}. Use the spec that the run had.`,
      );
    }
    const { session, timeoutMs, idleTimeoutMs } = agent;
    const bare = { args: [], mcpServers: {}, permissions: 'workspace' as const };
    // A turn that the run never had does nothing.
    const script = { baseline, turns: [...turns, []] };
    const one: AgentPlan = { runtime: 'scripted', script, session, timeoutMs, idleTimeoutMs, ...bare };
    // Each hand-over is to a new one, so that no clock decides who is at work.
    return listOf(Array.from({ length: handOvers + 1 }, () => one));
  };
  const judge =
    plan.confirm !== 'off' &&
    replay.judges.some(({ name }) => name === SECOND_OPINION) &&
    secondOpinionOf(plan);
  return {
    ...plan,
    ...(judge && { confirm: { ...confirmOf(plan), agent: player(judge, SECOND_OPINION, replay.judges) } }),
    candidates: undefined,
    steps: plan.steps.map((step) =>
      step.kind === 'agent' ? { ...step, agent: player(step.agent, step.name, replay.steps) } : step,
    ),
    gates: plan.gates.map((gate) =>
      'agent' in gate ? { ...gate, agent: player(gate.agent, gate.name, replay.judges) } : gate,
    ),
    memory: { ...plan.memory, backend: 'off' },
    deliver: [],
    notify: [],
  };
}

function readReplay(file: string): Replay {
  const refuse = (why: string) => new PawlError('bad-request', `Cannot replay ${file}: ${why}`);
  let data: unknown;
  try {
    data = JSON.parse(decodeText(readFileSync(file)));
  } catch (error) {
    throw refuse(
      error instanceof SyntaxError ? 'it is not JSON. Give a file from `pawl export`.' : messageOf(error),
    );
  }
  const { data: head } = headSchema.safeParse(data);
  if (!head) throw refuse('it is no bundle. Give a file from `pawl export`.');
  if (head.v !== 1) throw refuse(`it has version ${head.v}, and this Pawl reads version 1. Upgrade Pawl.`);
  if (head.replay === null)
    throw refuse(
      `it was exported without its turns. ${head.omitted.find((note) => /replay:/.test(note)) ?? ''}`,
    );
  const replay = replaySchema.safeParse(head.replay);
  if (!replay.success) throw refuse(`it is damaged.\n${z.prettifyError(replay.error)}`);
  return replay.data;
}
