/** What the stand-ins for GitHub and GitLab share: pull requests over a real bare repository, and HTTP with ETags and pages. */
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

export const TOKEN = 'test-token-0123456789';
export const PEOPLE = { pawl: 1, writer: 2, reader: 3 };

/** Gives the project a bare `origin`, with its first commit pushed. */
export function addRemote(project, url = 'https://github.example/acme/shop.git') {
  const bare = join(project.dir, 'origin.git');
  project.sh(
    `git init -q --bare -b main '${bare}' && git remote add origin ${url} && git config 'url.${bare}.insteadOf' ${url} && git push -q origin main`,
  );
  return { git: (command) => project.sh(`git ${command}`, bare), bare };
}

export async function listen(handle, whenFinished) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  whenFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export class StandIn {
  /** Each has `head` and `base`, which are branches, `sha`, and `state`, which is open, merged or closed. */
  pulls = [];
  /** Each has `sha`, `branch`, `name`, `state`, `log` and `event`. The last of a name and an event is the latest. */
  checks = [];
  requests = [];
  /** The requests that count against GitHub's hourly limit: all but those answered 304. */
  counted = 0;
  /** May give a reply of its own, as `[status, body, headers]`, or wait. */
  interfere = () => {};
  /** Runs before a new pull request's 201 is sent. */
  afterCreate = () => {};
  /** As a rule of the base branch. */
  needsApproval = false;
  tips = {};
  #ids = 100;
  #conflicts = new Map();

  constructor(remote) {
    this.remote = remote;
  }

  /** `routes` maps `METHOD /path`, as a pattern after `prefix`, to a function of the request and the pattern's groups. */
  async serve({ prefix, routes, unauthorized }, whenFinished) {
    const table = Object.entries(routes).map(([route, answer]) => [new RegExp(`^${route}$`), answer]);
    const answer = async (request) => {
      if (request.token !== TOKEN) return [401, { message: unauthorized }];
      const own = await this.interfere(request);
      if (own) return own;
      this.look();
      for (const [pattern, reply] of table) {
        const match = pattern.exec(`${request.method} ${request.path}`);
        if (match) return reply(request, ...match.slice(1).map(decodeURIComponent));
      }
      return [404, { message: 'Not Found' }];
    };
    this.url = await listen(async (incoming, response) => {
      const url = new URL(incoming.url, this.url);
      const request = {
        method: incoming.method,
        url,
        path: url.pathname.replace(prefix, ''),
        query: Object.fromEntries(url.searchParams),
        body: JSON.parse((await text(incoming)) || 'null'),
        token: incoming.headers.authorization?.split(' ')[1],
      };
      this.requests.push(request);
      const [status, body = '', headers] = await answer(request).catch((error) => [500, error.stack]);
      const content = typeof body === 'string' ? body : JSON.stringify(body);
      const etag = status === 200 && `W/"${createHash('sha1').update(content).digest('hex')}"`;
      if (etag && incoming.headers['if-none-match'] === etag) return response.writeHead(304, { etag }).end();
      this.counted++;
      response.writeHead(status, { 'content-type': 'application/json', ...(etag && { etag }), ...headers });
      return response.end(content);
    }, whenFinished);
  }

  /** One page of `all`, as a reply. */
  page({ query, url }, all, wrap = (entries) => entries) {
    const [size, page] = [Math.min(Number(query.per_page ?? 20), 100), Number(query.page ?? 1)];
    const next = new URL(url);
    next.searchParams.set('page', page + 1);
    const headers = all.length > page * size ? { link: `<${next}>; rel="next"` } : {};
    return [200, wrap(all.slice((page - 1) * size, page * size)), headers];
  }

  /** Takes in what was pushed. */
  look() {
    const refs = this.remote.git("for-each-ref --format='%(refname:strip=2) %(objectname)' refs/heads");
    if (refs === this.refs) return;
    Object.assign(this, { refs, pushes: (this.pushes ?? 0) + 1 });
    this.tips = Object.fromEntries(refs.split('\n').map((line) => line.split(' ')));
    for (const pull of this.pulls) {
      const sha = this.tips[pull.head];
      if (pull.state === 'open' && sha && sha !== pull.sha) this.change(pull, { sha });
    }
  }

  change(pull, fields) {
    return Object.assign(pull, fields, { updated: now() });
  }

  add(fields) {
    const number = this.pulls.length + 1;
    const pull = { number, state: 'open', labels: [], notes: [], sha: this.tips[fields.head] };
    this.pulls.push(this.change(pull, fields));
    return pull;
  }

  /** A note has `by` and `body`, and may have `verdict`, `file`, `line`, `review`, `internal` and `replyTo`. */
  note(pull, fields) {
    const note = { id: ++this.#ids, at: now(), ...fields };
    this.change(pull, { notes: [...pull.notes, note] });
    return note;
  }

  /** Undefined at the first asking after a push, as when a forge only then starts to work it out. */
  conflictOf(pull) {
    const pair = `${this.tips[pull.base]} ${pull.sha}`;
    const key = `${pull.number} ${pair}`;
    if (this.#conflicts.has(key)) return this.#conflicts.get(key);
    if (!this.#conflicts.has(pair)) this.#conflicts.set(pair, !this.mergedTree(pull));
    this.#conflicts.set(key, this.#conflicts.get(pair));
    return undefined;
  }

  mergedTree({ base, sha }) {
    try {
      return this.remote.git(`merge-tree --write-tree ${base} ${sha}`);
    } catch {
      return undefined;
    }
  }

  lacksApproval({ notes }) {
    return this.needsApproval && !notes.some(({ by, verdict }) => by === 'writer' && verdict === 'approved');
  }

  /** False if it cannot be merged. */
  merge(pull, by, squash) {
    const tree = pull.state === 'open' && !pull.draft && this.mergedTree(pull);
    if (!tree) return false;
    const parents = `-p ${pull.base} ${squash ? '' : `-p ${pull.sha}`}`;
    const as = `-c user.name=${by} -c user.email=${by}@example.com`;
    const commit = this.remote.git(`${as} commit-tree ${tree} ${parents} -m 'Merge #${pull.number}'`);
    this.remote.git(`update-ref refs/heads/${pull.base} ${commit}`);
    return this.change(pull, { state: 'merged', closedBy: by });
  }

  /** A commit's runs of CI, oldest first. Each check is a run with one job. */
  checksOn(sha) {
    return this.checks.filter((check) => check.sha === sha);
  }

  /** What people do, in the shape that forges.js describes. */
  get site() {
    const pullOf = (number) => {
      this.look();
      return this.pulls[number - 1];
    };
    return {
      check: async (sha, { name = 'ci', event = 'push', branch, ...rest }) => {
        this.look();
        const tips = Object.keys(this.tips).filter((each) => this.tips[each] === sha);
        for (const each of branch ? [branch] : tips.length > 0 ? tips : ['main'])
          this.checks.push({ id: ++this.#ids, sha, name, event, branch: each, ...rest });
      },
      comment: async (number, { by = 'writer', body }) => this.note(pullOf(number), { by, body }),
      review: async (number, { by = 'writer', verdict, body = '', comments = [] }) => {
        const review = this.note(pullOf(number), { by, verdict, body, review: true });
        for (const comment of comments) this.note(pullOf(number), { by, ...comment, of: review.id });
      },
      merge: async (number) => {
        if (!this.merge(pullOf(number), 'writer')) throw new Error(`#${number} cannot be merged.`);
      },
      close: async (number) => this.change(pullOf(number), { state: 'closed', closedBy: 'writer' }),
      pull: async (number) => {
        const { state, title, body, draft = false, head, base, sha, labels } = pullOf(number) ?? {};
        return state && { state, title, body, draft, branch: head, base, head: sha, labels };
      },
      threads: async (number) => {
        const notes = pullOf(number).notes.filter(({ body }) => body);
        return notes
          .filter(({ replyTo }) => !replyTo)
          .map(({ id, file, line }) => ({
            file,
            line,
            comments: notes
              .filter((note) => (note.replyTo ?? note.id) === id)
              .map(({ by, body }) => ({ by, body })),
          }));
      },
    };
  }
}

/** In whole seconds, as GitHub gives times. */
function now() {
  return new Date().toISOString().replace(/\.\d+/, '');
}
