/** A real Gitea on loopback and SQLite. Tests reach it through forges.js. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chownSync,
  copyFileSync,
  existsSync,
  linkSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { homedir, tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { bareEnvironment, systemProgram } from './environment.js';
import { freePort } from './ports.js';
import { serverUser } from './postgres.js';

const INSTALLED = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'pawl/gitea/bin/gitea');

/** Undefined when Gitea is not installed. `.ci/run` keeps it off the PATH. */
export const GITEA = existsSync(INSTALLED) ? INSTALLED : systemProgram('gitea');

const PASSWORD = 'a-password-for-tests';
const STATES = { pending: 'pending', passed: 'success', failed: 'failure' };
const EVENTS = { approved: 'APPROVED', 'changes-requested': 'REQUEST_CHANGES' };

const settings = (dir, port, user) => `WORK_PATH = ${dir}
RUN_USER = ${user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = ${dir}/repositories
[security]
INSTALL_LOCK = true
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`;

export class Gitea {
  #repositories = 0;

  static async start() {
    const dir = mkdtempSync(join(tmpdir(), 'pawl-gitea-'));
    const port = await freePort();
    const user = serverUser();
    // It refuses to run as root, and another user may not be able to reach it where it is.
    const program = join(dir, 'gitea');
    try {
      linkSync(realpathSync(GITEA), program);
    } catch {
      copyFileSync(GITEA, program);
    }
    const [config, name] = [join(dir, 'app.ini'), user ? 'nobody' : userInfo().username];
    writeFileSync(config, settings(dir, port, name));
    if (user) for (const path of [dir, config]) chownSync(path, user.uid, user.gid);
    const options = { ...user, cwd: dir, env: bareEnvironment({ HOME: dir, USER: name }) };
    const child = spawn(program, ['-c', config, 'web'], { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    const gitea = Object.assign(new Gitea(), {
      dir,
      child,
      url: `http://127.0.0.1:${port}`,
      exited: once(child, 'exit'),
      log: '',
    });
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => {
        gitea.log = (gitea.log + text).slice(-4000);
      });
    try {
      while (!(await fetch(`${gitea.url}/api/v1/version`).catch(() => undefined))?.ok) {
        if (child.exitCode !== null) throw new Error(`Gitea did not start:\n${gitea.log}`);
        await sleep(100);
      }
      const create = `admin user create --admin --username boss --password ${PASSWORD} --email boss@example.com --access-token`;
      const { stdout } = await promisify(execFile)(program, ['-c', config, ...create.split(' ')], options);
      await gitea.addPeople(/\b[\da-f]{40}\b/.exec(stdout)[0]);
      return gitea;
    } catch (error) {
      await gitea.remove();
      throw error;
    }
  }

  async addPeople(adminToken) {
    this.adminToken = adminToken;
    for (const username of ['pawl', 'writer', 'reader'])
      await this.ask('POST /admin/users', {
        username,
        email: `${username}@example.com`,
        password: PASSWORD,
        must_change_password: false,
      });
    await this.ask('POST /orgs', { username: 'acme' });
    // The scopes that docs/forges.md names.
    const scopes = ['write:repository', 'write:issue', 'read:user', 'read:organization'];
    const authorization = `Basic ${btoa(`pawl:${PASSWORD}`)}`;
    this.token = (
      await this.ask('POST /users/pawl/tokens', { name: 'pawl', scopes }, { authorization })
    ).sha1;
  }

  async remove() {
    this.child.kill('SIGKILL');
    await this.exited;
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }

  /** As the administrator or, with `{ sudo: NAME }`, as that person. Undefined for a GET of what is not there. */
  async ask(route, body, headers) {
    const [method, path] = route.split(' ');
    const response = await fetch(`${this.url}/api/v1${path}`, {
      method,
      body: body && JSON.stringify(body),
      headers: { authorization: `token ${this.adminToken}`, 'content-type': 'application/json', ...headers },
    });
    const text = await response.text();
    if (method === 'GET' && response.status === 404) return undefined;
    if (!response.ok)
      throw new Error(`Gitea answered ${route} with ${response.status}: ${text}\n${this.log}`);
    return text ? JSON.parse(text) : undefined;
  }

  /** A new repository as the project's `origin`. forges.js describes what it gives. */
  async host(project) {
    const name = `shop-${++this.#repositories}`;
    const ask = (route, body, by) =>
      this.ask(route.replace(' ', ` /repos/acme/${name}`), body, by && { sudo: by });
    await this.ask('POST /orgs/acme/repos', { name, default_branch: 'main' });
    for (const [who, permission] of Object.entries({ pawl: 'write', writer: 'write', reader: 'read' }))
      await ask(`PUT /collaborators/${who}`, { permission });
    const url = `${this.url}/acme/${name}.git`;
    const login = this.url.replace('//', `//pawl:${this.token}@`);
    writeFileSync(join(project.env.HOME, '.git-credentials'), `${login}\n`);
    project.sh(
      `git config --global credential.helper store && git remote add origin ${url} && git push -q origin main`,
    );
    // Gitea takes in a push through a queue.
    await until(async () => !(await ask('GET ')).empty);

    return {
      url,
      ask,
      env: { GITEA_HOST: this.url, GITEA_TOKEN: this.token },
      git: (command) => project.sh(`git --git-dir='${this.dir}/repositories/acme/${name}.git' ${command}`),
      check: (commit, { name: context = 'ci', state, log }) =>
        ask(`POST /statuses/${commit}`, { context, state: STATES[state], description: log }),
      comment: (number, { by = 'writer', body }) => ask(`POST /issues/${number}/comments`, { body }, by),
      review: (number, { by = 'writer', verdict, body = '', comments = [] }) => {
        const onLines = comments.map(({ file, line, body }) => ({ path: file, new_position: line, body }));
        const review = { event: EVENTS[verdict] ?? 'COMMENT', body, comments: onLines };
        return ask(`POST /pulls/${number}/reviews`, review, by);
      },
      merge: (number) =>
        until(() =>
          ask(`POST /pulls/${number}/merge`, { Do: 'merge' }, 'writer').then(
            () => true,
            (error) => (/try again later/.test(error.message) ? false : Promise.reject(error)),
          ),
        ),
      close: (number) => ask(`PATCH /pulls/${number}`, { state: 'closed' }, 'writer'),
      async pull(number) {
        const pull = await ask(`GET /pulls/${number}`);
        return (
          pull && {
            state: pull.merged ? 'merged' : pull.state,
            title: pull.title.replace(/^WIP: /, ''),
            body: pull.body,
            draft: pull.draft,
            branch: pull.head.label,
            base: pull.base.label,
            head: pull.head.sha,
            labels: pull.labels.map((label) => label.name),
          }
        );
      },
      async threads(number) {
        const said = await ask(`GET /issues/${number}/comments`);
        for (const review of await ask(`GET /pulls/${number}/reviews`)) {
          if (review.body) said.push({ ...review, id: 0 });
          said.push(...(await ask(`GET /pulls/${number}/reviews/${review.id}/comments`)));
        }
        const threads = new Map();
        for (const each of said.sort((a, b) => a.id - b.id)) {
          const key = each.path ? `${each.position} ${each.path}` : each;
          if (!threads.has(key)) threads.set(key, { file: each.path, line: each.position, comments: [] });
          threads.get(key).comments.push({ by: each.user.login, body: each.body });
        }
        return [...threads.values()];
      },
    };
  }

  /** Plays a runner of Actions for one job of `site`'s repository, which fails with `lines` as its log. */
  async failJob(site, lines) {
    let identity;
    const call = async (method, body) => {
      const response = await fetch(`${this.url}/api/actions/runner.v1.RunnerService/${method}`, {
        method: 'POST',
        body: JSON.stringify(body),
        headers: { 'content-type': 'application/json', ...identity },
      });
      if (!response.ok) throw new Error(`Gitea refused ${method}: ${await response.text()}`);
      return response.json();
    };
    const { token } = await site.ask('POST /actions/runners/registration-token');
    const { runner } = await call('Register', { name: 'runner', token, labels: ['any'] });
    identity = { 'x-runner-uuid': runner.uuid, 'x-runner-token': runner.token };
    const task = await until(async () => (await call('FetchTask', {})).task);
    const time = new Date().toISOString();
    const rows = lines.map((content) => ({ time, content }));
    await call('UpdateLog', { taskId: task.id, index: 0, rows, noMore: true });
    await call('UpdateTask', { state: { id: task.id, result: 'RESULT_FAILURE', stoppedAt: time } });
  }
}

async function until(condition) {
  for (let tries = 0; tries < 600; tries++) {
    const result = await condition();
    if (result) return result;
    await sleep(100);
  }
  throw new Error(`Gitea never came to ${condition}`);
}
