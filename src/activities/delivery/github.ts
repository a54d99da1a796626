/** The few calls to GitHub, or GitHub Enterprise, that a pull request takes. */
import { request } from '@octokit/request';
import { messageOf } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import type { Git } from '../../system/git/git.ts';
import { parseRemote } from '../../system/git/repository.ts';
import { exec } from '../../system/supervisor.ts';
import { DeliveryError } from './shipment.ts';

const TIMEOUT_MS = 30_000;
const PAGE = 100;
const MAX_PAGES = 30;
/** What GitHub asks for when a secondary limit names no time. */
const SECONDARY_LIMIT_MS = 60_000;

export interface PullRequest {
  number: number;
  html_url: string;
  body: string | null;
  state: 'open' | 'closed';
  head: { ref: string; sha: string; repo: { id: number } | null };
  base: { repo: { id: number } };
}

export class GitHub {
  private constructor(
    private readonly call: typeof request,
    private readonly repo: { owner: string; repo: string },
  ) {}

  /** For the repository that `remote` points at. */
  static async of(git: Git, remote: string, env: Environment): Promise<GitHub> {
    const url = await git.maybe(['config', '--get', `remote.${remote}.url`]);
    if (!url)
      throw new DeliveryError(
        'blocked',
        `The repository has no remote ${remote} for a pull request. Add it, or name another as pullRequest.remote.`,
      );
    const { host = '', path = env.GITHUB_REPOSITORY ?? '' } = parseRemote(url) ?? {};
    const [owner, repo] = path.split('/').slice(-2);
    const baseUrl = env.GITHUB_API_URL?.replace(/\/+$/, '') || apiOf(host);
    if (!owner || !repo || !baseUrl)
      throw new DeliveryError(
        'blocked',
        `The remote ${remote} is not on GitHub. Deliver with \`push\`, or set GITHUB_API_URL and GITHUB_REPOSITORY.`,
      );
    const headers = {
      authorization: `Bearer ${await tokenFor(host, env)}`,
      'user-agent': 'pawl',
      accept: 'application/vnd.github+json',
    };
    return new GitHub(request.defaults({ baseUrl, headers }), { owner, repo });
  }

  /** Links to the open ones whose text holds `mark`, apart from those of forks, where anyone could copy it. */
  async openWith(mark: string): Promise<string[]> {
    const found: PullRequest[] = [];
    for (let page = 1; page <= MAX_PAGES; page++) {
      const pulls = await this.send<PullRequest[]>('GET /repos/{owner}/{repo}/pulls', {
        state: 'open',
        per_page: PAGE,
        page,
      });
      found.push(...pulls.filter((pull) => isOwn(pull) && pull.body?.includes(mark)));
      if (pulls.length < PAGE) break;
    }
    return found.map(({ html_url }) => html_url);
  }

  /** A closed one counts only if it held `commit`, since no push reaches it any more. */
  async from(branch: string, commit?: string): Promise<PullRequest | undefined> {
    const query = { state: 'all', head: `${this.repo.owner}:${branch}` };
    const pulls = await this.send<PullRequest[]>('GET /repos/{owner}/{repo}/pulls', query);
    return pulls.find(
      (pull) =>
        isOwn(pull) && pull.head.ref === branch && (pull.state === 'open' || pull.head.sha === commit),
    );
  }

  async create(fields: {
    head: string;
    base: string;
    title: string;
    body: string;
    draft: boolean;
  }): Promise<PullRequest> {
    try {
      return await this.send<PullRequest>('POST /repos/{owner}/{repo}/pulls', fields);
    } catch (error) {
      if (!/already exists/i.test(messageOf(error))) throw error;
      // The list can lag behind a creation.
      return (
        (await this.from(fields.head)) ?? Promise.reject(new DeliveryError('transient', messageOf(error)))
      );
    }
  }

  async label({ number }: PullRequest, labels: string[]): Promise<void> {
    await this.send('POST /repos/{owner}/{repo}/issues/{number}/labels', { number, labels });
  }

  private async send<T>(route: string, parameters: object): Promise<T> {
    try {
      return (
        await this.call(route, {
          ...this.repo,
          ...parameters,
          request: { signal: AbortSignal.timeout(TIMEOUT_MS) },
        })
      ).data;
    } catch (error) {
      throw classify(error, `${this.repo.owner}/${this.repo.repo}`);
    }
  }
}

function isOwn({ head, base }: PullRequest): boolean {
  return head.repo?.id === base.repo.id;
}

function apiOf(host: string): string | undefined {
  if (/^(ssh\.)?github\.com(-.*)?$/.test(host)) return 'https://api.github.com';
  if (host.endsWith('.ghe.com')) return `https://api.${host}`;
  return host ? `https://${host}/api/v3` : undefined;
}

/** As `gh` does it: a token for github.com goes to no other host unless GITHUB_API_URL says so. */
async function tokenFor(host: string, env: Environment): Promise<string> {
  const enterprise = apiOf(host)?.endsWith('/api/v3');
  const names = [
    ...(enterprise ? ['GH_ENTERPRISE_TOKEN', 'GITHUB_ENTERPRISE_TOKEN'] : []),
    ...(!enterprise || env.GITHUB_API_URL ? ['GH_TOKEN', 'GITHUB_TOKEN'] : []),
  ];
  const given = names.map((name) => env[name]?.trim()).find(Boolean);
  if (given) return given;
  const args = ['auth', 'token', '--hostname', enterprise || host.endsWith('.ghe.com') ? host : 'github.com'];
  const { code, stdout } = await exec(
    null,
    { argv: ['gh', ...args], cwd: '/', env },
    { timeoutMs: TIMEOUT_MS },
  );
  if (code === 0 && stdout.length > 0) return stdout.toString().trim();
  throw new DeliveryError(
    'blocked',
    `A pull request needs a GitHub token. Set ${names[0]} in the environment or the envFile, or run \`gh auth login\`.${enterprise ? ` If ${host} is no GitHub server, deliver with \`push\`; if it is an alias of one, set GITHUB_API_URL.` : ''}`,
  );
}

function classify(error: unknown, repository: string): DeliveryError {
  const { status = 500, response } = error as {
    status?: number;
    response?: { headers: Record<string, string | undefined> };
  };
  const headers = response?.headers ?? {};
  const message = response
    ? `GitHub answered ${status}: ${messageOf(error)}`
    : `GitHub did not answer: ${messageOf(error)}`;
  if (status === 403 || status === 429) {
    const spent = headers['x-ratelimit-remaining'] === '0';
    const named = [
      Date.now() + Number(headers['retry-after']) * 1000,
      spent && Number(headers['x-ratelimit-reset']) * 1000,
    ].find((time): time is number => Number.isFinite(time));
    if (named || spent || status === 429 || /rate limit/i.test(message))
      return new DeliveryError('usage-limit', message, named ?? Date.now() + SECONDARY_LIMIT_MS);
  }
  if ([401, 403, 404].includes(status))
    return new DeliveryError(
      'blocked',
      `The token cannot work with the pull requests of ${repository}. Give it that permission, or use another. ${message}`,
    );
  return new DeliveryError(status >= 500 || !response ? 'transient' : 'broken', message);
}
