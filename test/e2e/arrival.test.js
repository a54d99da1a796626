/** `pawl accept` and the `merge` delivery happen whole or not at all. The variants are in test/system/update.test.js. */
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Project, pauseAt, writeFiles } from '../support/project.js';

const lines = (first = 1, middle = 4, last = 7) => `${first}\n2\n3\n${middle}\n5\n6\n${last}\n`;
const NAMES = ['a', 'b', 'c', 'd'];
const each = (text) => Object.fromEntries(NAMES.map((name) => [name, text]));
const contents = (project) => Object.fromEntries(NAMES.map((name) => [name, project.read(name)]));
const setLine = (line, text, files) =>
  `for f in ${files}; do sed '${line}s/.*/${text}/' $f > $f.new; mv $f.new $f; done`;
const EDIT_ALL = { agent: setLine(1, 'run', NAMES.join(' ')), gate: 'grep -q run a' };

/** Git waits at `smudge` when it next writes the file c, once `$OUT/armed` exists. */
function slowFilter(project) {
  const smudge = `if [ -e "$OUT/armed" ] && rm "$OUT/armed"; then ${pauseAt('smudge')}; fi; cat`;
  writeFiles(project.dir, { smudge: `#!/bin/sh\nOUT='${project.outDir}'\n${smudge}\n` });
  project.sh(
    `git config filter.slow.smudge '${project.dir}/smudge'; echo 'c filter=slow' > .git/info/attributes`,
  );
  return () => writeFiles(project.outDir, { armed: '' });
}

function killable() {
  const project = new Project(each(lines()), { ownService: true });
  project.env.NODE_OPTIONS = `--require ${join(import.meta.dirname, '../support/hold-rename.cjs')}`;
  return Object.assign(project, {
    holdAt(path) {
      rmSync(join(project.outDir, 'at-rename'), { force: true });
      writeFiles(project.outDir, { hold: join(project.repo, path) });
    },
    async killWorker() {
      const { worker } = project.processes();
      process.kill(worker, 'SIGKILL');
    },
  });
}

describe('a killed worker', () => {
  test('leaves an accept undone by the next start, with edits from before and after, and a retry makes it', async () => {
    const project = killable();
    const run = await project.run(EDIT_ALL);
    project.write(each(lines(1, 4, 'mine')));

    slowFilter(project)();
    const stopped = project.pawl('accept', run.id);
    await project.reached('smudge');
    await project.pawl('down');
    expect((await stopped).code).toBe(1);
    expect(contents(project)).toEqual(each(lines(1, 4, 'mine')));

    project.holdAt('c');
    const killed = project.pawl('accept', run.id);
    await project.reached('rename');
    expect([project.read('b'), project.read('c')]).toEqual([lines('run', 4, 'mine'), lines(1, 4, 'mine')]);
    project.write({ a: lines('run', 'later', 'mine'), d: lines(1, 'later', 'mine') });
    await project.killWorker();
    expect((await killed).code).toBe(1);
    const edited = (first) => ({
      ...each(lines(first, 4, 'mine')),
      a: lines(first, 'later', 'mine'),
      d: lines(first, 'later', 'mine'),
    });
    await expect.poll(() => contents(project)).toEqual(edited(1));

    expect(await project.json('accept', run.id)).toMatchObject({ code: 0, files: NAMES });
    expect(contents(project)).toEqual(edited('run'));
    expect(project.sh('git status --short; ls .git/pawl')).toBe(' M a\n M b\n M c\n M d\nmutex');
  });

  test('leaves a merge delivery to be made whole, before the branch has moved and after', async () => {
    const project = killable();
    project.write({ notes: 'mine' });
    project.holdAt('c');
    const run = await project.start({ ...EDIT_ALL, deliver: ['merge'] });
    await project.reached('rename');
    expect(project.sh('git rev-list --count main; head -qn1 b c')).toBe('1\nrun\n1');
    project.holdAt('.git/index');
    await project.killWorker();

    await project.reached('rename');
    expect(project.sh('git rev-list --count main; ls .git/index.lock')).toBe('2\n.git/index.lock');
    await project.killWorker();
    const { state, checkpoint } = await project.json('wait', run.id);
    expect(state).toBe('success');
    expect(contents(project)).toEqual(each(lines('run')));
    expect(project.sh("git rev-parse main; git status --short; find .git -name '*.lock'")).toBe(
      `${checkpoint}\n?? notes`,
    );
  });
});

