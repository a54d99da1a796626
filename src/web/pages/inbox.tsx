import { useRef } from 'preact/hooks';
import type { OpenApproval } from '../../protocol/api.ts';
import { runLink } from '../address.ts';
import { Changes } from '../diff/changes.tsx';
import { type Loaded, useTitle } from '../hooks.ts';
import { Answer } from '../parts/answer.tsx';
import { When } from '../parts/pieces.tsx';
import { Empty, Pending, Stale } from '../parts/states.tsx';

const keyOf = ({ runId, id }: OpenApproval) => `${runId} ${id}`;

export function Inbox({ approvals }: { approvals: Loaded<OpenApproval[]> }) {
  // An answered question keeps its place, so that no other slides under the pointer.
  const seen = useRef(new Map<string, OpenApproval>()).current;
  for (const approval of approvals.data ?? []) seen.set(keyOf(approval), approval);
  const open = new Set(approvals.data?.map(keyOf));
  useTitle('Approvals');
  return (
    <div class="page">
      <h1>Approvals</h1>
      {approvals.data ? <Stale error={approvals.error} /> : <Pending error={approvals.error} />}
      {approvals.data && seen.size === 0 && (
        <div class="card">
          <Empty icon="inbox" title="Nothing waits for you">
            <p>
              A run asks here when it reaches an <code>approval</code> gate, or when its agent needs leave to
              act.
            </p>
          </Empty>
        </div>
      )}
      {[...seen].map(([key, approval]) => (
        <section key={key} class="card flush request" aria-label={approval.runId}>
          <div class={`status ${open.has(key) ? 'warn' : 'quiet'}`}>
            <div class="heading">
              <h2>
                <a href={runLink(approval.runId)} title={approval.runId} data-row>
                  {approval.loop}
                </a>
              </h2>
              <span class="muted">
                Asked <When time={approval.requestedAt} />
              </span>
            </div>
            <Answer runId={approval.runId} approval={approval} closed={!open.has(key)} />
          </div>
          <Changes runId={approval.runId} to={approval.checkpoint} />
        </section>
      ))}
    </div>
  );
}
