/**
 * The paths through the workflow that `npm run histories` records. A row has:
 *
 *   spec    laid over BASE_SPEC
 *   files   more specs or scripts, by name, to write beside it
 *   prepare what must be there before the run starts, given the `Scratch`; it returns its own clean-up
 *   drive   what a person or a fault does meanwhile; it may return another run, or the
 *           `{ workflowId }` of a workflow that is no run, to record in its place
 *   ends    the final state
 *   shows   text that the recorded histories must hold, to prove that the path was taken
 *
 * `drive` is given a `Stage` of histories.js.
 */

import { addRemote, startGitHub } from '../test/support/github.js';

const command = (run) => ({ runtime: 'command', run });
const check = (run) => [{ name: 'check', run }];
const script = (...actions) => ({ 'script.yaml': { turns: [actions] } });
/** The worker is the command's parent, or the parent of the shell that started it. */
const KILL_WORKER = 'p=$PPID; ps -o args= -p $p | grep -q worker.js || p=$(ps -o ppid= -p $p); kill -9 $p';
const WORK = 'echo "$PAWL_TURN" > turn.txt';
const SCRIPTED = { runtime: 'scripted', script: 'script.yaml' };
/** An agent that waits between `stage.reached()` and `stage.release()`. */
const HELD = command(`touch "$OUT/reached"; until [ -e "$OUT/released" ]; do sleep 0.05; done; ${WORK}`);
const failing = (error) => script({ error: { message: 'No.', ...error } }, { run: WORK });

/** Its agent passes by changing a check. */
const DOUBTED = {
  agent: command('echo New. > README.md'),
  verification: check('grep New README.md'),
  confirm: { checks: ['README.md'] },
};

export const BASE_SPEC = {
  goal: 'Make the gate pass.',
  agent: command(WORK),
  verification: check('test -e turn.txt'),
  retry: { backoff: '1ms' },
};

