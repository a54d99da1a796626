/** GitHub's pull request routes, with the replies that its REST documentation gives, over a real bare repository. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const TOKEN = 'test-token-0123456789';

/** Gives the project a bare `origin`, with its first commit pushed. */
export function addRemote(project) {
  const bare = join(project.dir, 'origin.git');
  const url = 'https://github.example/acme/shop.git';
  project.sh(
    `git init -q --bare -b main '${bare}' && git remote add origin ${url} && git config 'url.${bare}.insteadOf' ${url} && git push -q origin main`,
  );
  return { git: (command) => project.sh(`git ${command}`, bare), bare };
}

/** `interfere(request)` may give a reply of its own, as `[status, body, headers]`, or wait. `afterCreate` runs before the 201 is sent. */
export async function startGitHub(remote, whenFinished = onTestFinished) {
  const github = { pulls: [], requests: [], interfere: () => {}, afterCreate: () => {} };
  const invalid = (error) => [
    422,
    { message: 'Validation Failed', errors: [{ resource: 'PullRequest', ...error }] },
  ];

  const repo = { id: 1 };
  const reply = ({ head, base, sha, fork, ...pull }) => ({
    ...pull,
    updated_at: new Date(0).toISOString(),
    head: { ref: head, sha, repo: fork ? { id: 2 } : repo },
    base: { ref: base, repo },
  });

  async function create(body) {
    for (const field of ['head', 'base'])
      if (!remote.git(`branch --list ${body[field]}`)) return invalid({ field, code: 'invalid' });
    if (github.pulls.some(({ head, state }) => head === body.head && state === 'open'))
      return invalid({ code: 'custom', message: `A pull request already exists for acme:${body.head}.` });
    const number = github.pulls.length + 1;
    const pull = {
      ...body,
      number,
      sha: remote.git(`rev-parse ${body.head}`),
      state: 'open',
      labels: [],
      html_url: `https://github.example/acme/shop/pull/${number}`,
    };
    github.pulls.push(pull);
    await github.afterCreate();
    return [201, reply(pull)];
  }

  async function answer(request) {
    const { method, path, query, body, token } = request;
    if (token !== TOKEN) return [401, { message: 'Bad credentials' }];
    const own = await github.interfere(request);
    if (own) return own;
    const labelled = /^\/issues\/(\d+)\/labels$/.exec(path);
    if (labelled) return [200, Object.assign(github.pulls[labelled[1] - 1], { labels: body.labels }).labels];
    const edited = method === 'PATCH' && /^\/pulls\/(\d+)$/.exec(path);
    if (edited) return [200, reply(Object.assign(github.pulls[edited[1] - 1], body))];
    if (path !== '/pulls') return [404, { message: 'Not Found' }];
    if (method === 'POST') return create(body);
    const fits = ({ state, head }) =>
      [state, 'all'].includes(query.state ?? 'open') && (!query.head || query.head === `acme:${head}`);
    return [200, github.pulls.filter(fits).map(reply)];
  }

  const server = createServer(async (incoming, response) => {
    const url = new URL(incoming.url, 'http://localhost');
    const request = {
      method: incoming.method,
      path: url.pathname.replace('/api/v3/repos/acme/shop', ''),
      query: Object.fromEntries(url.searchParams),
      body: JSON.parse((await text(incoming)) || 'null'),
      token: incoming.headers.authorization?.split(' ')[1],
    };
    github.requests.push(request);
    const [status, body, headers] = await answer(request);
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  whenFinished(() => server.close().closeAllConnections());
  return Object.assign(github, {
    env: { GITHUB_API_URL: `http://127.0.0.1:${server.address().port}/api/v3`, GITHUB_TOKEN: TOKEN },
  });
}
