/** What has become of a run's pull request, and the button that stops following it. */

import { useEffect, useState } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
import { describeRound, fateOf } from '../../view/pull-request.ts';
import { useAccess } from '../access.ts';
import { runLink } from '../address.ts';
import { useAction } from '../hooks.ts';
import { Action } from '../parts/action.tsx';
import { Card, Outside, Prose } from '../parts/pieces.tsx';
import { Refusal } from '../parts/states.tsx';

export function PullRequest({ run }: { run: Run }) {
  const { client, control, by } = useAccess();
  const { busy, error, perform } = useAction();
  // An ended run is asked about only every few seconds, so an action's answer shows until then.
  const [answered, setAnswered] = useState<Run>();
  useEffect(() => setAnswered(undefined), [run]);
  const pull = (answered ?? run).pullRequest;
  if (!pull) return null;
  const { url, number, state, following, status, problem, rounds } = pull;
  const [fate, tone] = fateOf(pull);
  const toggle = async () =>
    setAnswered(await (following ? client.unfollow(run.id, by) : client.follow(run.id)));
  return (
    <Card title="Pull request" aside={<span class={`pill ${tone}`}>{fate}</span>}>
      <p>
        <Outside url={url}>#{number}</Outside> <Prose text={status} />
      </p>
      {problem && (
        <p class="callout warn" role="status">
          <span>
            <Prose text={problem} />
          </span>
        </p>
      )}
      {rounds.length > 0 && (
        <ol class="lineage">
          {rounds.map((round, index) => (
            <li key={round.runId} aria-current={round.runId === run.id || undefined}>
              <a href={runLink(round.runId)}>Round {index + 1}</a>
              <span class="muted">
                <Prose text={describeRound(round)[0]} />
              </span>
            </li>
          ))}
        </ol>
      )}
      {control && state === 'open' && pull.followable && (
        <Action
          label={following ? 'Stop following' : 'Follow again'}
          busy={busy}
          onPress={() => perform(toggle)}
        />
      )}
      <Refusal error={error} />
    </Card>
  );
}
