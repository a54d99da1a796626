import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Project } from '../support/project.js';

const DONE = { agent: 'touch done', gate: 'test -e done' };
const checkoutOf = (project) =>
  project.sh(
    'git status --porcelain --ignored; git ls-files -s; git rev-parse HEAD; git symbolic-ref HEAD; git stash list; cat .git/config',
  );

describe('the base', () => {
  test("holds uncommitted and untracked work, and the user's checkout stays as it is", async () => {
    const project = new Project({ a: 'old', gone: '', '.gitignore': 'ignored' }, { name: 'my répo' });
    project.write({ a: 'edited', 'new é.txt': '', staged: '', ignored: '' });
    project.sh('git add staged; rm gone');
    const before = checkoutOf(project);
    const run = await project.run({ agent: 'echo agent > a', gate: 'grep agent a' });
    expect(run.state).toBe('success');
    expect(project.files(run.base)).toEqual(['.gitignore', 'a', 'new é.txt', 'staged']);
    expect(project.sh(`git show ${run.base}:a`)).toBe('edited');
    expect(checkoutOf(project)).toBe(before);
    expect(project.read('a')).toBe('edited');
  });

  test('can be a ref, and then says what was left out', async () => {
    const project = new Project();
    project.sh('git tag v1; touch later; git add later; git commit -qm later; touch draft');
    const run = await project.run(
      { ...DONE, workspace: { base: '{{ inputs.ref }}' }, inputs: { ref: {} } },
      '--input',
      'ref=v1',
    );
    expect(project.files(run.checkpoint)).toEqual(['README.md', 'done']);
    expect(await project.notices(run)).toContain('without your uncommitted changes to draft');
  });

  test("is fetched first when it is a remote's, and moves none of the user's refs", async () => {
    const project = new Project();
    project.sh('git clone -q . ../remote && git remote add origin ../remote && git fetch -q origin');
    project.sh(
      'touch newer; git add newer; git -c user.name=T -c user.email=t@example.com commit -qm newer',
      join(project.dir, 'remote'),
    );
    const tracking = project.sh('git rev-parse origin/main');
    const run = await project.run({ ...DONE, workspace: { base: 'origin/main' } });
    expect(project.files(run.base)).toContain('newer');
    expect(project.sh('git rev-parse origin/main')).toBe(tracking);
  });

  test.each(['nowhere', '--upload-pack=touch x'])('%s names no commit, and the run says so', async (base) => {
    const run = await new Project().run({ ...DONE, workspace: { base } });
    expect(run).toMatchObject({
      code: 1,
      state: 'failed',
      reason: expect.stringContaining('workspace.base'),
    });
  });
});

describe('the repository', () => {
  test('may have no commits and no identity', async () => {
    const project = new Project({ a: '' }, { git: false });
    project.sh('git init -q');
    const run = await project.run(DONE);
    expect(project.files(run.checkpoint)).toEqual(['a', 'done']);
    expect(project.sh('git branch --format="%(refname)"')).toBe(`refs/heads/${run.branch}`);
    expect((await project.pawl('accept', run.id)).code).toBe(0);
    expect(project.read('done')).toBe('');
  });

  test('must exist, and the error says what to do', async () => {
    const { code, error } = await new Project({}, { git: false }).run(DONE);
    expect(code).toBe(2);
    expect(error.message).toMatch(/not in a git repository.*git init/);
  });

  test('can be none, or a URL', async () => {
    const [plain, remote] = [new Project({}, { git: false }), new Project({ theirs: '' })];
    const scratch = await plain.run({ ...DONE, workspace: { repo: 'none' } });
    expect(plain.sh('ls', scratch.worktree)).toBe('done');
    const cloned = await plain.run({ ...DONE, workspace: { repo: `file://${remote.repo}` } });
    expect(plain.sh('ls', cloned.worktree)).toBe('done\ntheirs');
    expect(remote.sh('git branch')).toBe('* main');
    expect((await plain.pawl('accept', cloned.id)).stderr).toContain(cloned.worktree);
  });

  test('may have hooks, signing and a branch named pawl', async () => {
    const project = new Project();
    const hook = '#!/bin/sh\ntouch "$OUT/hook"; exit 1';
    project.sh('git branch pawl; git config commit.gpgSign true; git config gpg.program false');
    project.write(
      Object.fromEntries(
        ['pre-commit', 'post-checkout', 'reference-transaction'].map((name) => [`.git/hooks/${name}`, hook]),
      ),
    );
    const run = await project.run(DONE);
    expect(run).toMatchObject({ state: 'success', branch: `pawl-${run.id}` });
    expect(project.out('hook')).toBeUndefined();
  });

  test("lets the user check out a finished run's branch", async () => {
    const project = new Project();
    project.sh(`git switch -q ${(await project.run(DONE)).branch}`);
    expect(project.read('done')).toBe('');
  });
});