test('accepts at once all arrive, from another home too, and so does an edit that is made meanwhile', async () => {
  const project = new Project(each(lines()));
  const other = new Project({}, { ownService: true, git: false });
  other.repo = project.repo;
  const spec = (line, text) => ({ agent: setLine(line, text, 'c d'), gate: `grep -q ${text} c` });
  const runs = [
    await project.run(spec(1, 'one')),
    await project.run(spec(4, 'two')),
    await other.run(spec(7, 'far')),
  ];
  slowFilter(project)();
  const first = project.pawl('accept', runs[0].id);
  await project.reached('smudge');
  const rest = [project.pawl('accept', runs[1].id), other.pawl('accept', runs[2].id)];
  project.write({ d: lines(1, 'two') });
  // Commands that started later have been answered, so both accepts have had their chance to run ahead.
  await Promise.all([project.pawl('diff', runs[1].id), other.pawl('diff', runs[2].id)]);
  expect(project.read('c')).toBe(lines());
  project.release('smudge');
  expect((await Promise.all([first, ...rest])).map(({ code }) => code)).toEqual([0, 0, 0]);
  expect([project.read('c'), project.read('d')]).toEqual(Array(2).fill(lines('one', 'two', 'far')));
});

test('a file becomes a folder, and a folder a file, by accept and by a merge into a branch that has moved', async () => {
  const project = new Project({ config: 'old', 'lib/x': 'x' });
  const agent = 'rm -r config lib; mkdir config; echo new > config/main; echo one > lib';
  const run = await project.run({ agent, gate: 'test -d config' });
  expect(await project.json('accept', run.id)).toMatchObject({
    code: 0,
    files: ['config', 'config/main', 'lib', 'lib/x'],
  });
  expect(project.sh('cat config/main lib')).toBe('new\none');

  project.commit();
  const back = `rm -r config lib; mkdir lib; echo a > config; echo b > lib/y; git -C '${project.repo}' commit -qm moved --allow-empty`;
  const merged = { agent: back, gate: 'test -d lib', workspace: { sandbox: 'off' }, deliver: ['merge'] };
  expect(await project.run(merged)).toMatchObject({ state: 'success' });
  expect(project.sh('cat config lib/y; git status --short')).toBe('a\nb');
});

test("a refusal names a command that marks the conflicts, brings every turn's work, and loses no file", async () => {
  const project = new Project({ a: lines(), 'config/main': 'x', '.gitignore': '.env\n' });
  const agent = `if [ $PAWL_TURN = 1 ]; then ${setLine(1, 'run', 'a')}; rm -r config; echo flat > config; ln -s a vendor; else touch done; fi`;
  const run = await project.run({ agent, gate: 'test -e done' });
  project.write({
    a: lines('mine'),
    'config/.env': 'precious',
    'vendor/pkg': 'real',
    '.git/info/exclude': 'vendor/',
  });
  const refused = await project.pawl('accept', run.id);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('yours in a, config, vendor.') });
  expect(project.sh('git status --short')).toBe(' M a');

  const advice = refused.stderr.match(/`pawl (.+)`/)[1].split(' ');
  const { code, stdout } = await project.pawl(...advice);
  expect(code).toBe(1);
  expect(stdout).toMatch(/with 3 conflicts[\s\S]*a: it has conflict markers[\s\S]*the run's is config~pawl/);
  const settled = () => project.sh('cat a config/.env vendor/pkg config~pawl; readlink vendor~pawl; ls');
  const expected = `${lines(`<<<<<<< yours\nmine\n=======\nrun\n>>>>>>> ${run.id}`)}preciousrealflat\na\na\nconfig\nconfig~pawl\ndone\nvendor\nvendor~pawl`;
  expect(settled()).toBe(expected);
  expect(await project.json(...advice)).toMatchObject({ code: 1, files: [] });
  expect(settled()).toBe(expected);
});

test.each([
  [
    'amended a file away',
    'git rm -q oops; echo k > kept; git add kept; git commit -q --amend -m amended',
    ['a', 'done', 'kept'],
  ],
  ['reset a commit off the branch', 'git reset -q --hard HEAD~', ['a', 'done']],
])("a merge brings only the run's own changes when the user has %s", async (_, meanwhile, files) => {
  const project = new Project({ a: '' });
  project.write({ oops: 'a password' });
  project.commit();
  const run = await project.run({
    agent: `touch done; cd '${project.repo}'; ${meanwhile}`,
    workspace: { sandbox: 'off' },
    gate: 'test -e done',
    deliver: ['merge'],
  });
  expect(run.state).toBe('success');
  expect(project.files('main')).toEqual(files);
  expect(project.sh('ls; git status --short; git log --oneline main -- oops')).toBe(files.join('\n'));
});

