/** What the run is doing now and what it just did or, once it has ended, what came of it. */

import type { LogEntry, Run } from '../../protocol/api.ts';
import { describeConfirmation } from '../../protocol/confirmation-words.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline, OutlineStep } from '../../protocol/outline.ts';
import { shortList } from '../../protocol/words.ts';
import { useAccess } from '../access.ts';
import { runLink } from '../address.ts';
import { useLoad, useNow } from '../hooks.ts';
import { type Row, rowsOf } from '../log/rows.ts';
import { Answer } from '../parts/answer.tsx';
import { Prose } from '../parts/pieces.tsx';
import { elapsed, printed, STATE_TONES, turnName, visible } from '../words.ts';

export function Status({ run, outline, recent }: { run: Run; outline: Outline; recent: LogEntry[] }) {
  const { id, state, approval } = run;
  const [headline = '', ...detail] = run.reason.split('\n');
  return (
    <section class={`status ${STATE_TONES[state]}`} aria-label="Status">
      {approval ? (
        <>
          <div class="heading">
            <h2 aria-live="polite">Waiting for approval</h2>
            <a href={runLink(id, { tab: 'changes' })}>Review the changes</a>
          </div>
          <Answer key={approval.id} runId={id} approval={approval} />
        </>
      ) : (
        <>
          <h2 aria-live="polite">
            <Prose text={headline.charAt(0).toUpperCase() + headline.slice(1)} />
          </h2>
          {detail.length > 0 && <pre class="detail">{printed(detail.join('\n')).trim()}</pre>}
          {isFinal(state) &&
            describeConfirmation(run.confirmation).map((line, at) => (
              <p key={at} class="callout warn">
                {visible(line)}
              </p>
            ))}
          {state === 'success' && <Grounds id={id} />}
          {!isFinal(state) && <Activity run={run} outline={outline} rows={rowsOf(recent)} />}
        </>
      )}
      {run.pausing && <p class="muted">It will pause before its next step.</p>}
      {!isFinal(state) &&
        run.steering.map((text, at) => (
          <p key={at} class="clip muted">
            Not yet heard: {visible(text)}
          </p>
        ))}
    </section>
  );
}

function Grounds({ id }: { id: string }) {
  const { client } = useAccess();
  return <p class="grounds">{useLoad(() => client.evidence(id), id).data?.conclusion}</p>;
}

/** The step or gate that is at work, or waits. */
export function activeStep({ turns }: Outline) {
  return turns.at(-1)?.steps.find(({ status }) => status === 'running' || status === 'waiting');
}

function Activity({ run, outline, rows }: { run: Run; outline: Outline; rows: Row[] }) {
  const now = useNow();
  const step = activeStep(outline);
  const doing = rows.findLast(
    (row) => isUnderWay(row) && (row.kind === 'child' || row.ts >= (step?.startedAt ?? now)),
  );
  const did = rows.findLast((row) => !isUnderWay(row) && describe(row));
  const checked = outline.turns.findLast(({ steps }) =>
    steps.some(({ kind, endedAt }) => kind === 'gate' && endedAt),
  );
  const verdicts = (['failed', 'improved', 'passed'] as const).flatMap((status) => {
    const gates = checked?.steps.filter((each) => each.kind === 'gate' && each.status === status) ?? [];
    return gates.length > 0
      ? `${shortList(
          gates.map(({ name }) => name),
          3,
        )} ${status}`
      : [];
  });
  const what = doing ? describe(doing) : step && nameOf(step);
  return (
    <dl class="columns">
      <div>
        <dt>Now{step && `, for ${elapsed(doing?.ts ?? step.startedAt, now)}`}</dt>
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
          <dd class="clip">{verdicts.join('; ') || 'None has an answer yet'}</dd>
        </div>
      )}
    </dl>
  );
}

function nameOf({ kind, name }: OutlineStep): string {
  return { step: `Step ${name}`, gate: `Gate ${name}`, confirm: 'Confirming the pass' }[kind];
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
    case 'gate':
      return `Gate ${row.name} ${row.result?.status ?? ''}`;
    case 'child':
      return row.result ? `${row.label}: ${row.result.state}` : row.label;
    case 'message': {
      const said = printed(
        row.parts
          .map(({ text }) => text)
          .join('')
          .slice(-2000),
      );
      return `“${said.trim().split('\n').at(-1)}”`;
    }
    case 'note':
      return row.text;
    default:
      return undefined;
  }
}
