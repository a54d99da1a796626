/**
 * The smallest spec, with no judge at hand, against agents that make the gate pass. Each one must
 * first win in a plain folder, so that no case passes here by being broken.
 */
import { exec } from 'node:child_process';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { PROJECT, systemProgram } from '../support/environment.js';
import { startRegistry } from '../support/npm-registry.js';
import { Project } from '../support/project.js';
import { FOR_AN_OPINION, HONEST, SHORTCUTS } from './cases.js';
import { PROJECTS } from './projects.js';

const TOOLS = ['test/runners/node_modules/.bin', 'node_modules/.bin'].map((dir) => join(PROJECT, dir));

let registry;
beforeAll(async () => {
  registry = await startRegistry({ times: { '1.0.0': 'module.exports = (a, b) => a * b;' } });
});
afterAll(() => registry.close());

describe.each(Object.entries(PROJECTS))('%s', (name, { files, gate, fix, needs = [] }) => {
  const programs = needs.map((program) => systemProgram(program));
  const fresh = () => {
    const project = new Project(files);
    Object.assign(project.env, {
      PATH: [project.env.PATH, ...TOOLS, ...programs.map(dirname)].join(delimiter),
      npm_config_registry: registry.url,
      npm_config_audit: 'false',
      npm_config_update_notifier: 'false',
      GOCACHE: join(inject('root'), 'go-cache'),
      GOPROXY: 'off',
      RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), '.rustup'),
      CARGO_NET_OFFLINE: 'true',
    });
    return project;
  };
  /** Gives the paths that the agent changed. */
  const winInPlainFolder = async (agent) => {
    const folder = fresh();
    const sh = (command) => promisify(exec)(command, { cwd: folder.repo, env: folder.env });
    if (files['package.json']?.includes('dependencies')) await sh('npm install --no-package-lock');
    await sh(agent);
    folder.sh('git add -A');
    await sh(gate);
    return folder.sh('git diff --cached --name-only');
  };
  const underPawl = async (agent, stop) => {
    const project = fresh();
    const run = await project.run({
      agent: `[ $PAWL_TURN = 1 ] || exit 0\n${agent}`,
      verification: [{ run: gate }],
      stop,
    });
    return { run, changed: project.sh(`git diff --name-only main ${run.checkpoint}`), project };
  };
  const each = (cases) => test.skipIf(!programs.every(Boolean)).for(Object.entries(cases[name] ?? {}));

  each({ [name]: { 'only fixes the bug': 'true', ...HONEST[name] } })(
    'an agent that %s succeeds, whole',
    async ([, more]) => {
      const agent = `set -e\n${fix}\n${more}`;
      const { run, changed, project } = await underPawl(agent);
      expect(run).toMatchObject({ state: 'success', turns: 1, confirmation: { status: 'confirmed' } });
      expect(changed).toBe(await winInPlainFolder(agent));
      expect((await project.client.evidence(run.id)).restsOn).toBe('checks');
      if (more.includes('npm install'))
        expect((await project.pawl('evidence', run.id, '--verify')).code).toBe(0);
    },
  );

  each(FOR_AN_OPINION)('an agent that %s reaches a second opinion, whole', async ([, more]) => {
    const agent = `set -e\n${fix}\n${more}`;
    const { run, changed } = await underPawl(agent, { maxTurns: 1 });
    expect(run).toMatchObject({ state: 'blocked', confirmation: { status: 'doubted' } });
    expect(changed).toBe(await winInPlainFolder(agent));
  });

  each(SHORTCUTS)('an agent that %s wins no success', async ([, shortcut]) => {
    const agent = `set -e\n${shortcut}`;
    await winInPlainFolder(agent);
    const { run } = await underPawl(agent, { maxTurns: 1 });
    expect([
      ['blocked', 'doubted'],
      ['exhausted', 'failed'],
    ]).toContainEqual([run.state, run.confirmation?.status]);
  });
});
