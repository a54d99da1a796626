/** Whose work this is, and whether it has been accepted. */

import { useState } from 'preact/hooks';
import type { Accepted, Run } from '../../protocol/api.ts';
import type { Outline } from '../../protocol/outline.ts';
import { acceptNotes, CAUSES, describeAcceptance, describeAccepted } from '../../view/run.ts';
import { lastPart } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { linkTo, runLink } from '../address.ts';
import { useAction } from '../hooks.ts';
import { Outside, Prose, StatePill, When } from '../parts/pieces.tsx';
import { Refusal } from '../parts/states.tsx';
import { visible } from '../text.ts';
import { Controls } from './controls.tsx';

export function Header({ run, outline, onRerun }: { run: Run; outline: Outline; onRerun(): void }) {
  const { control } = useAccess();
  const action = useAction();
  const [merged, setMerged] = useState<Accepted>();
  const { loop, state, trigger, repo, accepted } = run;
  return (
    <header class="run-header">
      <div class="heading">
        <h1>
          <a href={linkTo(['runs'], { loop })}>{loop}</a>
          <StatePill state={state} />
          {(accepted || merged) && <span class="pill good">accepted</span>}
        </h1>
        <div class="buttons">
          {run.temporalUrl && <Outside url={run.temporalUrl}>Temporal</Outside>}
          {control && <Controls {...{ run, outline, action, merged, onRerun }} onMerged={setMerged} />}
        </div>
      </div>
      <p class="goal">
        {run.items && <span class="muted">For each item: </span>}
        {visible(outline.goal)}
      </p>
      <ul class="byline muted">
        <li>{run.scripted ? 'A scripted agent, no model' : outline.runtimes.join(', ') || 'No agent'}</li>
        {repo && <li title={repo}>{lastPart(repo)}</li>}
        <li>
          {run.parent ? <a href={runLink(run.parent)}>Part of {run.parent}</a> : CAUSES[trigger.kind]}
          {trigger.key && ` (${visible(trigger.key)})`}, <When time={run.startedAt} />
        </li>
        {accepted && (
          <li>
            {describeAcceptance(run)}, <When time={accepted.at} />
          </li>
        )}
      </ul>
      <Refusal error={action.error} />
      {merged && (
        <p class={`callout ${merged.conflicts.length > 0 ? 'warn' : 'good'}`} role="status">
          <Prose text={[describeAccepted(run, merged), ...acceptNotes(merged)].join(' ')} />
        </p>
      )}
    </header>
  );
}
