/** The cards beside a run's work. */

import type { Run } from '../../protocol/api.ts';
import { isFinal, tokensOf } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { plural } from '../../protocol/words.ts';
import { formatDuration } from '../../spec/duration.ts';
import { amount, lastPart, listed, money, shortCommit, turnName } from '../../view/words.ts';
import { runLink } from '../address.ts';
import { Card, Mark, Meter, Outside, Prose } from '../parts/pieces.tsx';
import { visible } from '../text.ts';

const MOST_SESSIONS = 4;
const HEALTH = { normal: ['good', 'healthy'], risk: ['warn', 'at risk'], rotate: ['bad', 'worn out'] };

function Use(props: {
  label: string;
  used: number | null;
  limit: number | null;
  words(value: number): string;
}) {
  const { label, used, limit, words } = props;
  const cap = limit === null ? '' : `${used === null ? ', limit' : ' of'} ${words(limit)}`;
  const text = (used === null ? 'not known' : words(used)) + cap;
  const share = used === null || limit === null ? undefined : used / limit;
  return <Meter label={label} text={text} share={share} tone={(share ?? 0) >= 0.8 ? 'warn' : 'live'} />;
}

export function Budgets({ run, outline: { limits } }: { run: Run; outline: Outline }) {
  const { usage } = run;
  const tokens = usage.inputTokens === null && usage.outputTokens === null ? null : tokensOf(usage);
  return (
    <Card title="Budgets">
      {!run.items && <Use label="Turns" used={run.turns} limit={run.maxTurns} words={String} />}
      <Use
        label="Working time"
        used={run.workedMs}
        limit={run.items ? null : limits.maxDurationMs}
        words={formatDuration}
      />
      <Use label="Cost" used={usage.costUsd} limit={limits.maxCostUsd} words={money} />
      <Use label="Tokens" used={tokens} limit={limits.maxTokens} words={amount} />
    </Card>
  );
}

export function Sessions({ outline: { sessions } }: { outline: Outline }) {
  if (sessions.length === 0) return null;
  const aside = sessions.length > MOST_SESSIONS && <span class="muted">latest of {sessions.length}</span>;
  return (
    <Card title="Sessions" aside={aside}>
      {sessions
        .slice(-MOST_SESSIONS)
        .toReversed()
        .map(({ id, step, runtime, model, health, risks, compactions, usedTokens, windowTokens }) => {
          const [tone, words] = HEALTH[health];
          const notes = listed([
            ...risks.map((risk) => risk.replaceAll('-', ' ')),
            compactions > 0 && plural(compactions, 'compaction'),
          ]);
          return (
            <div key={id} class="session">
              <div class="item">
                <span class="clip">
                  {step} <span class="muted">{model ?? runtime}</span>
                </span>
                <span class={`pill ${tone}`}>{words}</span>
              </div>
              {notes && <p class="muted">{notes}</p>}
              {usedTokens !== null && (
                <Use label="Context" used={usedTokens} limit={windowTokens} words={amount} />
              )}
            </div>
          );
        })}
    </Card>
  );
}

export function Deliveries({ run: { state, deliveries } }: { run: Run }) {
  if (deliveries.length === 0) return null;
  return (
    <Card title="Delivery">
      {deliveries.map(({ name, status, summary, url }) => (
        <div key={name}>
          <div class="item">
            {status === 'pending' && isFinal(state) ? (
              <Mark status="skipped" label="not made" />
            ) : (
              <Mark status={status === 'done' ? 'succeeded' : status} label={status} />
            )}
            <span class="clip">{url ? <Outside url={url}>{name}</Outside> : name}</span>
          </div>
          {summary && (
            <p class="muted">
              <Prose text={summary} />
            </p>
          )}
        </div>
      ))}
    </Card>
  );
}

export function Lineage({ run: { lineage, continues, reruns } }: { run: Run }) {
  if (lineage.length + reruns.length === 0 && !continues) return null;
  return (
    <Card title="Lineage">
      <ol class="lineage">
        {continues && (
          <li>
            <a href={runLink(continues)}>{continues}</a>
            <span class="muted">the finished run that it continues</span>
          </li>
        )}
        {lineage.map(({ id, turn, step }) => (
          <li key={id}>
            <a href={runLink(id, { turn })}>{id}</a>
            <span class="muted">
              left at {turnName(turn).toLowerCase()}, {step}
            </span>
          </li>
        ))}
        <li aria-current="true">This run</li>
        {reruns.map((id) => (
          <li key={id}>
            <a href={runLink(id)}>{id}</a>
            <span class="muted">goes on from this one</span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

export function Details({ run, outline }: { run: Run; outline: Outline }) {
  const facts: [string, string | null, string?][] = [
    ['Run', run.id],
    ['Spec', lastPart(run.spec), run.spec],
    ['Branch', run.branch],
    ['Base', run.base && shortCommit(run.base)],
    ['Checkpoint', run.checkpoint && shortCommit(run.checkpoint)],
    ...Object.entries(outline.inputs).map(([name, value]): [string, string] => [`Input ${name}`, `${value}`]),
  ];
  return (
    <Card title="Details">
      <dl class="facts">
        {facts.map(
          ([name, value, title]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd class="mono" title={title}>
                  {visible(value)}
                </dd>
              </div>
            ),
        )}
      </dl>
    </Card>
  );
}
