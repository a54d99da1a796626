/** A stand-in for GitHub: the routes and fields that Pawl uses. docs/forges.md says what they were checked against. */
import { onTestFinished } from 'vitest';
import { listen, PEOPLE, StandIn, TOKEN } from './stand-in.js';

export { addRemote, TOKEN } from './stand-in.js';

const NOT_FOUND = [404, { message: 'Not Found' }];
const VERDICTS = { approved: 'APPROVED', 'changes-requested': 'CHANGES_REQUESTED', dismissed: 'DISMISSED' };
const CONCLUSIONS = { passed: 'success', failed: 'failure', cancelled: 'cancelled', skipped: 'skipped' };

const invalid = (error) => [
  422,
  { message: 'Validation Failed', errors: [{ resource: 'PullRequest', ...error }] },
];
const user = (login) => (login ? { login, id: PEOPLE[login] ?? 99 } : null);
const progress = ({ state }) => ({
  status: state === 'pending' ? 'in_progress' : 'completed',
  conclusion: CONCLUSIONS[state] ?? null,
});

/**
 * Beside what stand-in.js has: `app` makes the token that of an app of this name, `actionsMayOpen` is the repository's
 * setting, and `downloads` has the headers that the host of the logs got. A check with the event `status` is a commit status,
 * and one with `fork` ran for a fork.
 */
