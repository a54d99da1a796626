/** A stand-in for GitLab's free tier: the routes and fields that Pawl uses. docs/forges.md says what they were checked against. */
import { onTestFinished } from 'vitest';
import { PEOPLE, StandIn, TOKEN } from './stand-in.js';

const NOT_FOUND = [404, { message: '404 Not found' }];
const STATUSES = {
  pending: 'running',
  passed: 'success',
  failed: 'failed',
  cancelled: 'canceled',
  skipped: 'skipped',
};
const VERDICTS = { approved: 'approved this merge request', 'changes-requested': 'requested changes' };

const mergeStatus = (conflict) =>
  conflict === undefined ? 'checking' : conflict ? 'cannot_be_merged' : 'can_be_merged';
const user = (username) => (username ? { username, id: PEOPLE[username] } : null);

/**
 * Beside what stand-in.js has: `obeyed` has the quick actions that it found in text.
 * A check with `merges: COMMIT` ran for a merge request, on a merge of that commit.
 * One with `below: NAME` ran in a child pipeline, which the check of that name started.
 */
export async function startGitLab(remote, whenFinished = onTestFinished) {
  const gitlab = Object.assign(new StandIn(remote), { obeyed: [] });
  const obey = (body) => {
    gitlab.obeyed.push(...(body.replaceAll('\r', '').match(/^\/(merge|approve|close)\b/gim) ?? []));
    return body;
  };

  /** All of a commit's checks for one branch and event are one pipeline, in which a name's last job is a retry. */
  function withChildrenOn(sha) {
    const pipelines = new Map();
    for (const check of gitlab.checksOn(sha)) {
      const key = `${check.event} ${check.branch} ${check.below}`;
      if (!pipelines.has(key)) pipelines.set(key, { ...check, jobs: new Map() });
      pipelines.get(key).jobs.set(check.name, check);
    }
    return [...pipelines.values()].map(({ id, branch, event, below, jobs }) => {
      const states = [...jobs.values()].filter((job) => !job.optional).map(({ state }) => state);
      const state = ['pending', 'failed', 'cancelled'].find((each) => states.includes(each)) ?? 'passed';
      const web_url = `https://gitlab.example/acme/web/shop/-/pipelines/${id}`;
      return {
        id,
        project_id: 1,
        sha,
        ref: branch,
        source: below ? 'parent_pipeline' : event,
        status: STATUSES[state],
        web_url,
        jobs: [...jobs.values()],
      };
    });
  }
  const pipelinesOn = (sha) => withChildrenOn(sha).filter(({ source }) => source !== 'parent_pipeline');
  const jobOf = ({ id, name, state, optional = false }) => ({
    id,
    name,
    status: STATUSES[state],
    allow_failure: optional,
  });
  const onPipeline = (answer) => (request, id) => {
    const all = withChildrenOn(gitlab.checks.find((check) => check.id === Number(id))?.sha);
    const pipeline = all.find((each) => each.id === Number(id));
    return pipeline ? gitlab.page(request, answer(pipeline, all)) : NOT_FOUND;
  };
  const withoutJobs = ({ jobs: _, ...pipeline }) => pipeline;

  const shown = (pull) => ({
    iid: pull.number,
    title: pull.draft ? `Draft: ${pull.title}` : pull.title,
    author: user(pull.by ?? 'pawl'),
    description: pull.body,
    state: pull.state === 'open' ? 'opened' : pull.state,
    ...{ draft: pull.draft, sha: pull.sha, updated_at: pull.updated, labels: pull.labels },
    ...{ source_branch: pull.head, target_branch: pull.base },
    ...{ source_project_id: pull.fork ? 2 : 1, target_project_id: 1 },
    web_url: `https://gitlab.example/acme/web/shop/-/merge_requests/${pull.number}`,
    merge_user: pull.state === 'merged' ? user(pull.closedBy) : null,
    closed_by: pull.state === 'closed' ? user(pull.closedBy) : null,
  });

  function discussionsOf({ notes }) {
    const shape = ({ id, by, body, at, file, line, internal = false }, system = false) => ({
      ...{ id, body, system, internal, author: user(by), created_at: at },
      ...(file && { position: { new_path: file, old_path: file, new_line: line, old_line: null } }),
    });
    const alone = (note) => ({ id: `d${note.id}`, individual_note: true, notes: [note] });
    const ownNote = (note, body) => alone(shape({ ...note, id: note.id + 10_000, body }, true));
    return [
      ownNote({ id: 0, by: 'pawl', at: new Date(0).toISOString() }, 'added 1 commit'),
      ...notes
        .filter(({ replyTo }) => !replyTo)
        .flatMap((note) => {
          const thread = notes
            .filter((each) => (each.replyTo ?? each.id) === note.id)
            .map((each) => shape(each));
          return [
            note.body && {
              id: `d${note.id}`,
              individual_note: !note.file && thread.length === 1,
              notes: thread,
            },
            note.verdict && ownNote(note, VERDICTS[note.verdict]),
          ].filter(Boolean);
        }),
    ];
  }

  const onPull = (answer) => (request, number, id) =>
    gitlab.pulls[number - 1] ? answer(gitlab.pulls[number - 1], request, Number(id)) : NOT_FOUND;

  const routes = {
    'GET /api/v4/user': () => [200, user('pawl')],
    'GET ': () => [200, { archived: false, merge_requests_access_level: 'enabled', merge_method: 'merge' }],
    'GET /members/all/(\\d+)': (_, id) =>
      Number(id) > PEOPLE.reader
        ? NOT_FOUND
        : [200, { access_level: Number(id) === PEOPLE.reader ? 20 : 30 }],
    'GET /repository/branches/([^/]+)': (_, name) =>
      gitlab.tips[name] ? [200, { commit: { id: gitlab.tips[name] } }] : NOT_FOUND,

    'GET /merge_requests': (request) => {
      const { state = 'all', source_branch, with_merge_status_recheck } = request.query;
      const listed = (pull) => ({
        ...shown(pull),
        merge_status: with_merge_status_recheck ? mergeStatus(gitlab.conflictOf(pull)) : 'unchecked',
      });
      const fits = (each) =>
        [each.state, 'all'].includes(state) && (!source_branch || source_branch === each.source_branch);
      return gitlab.page(request, gitlab.pulls.map(listed).filter(fits).reverse());
    },
    'POST /merge_requests': async ({
      body: { source_branch: head, target_branch: base, title, description },
    }) => {
      if (!gitlab.tips[head] || !gitlab.tips[base])
        return [400, { message: { target_branch: ['does not exist'] } }];
      const open = gitlab.pulls.find((pull) => pull.head === head && pull.state === 'open');
      if (open)
        return [
          409,
          { message: [`Another open merge request already exists for this source branch: !${open.number}`] },
        ];
      const draft = title.startsWith('Draft: ');
      const pull = gitlab.add({
        head,
        base,
        draft,
        title: title.replace(/^Draft: /, ''),
        body: obey(description),
      });
      await gitlab.afterCreate();
      return [201, shown(pull)];
    },
    'GET /merge_requests/(\\d+)': onPull((pull) => {
      const conflict = pull.state === 'open' ? gitlab.conflictOf(pull) : false;
      const obstacles = {
        not_open: pull.state !== 'open',
        checking: conflict === undefined,
        draft_status: pull.draft,
        not_approved: gitlab.lacksApproval(pull),
        conflict,
      };
      const merged = gitlab.checks.findLast(({ merges }) => merges === pull.sha);
      const pipeline = pipelinesOn(merged?.sha ?? pull.sha).at(-1);
      return [
        200,
        {
          ...shown(pull),
          merge_status: mergeStatus(conflict),
          detailed_merge_status: Object.keys(obstacles).find((name) => obstacles[name]) ?? 'mergeable',
          head_pipeline: pipeline ? withoutJobs(pipeline) : null,
        },
      ];
    }),
    'PUT /merge_requests/(\\d+)': onPull((pull, { body: { description, add_labels } }) => {
      const labels = [...new Set([...pull.labels, ...(add_labels?.split(',') ?? [])])];
      return [200, shown(gitlab.change(pull, { labels, body: description ? obey(description) : pull.body }))];
    }),
    'PUT /merge_requests/(\\d+)/merge': onPull((pull, { body }) => {
      if (pull.state === 'open' && body.sha !== pull.sha)
        return [409, { message: 'SHA does not match HEAD of source branch' }];
      return !gitlab.lacksApproval(pull) && gitlab.merge(pull, 'pawl', body.squash)
        ? [200, shown(pull)]
        : [405, { message: '405 Method Not Allowed' }];
    }),

    'GET /merge_requests/(\\d+)/discussions': onPull((pull, request) =>
      gitlab.page(request, discussionsOf(pull)),
    ),
    'POST /merge_requests/(\\d+)/notes': onPull((pull, { body }) => [
      201,
      gitlab.note(pull, { by: 'pawl', body: obey(body.body) }),
    ]),
    'POST /merge_requests/(\\d+)/discussions/d(\\d+)/notes': onPull((pull, { body }, replyTo) => {
      const first = pull.notes.find(({ id }) => id === replyTo);
      if (!first) return NOT_FOUND;
      const { file, line } = first;
      return [201, gitlab.note(pull, { by: 'pawl', body: obey(body.body), file, line, replyTo })];
    }),

    'GET /pipelines': (request) =>
      gitlab.page(request, pipelinesOn(request.query.sha).map(withoutJobs).reverse()),
    'GET /pipelines/(\\d+)/jobs': onPipeline(({ jobs }) => jobs.map(jobOf)),
    'GET /pipelines/(\\d+)/bridges': onPipeline(({ jobs }, all) =>
      jobs.flatMap((job) => {
        const child = all.find((each) => each.jobs[0].below === job.name);
        return child ? { ...jobOf(job), downstream_pipeline: withoutJobs(child) } : [];
      }),
    ),
    'GET /repository/commits/(\\w+)': (_, sha) => [
      200,
      { parent_ids: [gitlab.tips.main, gitlab.checksOn(sha)[0]?.merges].filter(Boolean) },
    ],
    'GET /repository/commits/(\\w+)/statuses': (request, sha) =>
      gitlab.page(
        request,
        pipelinesOn(sha).flatMap(({ id: pipeline_id, ref, jobs }) =>
          jobs.map((job) => ({ ...jobOf(job), ref, sha, pipeline_id, description: null, target_url: null })),
        ),
      ),
    'GET /jobs/(\\d+)/trace': (_, id) => {
      const log = gitlab.checks.find((check) => check.id === Number(id))?.log;
      return log ? [200, log, { 'content-type': 'text/plain' }] : NOT_FOUND;
    },
  };

  const prefix = '/api/v4/projects/acme%2Fweb%2Fshop';
  await gitlab.serve({ prefix, routes, unauthorized: '401 Unauthorized' }, whenFinished);
  return Object.assign(gitlab, { env: { GITLAB_HOST: gitlab.url, GITLAB_TOKEN: TOKEN } });
}