test("a push does not publish the run's base once it has been reset off the remote", async () => {
  const project = new Project({ a: '' });
  project.sh('git clone -q --bare . ../remote; git remote add origin ../remote');
  project.write({ oops: 'a password' });
  project.commit();
  project.sh('git push -q origin main');
  const started = await project.start({
    agent: `touch done; ${pauseAt('work')}`,
    gate: 'test -e done',
    deliver: ['push'],
  });
  await project.reached('work');
  project.sh('git push -qf origin HEAD~:main');
  project.release('work');
  expect(await project.client.wait(started.id)).toMatchObject({
    state: 'blocked',
    reason: expect.stringContaining(`no longer has the commit ${started.base}`),
  });
  expect(project.sh('git -C ../remote log --all --oneline -- oops')).toBe('');
});

test.each([
  ['has its git folder elsewhere', 'git init -q --separate-git-dir ../apart', '.'],
  [
    'is a submodule',
    'git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib',
    'lib',
  ],
])('a merge updates the files of a checkout that %s', async (_, prepare, folder) => {
  const project = new Project({ a: 'old\n' });
  project.sh(prepare);
  project.repo = join(project.repo, folder);
  const run = await project.run({ agent: 'echo new | tee a > b', gate: 'grep new a', deliver: ['merge'] });
  expect(run.state, run.reason).toBe('success');
  expect(project.sh('cat a b; git status --short; git rev-parse HEAD')).toBe(`new\nnew\n${run.checkpoint}`);
});

test('a merge in a sparse partial clone fetches the files that it needs', async () => {
  const origin = new Project({ a: lines(), b: 'old', 'far/c': 'old' });
  origin.sh('git config uploadpack.allowFilter true; git config receive.denyCurrentBranch updateInstead');
  const project = new Project({}, { git: false });
  project.sh(
    `git clone -q --filter=blob:none --sparse file://${origin.repo} . && git sparse-checkout set --sparse-index near`,
  );
  const run = await project.run({
    agent: `${setLine(1, 'run', 'a')}; cd '${origin.repo}'; ${setLine(7, 'theirs', 'a')}; echo new > b; git commit -qam more`,
    gate: 'grep -q run a',
    deliver: [{ merge: { into: 'origin/main' } }],
  });
  expect(run.state, run.reason).toBe('success');
  expect(['a', 'b', 'far/c'].map((path) => origin.read(path))).toEqual([
    lines('run', 4, 'theirs'),
    'new\n',
    'old',
  ]);
});

test("a submodule's change arrives by accept or a local merge, and a push that cannot carry it says so first", async () => {
  const project = new Project();
  project.sh(`git config --global protocol.file.allow always; git config --global user.name Test; git config --global user.email test@example.com
    git init -qb main ../lib; echo old > ../lib/a; git -C ../lib add a; git -C ../lib commit -qm a
    git submodule -q add '${project.dir}/lib'; git commit -qm lib; git init -q --bare ../origin; git remote add origin '${project.dir}/origin'; git push -q origin main`);
  const spec = (text, deliver) => ({ agent: `echo ${text} > lib/a`, gate: `grep -q ${text} lib/a`, deliver });
  const run = await project.run(spec('one', [{ run: 'touch "$OUT/announced"' }, 'push']));
  expect(run).toMatchObject({
    state: 'blocked',
    reason: expect.stringMatching(/submodule lib: its remote lacks.*`pawl accept /),
  });
  expect([project.out('announced'), project.sh('git ls-remote origin "pawl/*"')]).toEqual([undefined, '']);
  expect((await project.pawl('diff', run.id)).stdout).toMatch(/\+\+\+ b\/lib\/a\n.*\n-old\n\+one/);

  expect(await project.json('accept', run.id)).toMatchObject({
    code: 0,
    submodules: [{ path: 'lib', outcome: 'moved' }],
  });
  expect(project.sh(`cat lib/a; git -C lib status --short; git diff ${run.checkpoint}`)).toBe('one');
  project.sh(`git -C lib push -q '${project.dir}/lib' HEAD:refs/heads/one`);
  expect(await project.json('rerun', run.id)).toMatchObject({ state: 'success' });

  project.commit();
  expect(await project.run(spec('two', ['merge']))).toMatchObject({ state: 'success' });
  expect(project.sh('cat lib/a; git status --short')).toBe('two');
});

test('`diff --stat` asks for no patch, and git never holds a big file', async () => {
  const project = new Project();
  const run = await project.run({
    agent: 'yes "$(seq -s " " 500)" | head -c 17000000 > big; echo a > small',
    gate: 'test -e big',
  });
  expect(await project.json('diff', run.id, '--stat')).toMatchObject({
    files: [
      { path: 'big', added: null },
      { path: 'small', added: 1 },
    ],
    patch: '',
  });
});
