import { describe, expect, it } from 'vitest';
import { forgeOf } from '../../src/forges/index.ts';
import { tokenFor } from '../../src/forges/token.ts';
import { Git } from '../../src/system/git/git.ts';
import { systemProgram } from '../support/environment.js';
import { Project, writeFiles } from '../support/project.js';

const SSH = systemProgram('ssh');
const TOKENS = { GH_TOKEN: 'a', GH_ENTERPRISE_TOKEN: 'b', GITLAB_TOKEN: 'c', GITEA_TOKEN: 'd' };
const SSH_CONFIG = `Host github-work\n  HostName github.com\nHost port443\n  HostName ssh.github.com\nHost lab\n  HostName git.example\n`;

/** Nothing is asked of any of these servers. */
async function placeOf(url, { forge, ...variables } = {}) {
  const project = new Project({});
  writeFiles(project.dir, { ssh: SSH_CONFIG });
  project.sh(`git remote add origin '${url}' && git remote add upstream https://github.com/other/shop
    git config core.sshCommand "ssh -F '${project.dir}/ssh'"
    git config url.git@github.com:.insteadOf gh: && git config url.https://codeberg.org/.insteadOf berg/`);
  const env = { ...project.env, ...TOKENS, ...variables };
  const { address } = await forgeOf(Git.in(project.repo, env), { remote: 'origin', forge }, env);
  return `${address.kind} ${address.api} ${address.repository}`;
}

const GITHUB = 'github https://api.github.com o/r';

it.each([
  ['https://github.com/o/r.git', {}, GITHUB],
  ['https://me:secret@www.GitHub.com/o/r/', {}, GITHUB],
  ['ssh://git@ssh.github.com:443/o/r.git', {}, GITHUB],
  ['git@github.com-work:o/r', {}, GITHUB],
  ['gh:o/r', { GITEA_HOST: 'git.example' }, GITHUB],
  ['https://acme.ghe.com/o/r', {}, 'github https://api.acme.ghe.com o/r'],
  ['https://git.example:8443/o/r', {}, 'github https://git.example:8443/api/v3 o/r'],
  ['ssh://git@git.example:2222/o/r', {}, 'github https://git.example/api/v3 o/r'],
  ['http://git.example/o/r', {}, 'github https://git.example/api/v3 o/r'],
  [
    'git@gitlab.com:o/team/r.git',
    { GITHUB_API_URL: 'https://git.example' },
    'gitlab https://gitlab.com/api/v4 o/team/r',
  ],
  [
    'https://git.example/lab/o/t/r',
    { GITLAB_HOST: 'git.example/lab/' },
    'gitlab https://git.example/lab/api/v4 o/t/r',
  ],
  [
    'git@ssh.example:o/r',
    { forge: 'gitlab', GITLAB_HOST: 'git.example' },
    'gitlab https://git.example/api/v4 o/r',
  ],
  ['berg/o/r', {}, 'gitea https://codeberg.org/api/v1 o/r'],
  [
    'http://git.example:3000/code/o/r.git',
    { forge: 'gitea' },
    'gitea http://git.example:3000/code/api/v1 o/r',
  ],
  [
    'git@git.example:o/r',
    { GITEA_HOST: 'http://git.example:3000' },
    'gitea http://git.example:3000/api/v1 o/r',
  ],
])('%s with %j is %s', async (url, settings, place) => {
  expect(await placeOf(url, settings)).toBe(place);
});

describe.runIf(SSH)('an alias of ssh', () => {
  it.each([
    ['git@github-work:o/r', {}, GITHUB],
    ['port443:o/r.git', {}, GITHUB],
    ['lab:o/r', { GITLAB_HOST: 'git.example' }, 'gitlab https://git.example/api/v4 o/r'],
  ])('%s with %j is %s', async (url, settings, place) => {
    expect(await placeOf(url, settings)).toBe(place);
  });
});

it.each([
  ['https://gitlab.example/o/r', { GH_ENTERPRISE_TOKEN: '' }, 'pullRequest.forge, GITLAB_HOST or GITEA_HOST'],
  ['https://github.com.example/o/r', { GH_ENTERPRISE_TOKEN: '' }, 'Set GH_ENTERPRISE_TOKEN'],
  ['https://gitlab.com/o/r', { GITLAB_HOST: 'git.example' }, 'GITLAB_TOKEN is for https://git.example'],
  [
    'https://other.example/o/r',
    { forge: 'gitea', GITEA_HOST: 'git.example' },
    'GITEA_TOKEN is for https://git.example',
  ],
  ['https://github.com/o/r', { forge: 'gitea' }, 'is on github.com, and pullRequest.forge is gitea'],
  ['https://codeberg.org/o/r', { GITEA_TOKEN: ' ' }, 'Set GITEA_TOKEN'],
  ['https://git.example/o/r', { GITEA_HOST: 'ftp://git.example' }, 'GITEA_HOST is no host or URL'],
  ['/srv/r.git', { forge: 'gitlab' }, 'names no repository on a forge'],
])('%s with %j gets no token: %s', async (url, settings, words) => {
  await expect(placeOf(url, settings)).rejects.toMatchObject({
    kind: 'blocked',
    message: expect.stringContaining(words),
  });
});

const [PUBLIC, OWN] = ['https://api.github.com', 'https://git.example/api/v3'];

it.each([
  ['git.example', PUBLIC, { GITHUB_API_URL: PUBLIC, ...TOKENS }, 'a'],
  ['git.example', PUBLIC, { GITHUB_API_URL: PUBLIC, GH_ENTERPRISE_TOKEN: 'b' }, 'login of github.com'],
  ['github.com', OWN, { GITHUB_API_URL: OWN }, 'login of git.example'],
  ['git.example', OWN, { GITHUB_API_URL: `${OWN}/`, GH_TOKEN: 'a' }, 'a'],
  ['git.example', OWN, { GITHUB_API_URL: PUBLIC, GH_TOKEN: 'a' }, 'login of git.example'],
])('for a remote on %s, %s gets only its own token with %j', async (host, api, variables, token) => {
  const { dir, env } = new Project({});
  writeFiles(dir, { 'bin/gh': '#!/bin/sh\necho "login of $4"\n' });
  const withGh = { ...env, ...variables, PATH: `${dir}/bin:${env.PATH}` };
  expect(await tokenFor({ kind: 'github', host, api, repository: 'o/r' }, withGh)).toBe(token);
});
