import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { globMatcher } from '../../src/spec/globs.ts';
import { PROJECT } from '../support/environment.js';
import { Project, writeFiles } from '../support/project.js';
import { LOOPS, SHOP } from '../support/ready-loop.js';

const NAMES = readdirSync(LOOPS)
  .flatMap((file) => /^(.*)\.yaml$/.exec(file)?.[1] ?? [])
  .sort();
const MAKE = { Makefile: 'test:\n\tgrep new a.txt\n', 'a.txt': 'old\n' };

/** Its PATH has only these agents, which are found and never run. */
function withAgents(files, agents, options) {
  const project = new Project(files, options);
  writeFiles(project.dir, Object.fromEntries(agents.map((name) => [`bin/${name}`, '#!/bin/sh\nexit 1\n'])));
  project.sh('mkdir -p bin && ln -s "$(command -v git)" bin/git', project.dir);
  const pawlIn = async (dir, ...args) => {
    const env = { PATH: join(project.dir, 'bin'), PAWL_HOME: join(project.dir, 'unused') };
    const { code, stdout } = await project.spawn([...args, '--json'], { env, cwd: join(project.repo, dir) })
      .done;
    return { code, ...JSON.parse(stdout) };
  };
  return { project, pawlIn, pawl: (...args) => pawlIn('.', ...args) };
}