export const PATHS = {
  success: { spec: { verification: check('grep -qx 2 turn.txt') }, ends: 'success', shows: 'turn 2: gate' },
  fallback: {
    spec: {
      agent: [SCRIPTED, command('true'), command('echo 2 > turn.txt')],
      verification: check('grep -qx 2 turn.txt'),
      stop: { stallAfter: 1 },
    },
    files: failing({ kind: 'auth' }),
    ends: 'success',
    shows: 'work by command (3)',
  },
  race: { spec: { candidates: 2 }, ends: 'success', shows: 'take stock of the candidates' },
  parallel: {
    spec: { steps: [{ parallel: [{ run: 'true' }, { run: 'pwd' }] }, { name: 'work' }] },
    ends: 'success',
    shows: 'at once with',
  },
  'no-op': { spec: { verification: check('true') }, ends: 'no-op' },
  'no-base': { spec: { workspace: { base: 'no-such-branch' } }, ends: 'failed' },
  'broken-setup': { spec: { workspace: { setup: 'false' } }, ends: 'failed' },
  stalled: { spec: { agent: command('true'), stop: { stallAfter: 1 } }, ends: 'stalled' },
  blocked: { spec: { agent: command('echo Which? > .pawl-run/BLOCKED.md') }, ends: 'blocked' },
  'retries-spent': {
    spec: { agent: command('false'), retry: { maxRetriesPerStep: 1, backoff: '1ms' } },
    ends: 'failed',
    shows: 'Retry 1 of 1',
  },
  'usage-limit': {
    spec: { agent: SCRIPTED },
    files: failing({ kind: 'usage-limit', times: 1, retryAfter: '1s' }),
    ends: 'success',
    shows: 'A usage limit',
  },
  'cost-cap': {
    spec: { agent: SCRIPTED, stop: { maxCostUsd: 1 } },
    files: script({ usage: { costUsd: 2 } }),
    ends: 'exhausted',
  },
  ratchet: {
    spec: {
      verification: [{ metric: 'grep -x 1 turn.txt || echo 0', direction: 'max' }],
      stop: { maxTurns: 2 },
    },
    ends: 'success',
    shows: 'keeping 1 gain',
  },
  'wait-and-judge': {
    spec: {
      verification: [
        { wait: '! mkdir "$OUT/polled" || exit 75', every: '1s' },
        { judge: 'It is right.', agent: command(`echo '{"verdict":"pass"}'`) },
      ],
    },
    ends: 'success',
    shows: '"kind":"pending"',
  },
  'rejected-then-approved': {
    spec: { verification: [{ approval: 'Good?' }] },
    drive: rejectThenApprove,
    ends: 'success',
  },
  'ask-step': {
    spec: { steps: [{ ask: 'Go?' }, { name: 'work' }] },
    drive: rejectThenApprove,
    ends: 'success',
  },
  'fails-when-clean': {
    spec: {
      agent: command(`if [ $PAWL_TURN = 1 ]; then mkdir turn.txt; else rmdir turn.txt; ${WORK}; fi`),
    },
    ends: 'success',
    shows: 'turn 2: confirm the pass',
  },
  'doubt-approved': {
    spec: { ...DOUBTED, verification: [...DOUBTED.verification, { approval: 'Good?' }] },
    drive: (stage) => stage.until(({ approval }) => approval).then(() => stage.post('approve')),
    ends: 'success',
    shows: '"gate":"confirm","status":"failed"',
  },
  'doubt-blocked': { spec: DOUBTED, ends: 'blocked', shows: '--vouch' },
  'doubt-vouched': {
    spec: DOUBTED,
    drive: (stage) => stage.ended().then(() => stage.post('rerun', { vouch: true })),
    ends: 'success',
  },
  'opinion-retried': {
    spec: {
      ...DOUBTED,
      verification: [
        ...DOUBTED.verification,
        { judge: 'It is right.', agent: command(`! mkdir "$OUT/asked" && echo '{"verdict":"pass"}'`) },
      ],
    },
    ends: 'success',
    shows: 'confirm the pass (attempt 2)',
  },
  'approval-expired': { spec: { verification: [{ approval: 'Good?', timeout: '1s' }] }, ends: 'blocked' },
  cancelled: {
    spec: { agent: HELD },
    drive: (stage) => stage.reached().then(() => stage.post('cancel')),
    ends: 'cancelled',
  },
  interrupted: {
    spec: { agent: HELD },
    async drive(stage) {
      await stage.reached();
      await stage.post('interrupt');
      await stage.until(({ state }) => state === 'paused');
      stage.release();
      await stage.post('resume');
    },
    ends: 'success',
    shows: 'ACTIVITY_TASK_CANCELED',
  },
  'paused-and-continued-as-new': {
    spec: { agent: HELD },
    async drive(stage) {
      await stage.reached();
      while ((await stage.workflow.describe()).historyLength < 500)
        await Promise.all(Array.from({ length: 50 }, () => stage.workflow.signal('pause')));
      stage.release();
      await stage.until(({ state }) => state === 'paused');
      await stage.post('resume');
    },
    ends: 'success',
    shows: 'CONTINUED_AS_NEW',
  },
  'service-stopped': {
    spec: { agent: HELD },
    async drive(stage) {
      await stage.reached();
      await stage.scratch.pawl(['down']);
      stage.release();
      await stage.scratch.pawl(['up']);
    },
    ends: 'success',
    shows: '"type":"Interrupted"',
  },
  'worker-lost': {
    spec: { agent: command(`${WORK}; ! mkdir "$OUT/killed" || { ${KILL_WORKER}; }`) },
    ends: 'success',
    shows: '"type":"Lost"',
  },
  rerun: {
    spec: { verification: check('grep -qx 2 turn.txt'), stop: { maxTurns: 1 } },
    drive: (stage) => stage.ended().then(() => stage.post('rerun', { maxTurns: 2 })),
    ends: 'success',
    shows: '"recheck":false',
  },
  'rerun-corrected': {
    spec: { verification: check('false'), stop: { maxTurns: 1 } },
    files: { 'corrected.yaml': BASE_SPEC },
    drive: (stage) =>
      stage.ended().then(() => stage.post('rerun', { spec: `${stage.scratch.dir}/corrected.yaml` })),
    ends: 'success',
    shows: '"recheck":true',
  },
  continued: {
    drive: (stage) => stage.ended().then(() => stage.post('continue', { message: 'Once more.' })),
    ends: 'success',
    shows: 'caught-up',
  },
  reset: {
    async drive(stage) {
      await stage.ended();
      await stage.reset('turn 1: gate');
    },
    ends: 'success',
    shows: 'RESET_WORKFLOW',
  },
  delivered: { spec: { deliver: [{ run: 'true' }] }, ends: 'success', shows: '"name":"deliver"' },
  'child-loop': {
    spec: { agent: undefined, steps: [{ name: 'inner', loop: 'inner.yaml' }] },
    files: { 'inner.yaml': BASE_SPEC },
    ends: 'success',
    shows: 'childEnded',
  },
  worklist: {
    spec: { forEach: { run: 'echo a; echo b', concurrency: 2 } },
    ends: 'success',
    shows: 'advanceItems',
  },
  'child-retried': {
    spec: { agent: undefined, steps: [{ loop: 'inner.yaml' }] },
    files: {
      'inner.yaml': {
        ...BASE_SPEC,
        agent: command(`! mkdir "$OUT/tried" && ${WORK}`),
        retry: { maxRetriesPerStep: 0 },
      },
    },
    ends: 'success',
    shows: 'The loop inner ended failed',
  },
  'worklist-in-conflict': {
    spec: { forEach: { run: 'seq 2', concurrency: 2 }, agent: command('echo "$PAWL_ITEM" >> turn.txt') },
    ends: 'success',
    shows: '"conflict":true',
  },
  'worklist-continued-as-new-and-cancelled': {
    spec: { forEach: { run: 'seq 2' }, agent: HELD },
    async drive(stage) {
      await stage.reached();
      const { runId } = await stage.workflow.describe();
      while ((await stage.workflow.describe()).runId === runId)
        await Promise.all(Array.from({ length: 50 }, () => stage.workflow.signal('childEnded')));
      await stage.post('cancel');
    },
    ends: 'cancelled',
    shows: 'CONTINUED_AS_NEW',
  },
  poll: {
    spec: { trigger: { poll: { run: 'echo []', every: '1h', key: 'id' } } },
    async drive(stage) {
      await stage.ended();
      await stage.scratch.pawl(['apply', `${stage.scratch.dir}/poll.yaml`]);
      return stage.tick();
    },
    shows: 'pollLoop',
  },
  'pull-request-followed': {
    spec: {
      agent: command('echo "$PAWL_RUN_ID" > turn.txt'),
      deliver: [{ pullRequest: { follow: { every: '1h' } } }],
    },
    async prepare(scratch) {
      const sh = (text, dir = scratch.repo) => scratch.sh(`cd '${dir}' && ${text}`).trim();
      let close;
      scratch.github = await startGitHub(addRemote({ dir: scratch.dir, sh }), (closer) => {
        close = closer;
      });
      Object.assign(scratch.env, scratch.github.env);
      return () => {
        close();
        sh('git remote remove origin');
      };
    },
    async drive(stage) {
      const { site } = stage.scratch.github;
      await stage.ended();
      const workflowId = `${stage.id}-pull-request`;
      const follower = stage.temporal.workflow.getHandle(workflowId);
      await stage.until(({ pullRequest }) => pullRequest.status.includes('review'));
      const { runId } = await follower.describe();
      while ((await follower.describe()).runId === runId)
        await Promise.all(Array.from({ length: 50 }, () => follower.signal('look')));
      await site.comment(1, { body: 'Once more.' });
      await follower.signal('look');
      await stage.until(() => stage.scratch.github.pulls[0].notes.length > 1);
      await site.merge(1);
      await follower.signal('look');
      return { workflowId };
    },
    shows: 'round 1: 1 comment',
  },
};

async function rejectThenApprove(stage) {
  await stage.until(({ approval }) => approval);
  await stage.post('reject', { message: 'Not yet.' });
  await stage.until(({ approval, turns }) => approval && turns === 2);
  await stage.post('approve');
}
