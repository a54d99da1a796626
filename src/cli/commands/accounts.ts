/** The commands that sum runs up, or take one away. */

import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { MEGABYTE } from '../../protocol/bundle.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { environmentOf, slug } from '../../protocol/home.ts';
import type { AgentStats, LoopStats } from '../../protocol/stats.ts';
import { plural, shellWord } from '../../protocol/text.ts';
import { describeStates } from '../../view/run.ts';
import { lineCounts, money, shortCommit } from '../../view/words.ts';
import { connect } from '../connection.ts';
import { type Cell, err, header, type JsonOption, out, report } from '../terminal.ts';

export async function stats(
  options: JsonOption & { by?: string; loop?: string; since?: number },
): Promise<void> {
  const client = await connect();
  const filter = { loop: options.loop, sinceMs: options.since };
  if (options.by === 'agent') return report(options, await client.agentStats(filter), showAgents);
  report(options, await client.stats(filter), (loops) => {
    if (loops.length === 0) return out.line('No run fits. `pawl list` shows the runs.');
    out.table([
      header('LOOP', 'RUNS', 'TURNS', 'COST', 'ACCEPTED', 'COST EACH', 'LINES', 'STATES'),
      ...loops.map(row),
    ]);
    const note = (key: 'unpriced' | 'unmeasured' | 'scripted', words: string) => {
      const count = loops.reduce((sum, loop) => sum + loop[key], 0);
      if (count > 0) out.line(`${words} ${plural(count, 'run')}.`, 'quiet');
    };
    note('unpriced', 'The cost is not known, and so left out, for');
    note('unmeasured', 'The commits are gone, and so the lines left out, for');
    note('scripted', 'A script made up the figures of');
  });
}

function showAgents(agents: AgentStats[]): void {
  if (agents.length === 0) {
    out.line('No agent has worked in a run that fits. `pawl list` shows the runs.');
    return;
  }
  const share = (amount: number) => `${Number(amount.toFixed(2))}`;
  out.table([
    header('AGENT', 'RUNS', 'SUCCESSES', 'OUTRACED', 'TURNS', 'COST', 'ACCEPTED', 'COST EACH', 'JUDGING'),
    ...agents.map((each) => [
      each.agent,
      `${each.runs}`,
      share(each.successes),
      `${each.outraced}`,
      `${each.turns}`,
      money(each.usage.costUsd),
      share(each.accepted),
      money(each.costPerAcceptedUsd),
      money(each.judging.costUsd),
    ]),
  ]);
  out.line(
    'Agents share a result by their steps that were kept. One that stalled, or lost a race, gets none.',
    'quiet',
  );
  for (const { agent, unpriced } of agents.filter((each) => each.unpriced > 0))
    out.line(`The cost of ${agent} is not known, and so left out, for ${plural(unpriced, 'run')}.`, 'quiet');
}

function row({ loop, runs, turns, usage, accepted, costPerAcceptedUsd, lines, states }: LoopStats): Cell[] {
  return [
    loop,
    `${runs}`,
    `${turns}`,
    money(usage.costUsd),
    `${accepted}`,
    money(costPerAcceptedUsd),
    lineCounts(lines),
    describeStates(states),
  ];
}

export async function exportRun(run: string, options: JsonOption & { output?: string; maxSize?: number }) {
  const maxBytes = options.maxSize === undefined ? undefined : Math.ceil(options.maxSize * MEGABYTE);
  const bundle = await (await connect()).export(run, { maxBytes, env: environmentOf(process.env) });
  if (options.output === '-') return out.json(bundle, 0);

  const { id, spec } = bundle.run;
  const file = resolve(options.output ?? `${slug(id)}.pawl.json`);
  const text = `${JSON.stringify(bundle)}\n`;
  try {
    writeFileSync(file, text, { mode: 0o600 });
  } catch (error) {
    throw new PawlError(
      'bad-request',
      `Could not write the bundle: ${messageOf(error)}. Name another file with --output.`,
    );
  }
  const { omitted, replay } = bundle;
  report(
    options,
    { id, file, bytes: Buffer.byteLength(text), replayable: replay !== null, omitted },
    ({ bytes }) => {
      out.line(`Wrote ${file} (${Math.ceil(bytes / 1024)} KB).`);
      for (const note of omitted) err.line(`Left out: ${note}`, 'warn');
      out.line(
        'Known secrets are masked. It still holds your code, prompts and paths, so read it before you share it.',
      );
      if (replay)
        out.line(
          `To play it again, from commit ${shortCommit(replay.base)}: pawl run ${shellWord(spec)} --replay ${shellWord(file)}`,
        );
    },
  );
}

export async function features(options: JsonOption): Promise<void> {
  const { FEATURES, STAGES } = await import('../../spec/features.ts');
  report(options, FEATURES, () => {
    out.table([
      header('FEATURE', 'STAGE', 'DEFAULT', 'SET BY'),
      ...FEATURES.map((each) => [each.name, each.stage, each.default, each.setBy]),
    ]);
    out.line();
    out.table(
      Object.entries(STAGES).map(([stage, meaning]) => [
        [stage, 'quiet'],
        [meaning, 'quiet'],
      ]),
    );
  });
}
