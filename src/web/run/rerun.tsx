/** What is asked before a rerun: from where, and with which budgets. */

import type { Run } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { formatDuration, parseDuration } from '../../spec/duration.ts';
import { budgetsToGoOn } from '../../view/rerun.ts';
import { fellShort } from '../../view/run.ts';
import { rerunPoint, stepName } from '../../view/turns.ts';
import { turnName } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { Dialog, type Fields } from '../parts/dialog.tsx';
import { Icon } from '../parts/icon.tsx';
import { goTo } from './dialogs.tsx';

interface RerunProps {
  run: Run;
  outline: Outline;
  from?: string;
  onClose(): void;
}

export function Rerun({ run, outline: { turns, limits, refused }, from, onClose }: RerunProps) {
  const { client, by } = useAccess();
  const stoppedShort = refused || fellShort(run);
  const raised = stoppedShort && from === undefined ? budgetsToGoOn(run, limits.maxDurationMs) : {};
  const isRaised = Object.keys(raised).length > 0;

  const submit = async (field: Fields) => {
    const number = (name: string) => (field(name) === undefined ? undefined : Number(field(name)));
    const time = field('maxDuration');
    const maxDurationMs = time === undefined ? undefined : parseDuration(time);
    if (time && !maxDurationMs)
      throw new PawlError('bad-request', 'Write the working time as `90s`, `15m` or `1h30m`.');
    return client.rerun(run.id, {
      from: field('from'),
      message: field('message'),
      maxTurns: number('maxTurns'),
      maxCostUsd: number('maxCostUsd'),
      maxTokens: number('maxTokens'),
      maxDurationMs,
      by,
    });
  };

  return (
    <Dialog title="Rerun" confirm="Start the rerun" onSubmit={submit} onDone={goTo} onClose={onClose}>
      <label>
        From
        <select name="from">
          {stoppedShort && <option value="">Where it stopped</option>}
          {turns.toReversed().flatMap(({ turn, steps }) =>
            steps.map((step) => {
              const point = rerunPoint(turn, step);
              return (
                <option key={point} value={point} selected={point === from}>
                  {turnName(turn)}, {stepName(step)}
                </option>
              );
            }),
          )}
        </select>
      </label>
      <label>
        A message for the agent, if any
        <textarea name="message" rows={3} maxLength={8000} />
      </label>
      <details open={isRaised || run.state === 'exhausted'}>
        <summary>
          <Icon name="chevron" /> Budgets, counted from the first run on
        </summary>
        {isRaised && <p class="muted">Those that are filled in were spent, and are raised.</p>}
        <div class="pairs">
          <label>
            Turns
            <input
              name="maxTurns"
              type="number"
              min={1}
              defaultValue={raised.maxTurns}
              placeholder={`${run.maxTurns}`}
            />
          </label>
          <label>
            Working time
            <input
              name="maxDuration"
              defaultValue={raised.maxDurationMs && formatDuration(raised.maxDurationMs)}
              placeholder={formatDuration(limits.maxDurationMs)}
            />
          </label>
          <label>
            Cost in USD
            <input
              name="maxCostUsd"
              type="number"
              min={0.01}
              step="any"
              defaultValue={raised.maxCostUsd}
              placeholder={`${limits.maxCostUsd ?? 'No limit'}`}
            />
          </label>
          <label>
            Tokens
            <input
              name="maxTokens"
              type="number"
              min={1}
              defaultValue={raised.maxTokens}
              placeholder={`${limits.maxTokens ?? 'No limit'}`}
            />
          </label>
        </div>
      </details>
      <p class="muted">
        This starts a new, linked run{isFinal(run.state) ? '' : ' beside this one, which goes on'}. It gets
        the service's environment and the spec's <code>envFile</code>. For your shell's, use{' '}
        <code>pawl rerun</code>.
      </p>
    </Dialog>
  );
}