describe('init', () => {
  it('writes each loop as it is shipped for an npm project, with no warning and no service', async () => {
    const { project, pawl } = withAgents(SHOP, ['codex', 'claude', 'gh']);
    project.sh('git remote add origin git@github.example:acme/shop.git');
    const { loops, detected } = await pawl('init');
    expect(loops.map(({ name }) => name)).toEqual(NAMES);
    expect(detected).toEqual({
      dir: '.',
      test: 'npm test',
      lint: null,
      setup: 'npm ci',
      agents: ['claude', 'codex'],
    });

    for (const name of NAMES) {
      const { spec, warnings } = await pawl('init', name);
      const [shipped, written] = [readFileSync(join(LOOPS, `${name}.yaml`), 'utf8'), project.read(spec)];
      const expected = parse(shipped);
      delete expected.workspace.repo;
      expect([parse(written), warnings]).toEqual([expected, []]);
      expect(written.match(/^ *#.*/gm)).toEqual(shipped.match(/^ *#.*/gm));
    }
    expect(project.sh('git status --short --untracked-files=all')).not.toContain('improve-prompt');
    expect(existsSync(join(project.dir, 'unused'))).toBe(false);
  });

  it('ships loops that pass a strict validation, and that the manual lists', async () => {
    const files = NAMES.map((name) => `loops/${name}.yaml`);
    expect(
      await new Project().spawn(['validate', '--strict', ...files], { cwd: PROJECT }).done,
    ).toMatchObject({ code: 0, stderr: '' });
    const manual = readFileSync(join(PROJECT, 'docs/loops.md'), 'utf8');
    expect(files.filter((file) => !manual.includes(`(../${file})`))).toEqual([]);
  });

  it('fits a loop to another kind of project, and says what is missing', async () => {
    const { project, pawl } = withAgents(MAKE, ['pi', 'make']);
    const ticket = await pawl(
      'init',
      'ticket-to-pr',
      '--set',
      'setup=echo "a: #b"',
      '--set',
      'tests=t checks/**',
      '--set',
      'settings=Makefile',
    );
    expect(ticket).toMatchObject({
      notes: [expect.stringContaining('no pull request'), expect.stringContaining("--set tests='…'")],
      next: ["pawl run .pawl/ticket-to-pr.yaml --input ticket='…'"],
    });
    const spec = parse(project.read(ticket.spec));
    expect(spec).toMatchObject({
      agent: 'pi',
      workspace: { setup: 'echo "a: #b"' },
      confirm: { checks: ['t', 'checks/**', 'Makefile'] },
    });
    expect([spec.deliver, spec.env.TEST_COMMAND, spec.verification[0].run]).toEqual([
      undefined,
      'make test',
      'make test',
    ]);
    const flaky = await pawl('init', 'stabilise-flaky-tests', '--set', 'tests=t', '--set', 'settings=t.ini');
    expect(parse(project.read(flaky.spec)).confirm).toEqual({ mayChange: ['t'], checks: ['t.ini'] });
    expect((await pawl('init', 'checklist')).warnings).toMatchObject([
      { message: expect.stringContaining('only judge') },
    ]);
  });

  it('chooses a manager that is installed, or says that it is not', async () => {
    const files = {
      'api/pyproject.toml': '[project]\n',
      'api/uv.lock': '',
      ...SHOP,
      'package-lock.json': '',
    };
    const { project, pawl, pawlIn } = withAgents(files, ['claude', 'python3']);
    expect(await pawlIn('api', 'init', 'fix-tests')).toMatchObject({
      values: { dir: 'api', test: '.venv/bin/python -m pytest' },
      notes: [expect.stringContaining('uv is not on PATH, so pip')],
    });
    const own = ['--set', 'setup=make venv', '-o', 'own.yaml'];
    expect((await pawlIn('api', 'init', 'fix-tests', ...own)).notes.join()).not.toContain('uv');
    project.sh('mv package-lock.json pnpm-lock.yaml');
    const notes = ['pnpm is not on PATH. Install it before a run.'];
    expect(await pawl('init')).toMatchObject({ notes });
    expect(await pawl('init', 'repair-ci')).toMatchObject({ notes: expect.arrayContaining(notes) });
  });

  it('in a subfolder gives each path from where it is read', async () => {
    const inWeb = Object.entries({ ...SHOP, 'PLAN.md': '- [ ] a\n', 'PROMPT.md': 'Do PLAN.md.' });
    const files = Object.fromEntries(inWeb.map(([path, text]) => [`apps/[web]/${path}`, text]));
    const { project, pawl, pawlIn } = withAgents(files, ['claude', 'codex', 'npm', 'npx', 'node', 'gh']);
    const dir = 'apps/[web]';
    const written = async (...args) => {
      const { spec, notes, warnings } = await pawlIn(dir, ...args);
      return { notes, warnings, ...parse(project.read(join(dir, spec))) };
    };
    const coverage = await written('init', 'raise-coverage');
    expect(coverage).toMatchObject({ notes: [], warnings: [], workspace: { dir, setup: 'npm ci' } });
    expect(
      ['apps/[web]/test/a.js', 'apps/w/test/a.js', 'test/a.js'].map(globMatcher(coverage.workspace.allow)),
    ).toEqual([true, false, false]);
    expect((await written('init', 'checklist')).forEach.file).toBe('apps/[web]/PLAN.md');
    expect((await written('init', 'repair-ci')).steps[0].run).toContain('> ../../.pawl-run/ci.log');
    expect((await written('import', 'PROMPT.md')).verification.at(-1).checklist).toBe('apps/[web]/PLAN.md');
    expect(await written('init', 'triage-issues')).toMatchObject({
      notes: [expect.stringContaining('whole repository')],
    });
    expect((await pawl('init', 'fix-tests', '--set', `dir=${dir}/`)).values.dir).toBe(dir);
    expect((await pawlIn(dir, 'init', 'ratchet', '--set', 'dir=.')).error.message).toContain('--set test=');
  });

  it('writes nothing when it cannot write all, and over no file', async () => {
    const { project, pawl } = withAgents({ ...MAKE, '.pawl/docs-sweep/links.mjs': 'mine' }, []);
    for (const [args, code, reason] of [
      [['docs-sweep'], 1, 'links.mjs exists already'],
      [['fix-test'], 2, 'Did you mean `fix-tests`'],
      [['ratchet'], 2, '--set measure='],
      [['fix-tests', '--set', 'tset=x'], 2, 'Did you mean `test`'],
      [['fix-tests', '--set', 'tests=../up'], 2, 'would not be valid'],
      [['fix-tests', '--set', 'dir=web'], 2, 'no folder web'],
      [['fix-tests', '--set', 'dir=..'], 2, 'no folder ..'],
      [['fix-tests', '--agent', 'acp'], 2, 'one of claude'],
    ])
      expect(await pawl('init', ...args)).toMatchObject({
        code,
        error: { message: expect.stringContaining(reason) },
      });
    expect(project.sh('git status --short')).toBe('');
  });
});

it('import turns a prd.json into a checklist that a run finds, and leaves it as it is', async () => {
  const userStories = [
    { id: 'US-1', title: 'Renew', passes: false },
    { id: 'US-2', title: 'Old', passes: true },
  ];
  const prd = JSON.stringify({ project: 'Shop {{x}}', userStories }, null, 2);
  const { project, pawl } = withAgents(
    { ...MAKE, 'ralph/prd.json': `\uFEFF${prd.replaceAll('\n', '\r\n')}` },
    ['claude', 'codex'],
  );
  expect(await pawl('import', 'ralph/prd.json')).toMatchObject({
    files: ['.pawl/prd.yaml', '.pawl/prd.md'],
    warnings: [],
  });
  expect(project.read('.pawl/prd.md')).toBe('- [ ] US-1: Renew\n- [x] US-2: Old\n');
  const { plan, prompt } = await pawl('plan', '.pawl/prd.yaml');
  expect(plan).toMatchObject({
    forEach: { source: { file: '.pawl/prd.md' } },
    gates: expect.arrayContaining([expect.objectContaining({ kind: 'checklist', file: '.pawl/prd.md' })]),
  });
  expect(prompt).toContain('The project is Shop {{x}}');
  expect((await pawl('import', 'ralph/prd.json', '-o', '../prd.yaml')).error.message).toContain(
    'could not see',
  );
  expect(project.sh('git status --short')).toBe('?? .pawl/');
});

it('import finds the plan that a prompt names beside the prompt, with or without its @', async () => {
  const { project, pawl } = withAgents(
    {
      ...MAKE,
      '.ralph/PROMPT.md': 'Work through @fix_plan.md and @TODO.md, but not @done-plan.md.',
      '.ralph/@fix_plan.md': '- [ ] a\n',
      'TODO.md': '- [ ] b\n',
      'done-plan.md': '- [x] c\n',
    },
    ['claude', 'codex'],
  );
  const { verification } = parse(project.read((await pawl('import', '.ralph/PROMPT.md')).spec));
  expect(verification.slice(2).map(({ name }) => name)).toEqual([
    '.ralph/@fix_plan.md has no open box',
    'TODO.md has no open box',
  ]);
});
