/** The commands about registered loops. */
import { PawlError } from '../../protocol/errors.ts';
import type { Applied, Loop } from '../../protocol/loops.ts';
import { oneLine, plural, shellWord } from '../../protocol/text.ts';
import { describePoll, describeTriggered, orphanedWorktrees, remarksOn } from '../../view/loop.ts';
import { distance, listed, TONES } from '../../view/words.ts';
import { actor, connect } from '../connection.ts';
import { inputsFrom } from '../options.ts';
import { type Cell, err, type JsonOption, out, report, type Style, titled } from '../terminal.ts';
import { settleUnattended } from '../unconfined.ts';
import { canAsk } from '../view/progress.ts';
import { printSummary } from '../view/summary.ts';

const ACTION_STYLES: Record<Applied['loops'][number]['action'], Style> = {
  created: 'good',
  changed: 'warn',
  unchanged: 'quiet',
  removed: 'bad',
};

export async function apply(
  paths: string[],
  options: JsonOption & { prune?: boolean; dryRun?: boolean },
): Promise<void> {
  const { prune, dryRun } = options;
  const applied = await (await connect()).loops.apply({
    paths,
    cwd: process.cwd(),
    searchPath: process.env.PATH,
    prune,
    dryRun,
  });
  if (!dryRun && applied.loops.some(({ needsSandbox }) => needsSandbox)) {
    const blocked = await settleUnattended({ mayAsk: canAsk(options.json ? err : out) });
    if (blocked) applied.warnings.push(blocked);
  }
  for (const warning of applied.warnings) err.line(`warning: ${warning}`, 'warn');
  report(options, applied, ({ loops }) => {
    out.table(
      loops.map(({ name, action, changes, triggers, paused }): Cell[] => [
        [action, ACTION_STYLES[action]],
        name,
        listed(
          [
            triggers.join('; '),
            changes.length > 0 && `(new: ${changes.join(', ')})`,
            paused && '(still paused)',
          ],
          ' ',
        ),
      ]),
    );
    out.line(
      dryRun
        ? '\nNothing was changed.'
        : '\nTriggers fire while the service is up. `pawl up --install` keeps it up, and `pawl loops` shows what comes next.',
      'quiet',
    );
  });
}

export async function list(options: JsonOption): Promise<void> {
  const client = await connect();
  const [all, { worktrees }] = await Promise.all([client.loops.list(), client.orphans()]);
  report(options, all, (loops) => {
    if (loops.length === 0)
      out.line('No loops are registered. `pawl apply PATH` registers a spec, or a folder of them.');
    for (const [index, loop] of loops.entries()) {
      if (index > 0) out.line();
      printLoop(loop);
    }
  });
  const warning = orphanedWorktrees(worktrees);
  if (warning) err.line(`warning: ${warning}`, 'warn');
}

export async function hold(
  verb: 'pause' | 'resume',
  name: string | undefined,
  options: JsonOption & { all?: boolean },
): Promise<void> {
  if (Boolean(options.all) === (name !== undefined))
    throw new PawlError('bad-request', `Name one loop to ${verb}, or give --all.`);
  const { loops } = await connect();
  const names =
    name === undefined ? (await loops.list()).flatMap((loop) => (loop.orphaned ? [] : loop.name)) : [name];
  const held = await Promise.all(names.map((each) => loops[verb](each, actor())));
  report(options, name === undefined ? held : held[0], () => {
    const which = name ?? plural(held.length, 'loop');
    out.line(
      verb === 'pause'
        ? `Paused ${which}. Runs that have started go on; \`pawl cancel\` stops one.`
        : `Resumed ${which}.`,
    );
  });
}

export async function trigger(name: string, options: JsonOption & { input?: string[] }): Promise<void> {
  const inputs = inputsFrom(options.input);
  const { loops } = await connect();
  const run = await loops.trigger(name, inputs);
  const loop = run ? undefined : (await loops.list()).find((each) => each.name === name);
  const where = `\`pawl list --loop ${shellWord(name)}\` shows its runs as they start.`;
  report(options, run, () =>
    run ? printSummary(run) : out.line(listed([loop && describeTriggered(loop), where], ' ')),
  );
}

export async function remove(name: string, options: JsonOption): Promise<void> {
  report(options, await (await connect()).loops.remove(name), ({ queued }) =>
    out.line(
      `Removed ${name}${queued > 0 ? `, with its ${plural(queued, 'queued run')}` : ''}. Its runs stay, and live ones go on.`,
    ),
  );
}

const SHOWN = 3;

function printLoop(loop: Loop): void {
  const { name, description, triggers, pausedReason, problem, nextRuns, recent, lastSuccessAt } = loop;
  const now = Date.now();
  const next = nextRuns.map((time) => `${time.replace('.000', '')}, in ${distance(time, now)}`);
  const last = recent.map(
    ({ id, state, startedAt }): Cell => [`${state}, ${distance(startedAt, now)} ago (${id})`, TONES[state]],
  );
  out.line(description ? `${name}: ${oneLine(description, 100)}` : name, 'bold');
  const rows = [
    ...titled('Runs', triggers),
    ...titled('Paused', [pausedReason !== null && [pausedReason, 'warn']]),
    ...titled('Problem', [problem !== null && [problem, 'bad']]),
    ...titled('Webhook', [loop.hookUrl]),
    ...titled('Next', next.slice(0, SHOWN)),
    ...titled('Poll', describePoll(loop, now)),
    ...remarksOn(loop, now).flatMap(({ title, text, tone }) => titled(title, [[text, tone]])),
    ...titled('Last', last.slice(0, SHOWN)),
    ...titled('Success', [
      recent.length > 0 && (lastSuccessAt ? `${distance(lastSuccessAt, now)} ago` : 'never'),
    ]),
  ];
  out.table(rows, '  ');
}