export async function startGitHub(remote, whenFinished = onTestFinished) {
  const github = Object.assign(new StandIn(remote), { app: undefined, actionsMayOpen: true, downloads: [] });
  const self = () => (github.app ? `${github.app}[bot]` : 'pawl');
  const forbidden = [403, { message: 'Resource not accessible by integration' }];
  const jobsOn = (sha) => github.checksOn(sha).filter(({ event }) => event !== 'status');
  const logs = await listen(({ url, headers }, response) => {
    github.downloads.push(headers);
    response.end(github.checks.find(({ id }) => url === `/${id}`).log);
  }, whenFinished);

  /** It holds its repository, so any push there changes its ETag. */
  function shown({
    by = 'pawl',
    number,
    title,
    body,
    draft,
    head,
    base,
    sha,
    fork,
    state,
    updated,
    html_url,
  }) {
    const repo = { id: 1, pushed_at: new Date(github.pushes * 1000).toISOString() };
    return {
      ...{ number, title, body, draft, html_url },
      state: state === 'open' ? 'open' : 'closed',
      user: user(by),
      updated_at: updated,
      merged_at: state === 'merged' ? updated : null,
      head: { ref: head, sha, repo: fork ? { id: 2 } : repo },
      base: { ref: base, sha: github.tips[base], repo },
    };
  }

  /** Every member of the organisation is a private one. */
  const said = (pull, { id, by, body, at }) => ({
    ...{ id, body, user: user(by), author_association: 'NONE' },
    created_at: at,
    html_url: `${pull.html_url}#${id}`,
  });
  const onPull = (answer) => (request, number, id) =>
    github.pulls[number - 1] ? answer(github.pulls[number - 1], request, Number(id)) : NOT_FOUND;
  const notes = (keep, more) =>
    onPull((pull, request) =>
      github.page(
        request,
        pull.notes.filter(keep).map((note) => ({ ...said(pull, note), ...more?.(note) })),
      ),
    );

  const routes = {
    'GET /api/v3/user': () => (github.app ? forbidden : [200, user('pawl')]),
    'POST /api/graphql': ({ body: { query, variables } }) => {
      if (query.includes('viewer')) return [200, { data: { viewer: { login: self() } } }];
      const open = github.pulls.filter(({ state }) => state === 'open').reverse();
      const end = Number(variables.after ?? 0) + 100;
      const nodes = open.slice(end - 100, end).map((pull) => ({
        number: pull.number,
        mergeable: { true: 'CONFLICTING', false: 'MERGEABLE' }[github.conflictOf(pull)] ?? 'UNKNOWN',
      }));
      const pageInfo = { hasNextPage: open.length > end, endCursor: `${end}` };
      return [200, { data: { repository: { pullRequests: { nodes, pageInfo } } } }];
    },
    'GET /actions/permissions/workflow': () => [
      200,
      { can_approve_pull_request_reviews: github.actionsMayOpen },
    ],
    'GET /collaborators/([^/]+)/permission': (_, name) =>
      PEOPLE[name] ? [200, { permission: name === 'reader' ? 'read' : 'write' }] : NOT_FOUND,
    'GET /git/ref/heads/(.+)': (_, name) =>
      github.tips[name] ? [200, { object: { sha: github.tips[name] } }] : NOT_FOUND,

    'GET /pulls': (request) => {
      const { state: wanted = 'open', head: from } = request.query;
      const fits = ({ state, head }) =>
        [state === 'open' ? 'open' : 'closed', 'all'].includes(wanted) && (!from || from === `acme:${head}`);
      return github.page(request, github.pulls.filter(fits).map(shown).reverse());
    },
    'POST /pulls': async ({ body }) => {
      if (github.app === 'github-actions' && !github.actionsMayOpen)
        return [403, { message: 'GitHub Actions is not permitted to create or approve pull requests.' }];
      for (const field of ['head', 'base'])
        if (!github.tips[body[field]]) return invalid({ field, code: 'invalid' });
      if (github.pulls.some(({ head, state }) => head === body.head && state === 'open'))
        return invalid({ code: 'custom', message: `A pull request already exists for acme:${body.head}.` });
      const pull = github.add(body);
      pull.html_url = `https://github.example/acme/shop/pull/${pull.number}`;
      await github.afterCreate();
      return [201, shown(pull)];
    },
    'GET /pulls/(\\d+)': onPull((pull) => {
      const conflict = pull.state === 'open' ? github.conflictOf(pull) : undefined;
      const ready = github.lacksApproval(pull) ? 'blocked' : 'clean';
      const mergeable_state = conflict === undefined ? 'unknown' : conflict ? 'dirty' : ready;
      return [200, { ...shown(pull), mergeable: conflict === undefined ? null : !conflict, mergeable_state }];
    }),
    'PATCH /pulls/(\\d+)': onPull((pull, { body }) => [200, shown(github.change(pull, body))]),
    'PUT /pulls/(\\d+)/merge': onPull((pull, { body }) => {
      if (pull.state === 'open' && body.sha !== pull.sha)
        return [409, { message: 'Head branch was modified. Review and try the merge again.' }];
      return !github.lacksApproval(pull) && github.merge(pull, self(), body.merge_method !== 'merge')
        ? [
            200,
            {
              merged: true,
              sha: github.remote.git(`rev-parse ${pull.base}`),
              message: 'Pull Request successfully merged',
            },
          ]
        : [405, { message: 'Pull Request is not mergeable' }];
    }),
    'GET /issues/(\\d+)': onPull((pull) => [200, { closed_by: user(pull.closedBy) }]),
    'POST /issues/(\\d+)/labels': onPull((pull, { body }) => [
      200,
      github
        .change(pull, { labels: [...new Set([...pull.labels, ...body.labels])] })
        .labels.map((name) => ({ name })),
    ]),

    'GET /pulls/(\\d+)/reviews': notes(
      ({ review }) => review,
      ({ verdict, at }) => ({ state: VERDICTS[verdict] ?? 'COMMENTED', submitted_at: at }),
    ),
    'GET /pulls/(\\d+)/comments': notes(
      ({ file }) => file,
      ({ file, line, of, replyTo }) => ({
        path: file,
        line,
        pull_request_review_id: of,
        in_reply_to_id: replyTo,
      }),
    ),
    'GET /issues/(\\d+)/comments': notes(({ review, file }) => !review && !file),
    'POST /issues/(\\d+)/comments': onPull((pull, { body }) => [
      201,
      said(pull, github.note(pull, { by: self(), body: body.body })),
    ]),
    'POST /pulls/(\\d+)/comments/(\\d+)/replies': onPull((pull, { body }, replyTo) => {
      const { file, line } = pull.notes.find((note) => note.id === replyTo && !note.replyTo) ?? {};
      if (!file) return NOT_FOUND;
      // A reply comes in a review of its own, which has no text.
      const { id: of } = github.note(pull, { by: self(), body: '', review: true });
      return [201, said(pull, github.note(pull, { by: self(), body: body.body, file, line, replyTo, of }))];
    }),

    'GET /commits/(\\w+)/status': (request, sha) => {
      const statuses = github.checksOn(sha).filter(({ event }) => event === 'status');
      const all = [...new Map(statuses.map((each) => [each.name, each])).values()].map(
        ({ id, name, state, log }) => ({
          id,
          context: name,
          state: CONCLUSIONS[state] ?? state,
          description: log,
        }),
      );
      return github.page(request, all, (statuses) => ({ statuses }));
    },
    'GET /commits/(\\w+)/check-runs': (request, sha) => {
      const all = jobsOn(sha).map((job) => ({
        ...{ id: job.id, name: 'job', ...progress(job) },
        check_suite: { id: job.id + 10_000 },
        app: { slug: 'github-actions' },
        output: { title: null, summary: null },
      }));
      return github.page(request, all, (check_runs) => ({ total_count: all.length, check_runs }));
    },
    'GET /actions/runs': (request) => {
      const all = jobsOn(request.query.head_sha).map((job) => ({
        ...{ id: job.id, name: job.name, event: job.event, head_branch: job.branch, ...progress(job) },
        workflow_id: github.checks.findIndex(({ name }) => name === job.name),
        check_suite_id: job.id + 10_000,
        html_url: `https://github.example/acme/shop/actions/runs/${job.id}`,
        repository: { id: 1 },
        head_repository: { id: job.fork ? 2 : 1 },
      }));
      return github.page(request, all.reverse(), (workflow_runs) => ({
        total_count: all.length,
        workflow_runs,
      }));
    },
    'GET /actions/jobs/(\\d+)/logs': (_, id) =>
      github.checks.find((check) => check.id === Number(id))?.log
        ? [302, '', { location: `${logs}/${id}` }]
        : NOT_FOUND,
  };

  await github.serve(
    { prefix: '/api/v3/repos/acme/shop', routes, unauthorized: 'Bad credentials' },
    whenFinished,
  );
  return Object.assign(github, { env: { GITHUB_API_URL: `${github.url}/api/v3`, GITHUB_TOKEN: TOKEN } });
}