describe("whatever the agent does to git, its work is checkpointed and the user's branches stay", () => {
  test.each([
    ['commits', 'echo new > a; git add -Af; git commit -qm mine'],
    ["switches to the user's branch", 'git switch -q feature; echo new > a'],
    ['detaches HEAD', 'git switch -q --detach; echo new > a; git commit -qam mine'],
    ['empties .gitignore', ': > .gitignore; echo new > a'],
    [
      "makes the run's branch an alias of the user's",
      'git symbolic-ref $(git symbolic-ref HEAD) refs/heads/feature; echo new > a',
    ],
    [
      'marks the file unchanged',
      'git update-index --assume-unchanged a; git update-index --skip-worktree a; echo new > a',
    ],
    [
      'sets a filter that hides it',
      'git config filter.hide.clean "echo old"; echo "a filter=hide" > .gitattributes; echo new > a',
    ],
    ['replaces .git', 'rm .git; git init -q; echo new > a'],
  ])('it %s', async (_, agent) => {
    const project = new Project({ a: 'old\n', '.gitignore': '.env\n' });
    project.write({ '.env': 'SECRET=1' });
    project.sh('git branch feature');
    const branches = project.sh('git rev-parse main feature');
    const run = await project.run({
      agent,
      gate: 'test -e .env && grep new a',
      workspace: { copy: ['.env'] },
    });
    expect(run).toMatchObject({ state: 'success', turns: 1 });
    expect(project.sh(`git show ${run.branch}:a`)).toBe('new');
    expect(project.sh(`git log --format= --name-only ${run.branch}`)).not.toMatch(/\.env|\.pawl-run/);
    expect(project.sh('git rev-parse main feature')).toBe(branches);
  });
});

test('a checkpoint follows the ignore rules, and stores a nested repository as files', async () => {
  const project = new Project({
    '.gitignore': '*.log\n',
    'pkg/.gitignore': '/build\n!keep.log\n',
    'dir/file': '',
    file: '',
  });
  const agent = `echo hidden >> .gitignore; mkdir pkg/build build nested; touch hidden a.log pkg/keep.log pkg/build/x build/y nested/z
    git -C nested init -q; rm -r dir file; ln -s pkg dir; mkdir file; touch file/inside done`;
  const run = await project.run({ ...DONE, agent });
  expect(project.files(run.checkpoint)).toEqual([
    '.gitignore',
    'build/y',
    'dir',
    'done',
    'file/inside',
    'nested/z',
    'pkg/.gitignore',
    'pkg/keep.log',
  ]);
});

test('editing the spec in the worktree has no effect on the run', async () => {
  const agent = { runtime: 'command', run: 'echo "verification: [run: true]" > fix.yaml' };
  const project = new Project({
    'fix.yaml': JSON.stringify({ goal: 'Pass.', agent, verification: [{ run: 'false' }] }),
  });
  expect(await project.json('run', 'fix.yaml')).toMatchObject({ state: 'stalled', changed: true });
});

test('a later gate sees what an earlier one built, and then it is discarded, ignored files aside', async () => {
  const project = new Project({ a: 'old\n', '.gitignore': 'cache\n' });
  const run = await project.run({
    agent: '{ ls; cat a; git status --porcelain; } > $OUT/saw; touch done',
    verification: [
      { run: 'mkdir -p built; touch built/x cache; echo gate > a' },
      { run: 'test -e built/x -a -e done' },
    ],
  });
  expect(run.state).toBe('success');
  expect(project.out('saw')).toBe('a\ncache\nold\n');
  expect(project.files(run.checkpoint)).toEqual(['.gitignore', 'a', 'done']);
  expect(existsSync(join(run.worktree, 'built'))).toBe(false);
});

