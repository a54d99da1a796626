import type { Run } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { formatDuration, parseDuration } from '../../spec/duration.ts';
import { useAccess } from '../access.ts';
import { runLink } from '../address.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Icon } from '../parts/icon.tsx';
import { turnName } from '../words.ts';
import { rerunPoint } from './timeline.tsx';

interface Props {
  run: Run;
  outline: Outline;
  from?: string;
  onClose(): void;
}

export function Rerun({ run, outline: { turns, limits, refused }, from, onClose }: Props) {
  const { client, by } = useAccess();
  const stoppedShort = refused || (isFinal(run.state) && run.state !== 'success' && run.state !== 'no-op');

  const submit = async (field: (name: string) => string | undefined) => {
    const number = (name: string) => (field(name) === undefined ? undefined : Number(field(name)));
    const time = field('maxDuration');
    const maxDurationMs = time === undefined ? undefined : parseDuration(time);
    if (time && !maxDurationMs)
      throw new PawlError('bad-request', 'Write the working time as `90s`, `15m` or `1h30m`.');
    const { id } = await client.rerun(run.id, {
      from: field('from'),
      message: field('message'),
      maxTurns: number('maxTurns'),
      maxCostUsd: number('maxCostUsd'),
      maxTokens: number('maxTokens'),
      maxDurationMs,
      by,
    });
    location.assign(runLink(id));
  };

  return (
    <Dialog title="Rerun" confirm="Start the rerun" onSubmit={submit} onClose={onClose}>
      <label>
        From
        <select name="from">
          {stoppedShort && <option value="">Where it stopped</option>}
          {turns.toReversed().flatMap(({ turn, steps }) =>
            steps.map((step) => {
              const point = rerunPoint(turn, step);
              return (
                <option key={point} value={point} selected={point === from}>
                  {turnName(turn)}, {step.kind === 'confirm' ? 'confirmation' : `${step.kind} ${step.name}`}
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
      <details open={run.state === 'exhausted'}>
        <summary>
          <Icon name="chevron" /> Budgets, counted from the first run on
        </summary>
        <div class="pairs">
          <label>
            Turns
            <input name="maxTurns" type="number" min={1} placeholder={`${run.maxTurns}`} />
          </label>
          <label>
            Working time
            <input name="maxDuration" placeholder={formatDuration(limits.maxDurationMs)} />
          </label>
          <label>
            Cost in USD
            <input
              name="maxCostUsd"
              type="number"
              min={0.01}
              step="any"
              placeholder={`${limits.maxCostUsd ?? 'No limit'}`}
            />
          </label>
          <label>
            Tokens
            <input name="maxTokens" type="number" min={1} placeholder={`${limits.maxTokens ?? 'No limit'}`} />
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
