/** What the run is doing now and what it just did or, once it has ended, what came of it. */

import type { LogEntry, Run } from '../../protocol/api.ts';
import type { Children } from '../../protocol/children.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { describeLive } from '../../view/children.ts';
import { actionsOf, standingOf, unheardTitle } from '../../view/run.ts';
import { activeStep, latestGates, stepName } from '../../view/turns.ts';
import { capital, distance, turnName } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { runLink } from '../address.ts';
import { useLoad, useNow } from '../hooks.ts';
import { type Row, rowsOf } from '../log/rows.tsx';
import { Answer } from '../parts/answer.tsx';
import { Prose } from '../parts/pieces.tsx';
import { printed, visible } from '../text.ts';

interface Props {
  run: Run;
  outline: Outline;
  parts?: Children;
}

export function Status({ run, outline, parts, recent }: Props & { recent: LogEntry[] }) {
  const { id, state, approval } = run;
  const { tone, headline, detail } = standingOf(run);
  return (
    <section class={`status ${tone}`} aria-label="Status">
      <div class="heading">
        <h2 aria-live="polite">
          <span>
            <Prose text={approval ? 'Waiting for approval' : capital(headline)} />
          </span>
        </h2>
        {(approval || actionsOf(run).vouch) && (
          <a href={runLink(id, { tab: 'changes' })}>Review the changes</a>
        )}
      </div>
      {(approval || isFinal(state)) && <Caveats run={run} />}
      {approval && <Answer key={approval.id} runId={id} approval={approval} />}
      {!approval && detail.length > 0 && (
        <pre class="detail">
          <Prose text={printed(detail.join('\n')).trim()} />
        </pre>
      )}
      {state === 'success' && <Grounds id={id} />}
      {!approval && !isFinal(state) && (
        <Activity run={run} outline={outline} parts={parts} rows={rowsOf(recent)} />
      )}
      {run.pausing && <p class="muted">It will pause before its next step.</p>}
      {run.steering.map((text, at) => (
        <p key={at} class={isFinal(state) ? 'callout warn' : 'clip muted'}>
          {unheardTitle(run)}: {visible(text)}
        </p>
      ))}
    </section>
  );
}

export function Caveats({ run }: { run: Run }) {
  const text = standingOf(run).caveats.join('\n');
  return text ? <p class="callout warn caveats">{visible(text)}</p> : null;
}

function Grounds({ id }: { id: string }) {
  const { client } = useAccess();
  return <p class="grounds">{useLoad(() => client.evidence(id), id).data?.conclusion}</p>;
}

function Activity({ run, outline, parts, rows }: Props & { rows: Row[] }) {
  const now = useNow();
  const step = activeStep(outline);
  const doing = rows.findLast(
    (row) => isUnderWay(row) && row.kind !== 'child' && row.ts >= (step?.startedAt ?? now),
  );
  const did = rows.findLast((row) => !isUnderWay(row) && describe(row));
  const checked = latestGates(outline);
  const what = (parts && describeLive(parts)) || (doing ? describe(doing) : step && capital(stepName(step)));
  return (
    <dl class="columns">
      <div>
        <dt>Now{step && `, for ${distance(doing?.ts ?? step.startedAt, now)}`}</dt>
        <dd class="clip">
          {what ? <Prose text={what} /> : run.state === 'running' ? 'Between steps' : 'Nothing runs'}
        </dd>
      </div>
      <div>
        <dt>Just before</dt>
        <dd class="clip">{did ? <Prose text={describe(did) ?? ''} /> : 'Nothing yet'}</dd>
      </div>
      {!run.items && (
        <div>
          <dt>Gates{checked && `, ${turnName(checked.turn).toLowerCase()}`}</dt>
          <dd class="clip">{checked?.text || 'None has an answer yet'}</dd>
        </div>
      )}
    </dl>
  );
}

function isUnderWay(row: Row): boolean {
  if (row.kind === 'command') return row.receipt.status === 'running';
  return (row.kind === 'gate' || row.kind === 'child') && !row.result;
}

function describe(row: Row): string | undefined {
  switch (row.kind) {
    case 'command': {
      const { tool, command, status } = row.receipt;
      return `${tool} \`${command.replace(/[\s`]+/g, ' ')}\`${status === 'failed' ? ' failed' : ''}`;
    }
    case 'child':
      return row.told.text;
    case 'gate':
    case 'note':
      return capital(row.told.text);
    case 'message': {
      const said = printed(
        row.parts
          .map(({ text }) => text)
          .join('')
          .slice(-2000),
      );
      return `“${said.trim().split('\n').at(-1)}”`;
    }
    default:
      return undefined;
  }
}