describe('a check that needs an ignored node_modules', () => {
  const withModules = () => {
    const project = new Project({ '.gitignore': 'node_modules\n' });
    project.write({ 'node_modules/.bin/check': '#!/bin/sh\ntest -e done' });
    return project;
  };

  test.each(['PATH=node_modules/.bin:$PATH check', 'node_modules/.bin/check'])(
    'fails without setup, and suggests it: %s',
    async (gate) => {
      const run = await withModules().run({ ...DONE, gate });
      expect(run).toMatchObject({ state: 'failed', turns: 0 });
      expect(run.reason).toMatch(/checkout has node_modules.*workspace\.setup/);
    },
  );

  test('gets it from setup, which runs once for the worktree and once to confirm', async () => {
    const project = withModules();
    const setup = `cp -r "${project.repo}/node_modules" .; echo x >> $OUT/setups`;
    const run = await project.run({ ...DONE, gate: 'node_modules/.bin/check', workspace: { setup } });
    expect(project.files(run.checkpoint)).toEqual(['.gitignore', 'done']);
    expect(project.out('setups')).toBe('x\nx\n');
  });
});

test('what setup writes outside the ignore rules stays, and is committed only once the agent changes it', async () => {
  const project = new Project();
  const workspace = { setup: 'touch tool template; echo churn >> README.md' };
  const run = await project.run({
    agent: 'echo filled > template',
    gate: 'test -e tool -a -s template',
    workspace,
  });
  expect(run.state).toBe('success');
  expect(project.sh(`git diff --name-only ${run.base} ${run.checkpoint}`)).toBe('template');
});

test('a setup that fails ends the run with its output', async () => {
  const run = await new Project().run({ ...DONE, workspace: { setup: 'echo no network; exit 9' } });
  expect(run).toMatchObject({
    code: 1,
    state: 'failed',
    reason: expect.stringMatching(/setup exited with 9[\s\S]*no network/),
  });
});

test('commands run in workspace.dir, and notes reach the next turn', async () => {
  const project = new Project({ 'app/x': '' });
  const agent = 'cat > $OUT/prompt; echo "tried $PAWL_TURN" >> ../.pawl-run/NOTES.md; touch t$PAWL_TURN';
  const run = await project.run({ agent, gate: 'test -e t2', workspace: { dir: 'app' } });
  expect(project.files(run.checkpoint)).toEqual(['app/t1', 'app/t2', 'app/x']);
  expect(project.out('prompt')).toMatch(/tried 1[\s\S]*\.\.\/\.pawl-run\/NOTES\.md/);
});

describe('pawl accept', () => {
  const lines = (first, last) => `${first}\n2\n3\n4\n5\n6\n${last}\n`;
  const spec = {
    agent: `printf 'agent\\n2\\n3\\n4\\n5\\n6\\n7\\n' > a; rm old; touch done; chmod +x tool`,
    gate: 'test -e done',
  };
  const files = { a: lines(1, 7), old: '', tool: '' };

  test('merges three ways into the working tree, and leaves the index alone', async () => {
    const project = new Project(files);
    const run = await project.run(spec);
    project.write({ a: lines(1, 'user'), staged: '' });
    project.sh('git add staged');
    const index = project.sh('git ls-files -s');
    expect(await project.json('accept', run.id)).toMatchObject({
      code: 0,
      files: ['a', 'done', 'old', 'tool'],
    });
    expect(project.read('a')).toBe(lines('agent', 'user'));
    expect(project.sh('test -x tool && ls')).toBe('a\ndone\nstaged\ntool');
    expect(project.sh('git ls-files -s')).toBe(index);
    expect(await project.json('accept', run.id)).toMatchObject({ code: 0, files: [] });
  });

  test.each([
    ['an edit to the same line', 'a', { a: lines('user', 7) }],
    ['an edit to a deleted file', 'old', { old: 'precious' }],
    ['an ignored file in the way', 'done', { done: 'precious', '.git/info/exclude': 'done' }],
  ])('changes nothing when there is %s', async (_, path, edits) => {
    const project = new Project(files);
    const run = await project.run(spec);
    project.write(edits);
    const before = checkoutOf(project) + project.sh('cat *');
    const { code, stderr } = await project.pawl('accept', run.id);
    expect(code).toBe(1);
    expect(stderr).toContain(`conflict with yours in ${path}.`);
    expect(checkoutOf(project) + project.sh('cat *')).toBe(before);
  });
});
