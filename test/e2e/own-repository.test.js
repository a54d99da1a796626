import { existsSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { systemProgram } from '../support/environment.js';
import { Project, pauseAt, writeFiles } from '../support/project.js';

const LFS = systemProgram('git-lfs');
const usersGit = (project) =>
  project.sh(`git for-each-ref | grep -v pawl/; git stash list; git worktree list; git status --porcelain
    cat .git/config .git/hooks/pre-commit ~/.gitconfig; ls .git/hooks`);

function withRemote(project) {
  project.sh('git clone -q --bare . ../remote && git remote add origin ../remote && git fetch -q origin');
  return (command) => project.sh(command, join(project.dir, 'remote'));
}

describe("the agent's repository", () => {
  test("has the user's history, and nothing done to it reaches theirs", async () => {
    const project = new Project({ a: 'old\n' });
    project.sh(`git tag v1; git branch feature; echo private > a; git stash -q; git config --global alias.hi '!echo hi'
      git config team.name blue; printf '#!/bin/sh\\n' > .git/hooks/pre-commit`);
    const before = usersGit(project);
    const agent = `{ git branch --format='%(refname:short)'; git describe --tags; git log --format=%s; git config team.name; git hi; } > $OUT/saw
      git stash && ls; git stash pop; git stash clear
      git checkout -q main; git commit -q --allow-empty -m bot; git branch -D feature; git tag -d v1
      git config user.name Bot && git config user.name >> $OUT/saw; git config core.hooksPath /dev/null; git config --global user.name Bot
      echo 'exit 1' > "$(git rev-parse --git-common-dir)/hooks/pre-commit"
      git reflog expire --expire=now --all; git gc -q --prune=now; touch done`;
    const run = await project.run({ agent, gate: 'test -e done && git diff --quiet $PAWL_BASE -- a' });
    expect(run).toMatchObject({ state: 'success', turns: 1 });
    expect(project.lines('saw')).toEqual(['feature', 'main', run.branch, 'v1', 'work', 'blue', 'hi', 'Bot']);
    expect(usersGit(project)).toBe(before);
    expect(project.sh(`git log --format=%an -1 ${run.branch}; git show ${run.branch}:a`)).toBe('Test\nold');

    project.sh(`git branch -D ${run.branch}; git reflog expire --expire=now --all; git gc -q --prune=now`);
    expect(await project.json('accept', run.id)).toMatchObject({ code: 0, files: ['done'] });
  });

  test("is its own, so runs that stash together keep their work, and the user's gc harms neither", async () => {
    const project = new Project({ a: 'old\n' });
    const start = (name) =>
      project.start({
        agent: `if [ $PAWL_TURN = 1 ]; then touch first; exit; fi
          echo ${name} > a; git stash -q; ${pauseAt(name)}; git stash pop -q; git gc -q --prune=now`,
        gate: '! grep -q old a',
      });
    const one = await start('one');
    await project.reached('one');
    const two = await start('two');
    await project.reached('two');
    const { branch } = await project.client.status(one.id);
    expect(() => project.sh(`git switch -q ${branch}`)).toThrow(/already (checked out|used)/);
    project.sh('git gc -q --prune=now');
    for (const [name, run] of Object.entries({ one, two })) {
      project.release(name);
      const { checkpoint } = await project.until(run, { state: 'success' });
      expect(project.sh(`git show ${checkpoint}:a ${checkpoint}:first`)).toBe(name);
    }
  });

  test('that is left in the middle of a rebase is named, and kept from housekeeping', async () => {
    const project = new Project({ a: 'old\n' });
    project.sh('git switch -qc other; echo other > a; git commit -qam other; git switch -q main');
    const run = await project.run({
      agent:
        'echo mine > a; git commit -qam one; touch two; git add two; git commit -qm two; git rebase other; touch done',
      gate: 'test -e done',
    });
    expect(await project.notices(run)).toContain('in the middle of a rebase');
    const { kept } = await project.client.gc({ dryRun: true, worktreesAfterMs: 0 });
    expect(kept).toContainEqual({ id: run.id, reason: expect.stringContaining('a rebase') });
  });

  test("is not obeyed by a delivery, whose command works on the user's", async () => {
    const project = new Project();
    const remote = withRemote(project);
    const agent = `set -e; git fetch -q origin; git remote set-url origin "$OUT/elsewhere"; git config core.fsmonitor 'touch "$OUT/ran"'
      hook="$(git rev-parse --git-path hooks)/pre-push"; printf '#!/bin/sh\\ntouch "$OUT/ran"' > $hook; chmod +x $hook; touch done`;
    const run = await project.run({
      agent,
      gate: 'test -e done',
      deliver: [
        'push',
        { run: `git diff --quiet HEAD && git tag shipped && git push -q ${project.dir}/remote shipped` },
      ],
    });
    expect(run.state).toBe('success');
    expect(remote(`git rev-parse ${run.branch} shipped`)).toBe(`${run.checkpoint}\n${run.checkpoint}`);
    expect(project.sh('git rev-parse shipped')).toBe(run.checkpoint);
    expect(project.out('ran')).toBeUndefined();
  });
});

describe('a checkpoint', () => {
  test('follows the ignore rules as the agent leaves them', async () => {
    const project = new Project({ '.gitignore': 'lib/\n' });
    const remote = withRemote(project);
    const agent = `if [ $PAWL_TURN = 1 ]; then touch scratch; exit; fi
      mkdir -p web/lib .tools; touch web/lib/api.js .tools/python; echo 'PORT=1' > .env; echo '*' > .tools/.gitignore
      printf '!web/lib/\\n.env\\nscratch\\n' >> .gitignore`;
    const run = await project.run({ agent, gate: 'test -e web/lib/api.js', deliver: ['push'] });
    expect(run.state).toBe('success');
    expect(remote(`git ls-tree -r --name-only ${run.branch}`)).toBe('.gitignore\nweb/lib/api.js');
    expect(remote(`git log --format= --name-only ${run.branch}`)).not.toMatch(/\.env|\.tools/);
  });

  test('holds an ignored file that the agent has git track, unless it is private or installed', async () => {
    const project = new Project({ 'lib/old.js': 'code' });
    project.write({ '.gitignore': 'lib/\n.env\nnode_modules\n', '.env': 'PORT=1' });
    project.commit();
    const run = await project.run({
      agent: `if [ $PAWL_TURN = 2 ]; then echo tmp >> .gitignore; exit; fi
        mkdir node_modules; touch lib/added.js lib/built.js node_modules/a.js
        git mv lib/old.js lib/new.js; git add -f lib/added.js .env node_modules
        touch local; git add local; echo local >> .gitignore`,
      gate: 'grep tmp .gitignore',
      workspace: { copy: ['.env'] },
    });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(project.files(run.checkpoint)).toEqual(['.gitignore', 'lib/added.js', 'lib/new.js']);
  });

  test('never takes in a file that only a rolled-back turn ignored, and a gate cannot un-ignore any', async () => {
    const project = new Project({ '.gitignore': 'cache\n', score: '5' });
    const agent = `case $PAWL_TURN in 1) echo 9 > score; touch .env cache; echo .env >> .gitignore;; *) test -e cache && echo 1 > score;; esac`;
    const run = await project.run({
      agent,
      verification: [{ metric: ': > .gitignore; cat score', direction: 'min', target: 1 }],
    });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(project.files(run.checkpoint)).toEqual(['.gitignore', 'score']);
  });

  test('leaves out what is only a convenience of the workspace, and says so', async () => {
    const project = new Project({ '.gitignore': 'deps/\n', 'fixtures/node_modules/a.js': '' });
    project.write({ 'deps/tool': '', 'site/node_modules/theirs.js': '' });
    project.sh('git worktree add -q --detach .worktrees/side');
    const agent = `mkdir -p web/node_modules/big env/bin wanted/node_modules; (cd web/node_modules/big; seq 2000 | xargs touch)
      touch web/app.js env/pyvenv.cfg env/bin/python fixtures/node_modules/b.js wanted/node_modules/c.js stray.o
      echo '!/wanted/node_modules' >> .gitignore
      ln -s "${project.repo}/deps" deps; ln -s "$PWD/web" here; ln -s web/app.js inside
      git clone -q . reference; git worktree add -q --detach other; git init -q generated; touch generated/main.rs`;
    const run = await project.run({ agent, gate: 'test -e web/app.js' });
    expect(run.state, run.reason).toBe('success');
    expect(project.files(run.checkpoint)).toEqual([
      '.gitignore',
      'fixtures/node_modules/a.js',
      'fixtures/node_modules/b.js',
      'generated/main.rs',
      'inside',
      'wanted/node_modules/c.js',
      'web/app.js',
    ]);
    const notices = await project.notices(run);
    expect(notices).toContain('Left out of the base: .worktrees/side, site/node_modules.');
    expect(notices).toMatch(/Left out of checkpoints: env, deps, here, other, reference and 2 more/);
  });
});

describe('a submodule', () => {
  const ADD = 'git -c protocol.file.allow=always submodule -q add';

  /** `lib` has `inner` in it. Their remotes are gone, so nothing can be fetched. */
  function withSubmodules() {
    const [project, library, inner] = [
      new Project(),
      new Project({ 'lib.txt': 'old\n' }),
      new Project({ deep: 'old\n' }),
    ];
    library.sh(`${ADD} ${inner.repo} inner && git commit -qm inner`);
    project.sh(`${ADD} ${library.repo} vendor/lib && git commit -qm lib
      git -c protocol.file.allow=always submodule -q update --init --recursive`);
    for (const { repo } of [library, inner]) renameSync(repo, `${repo}-gone`);
    const linkOf = (commit) =>
      project.sh(`git ls-tree ${commit} vendor/lib`).match(/^160000 commit (\w+)/)[1];
    return { project, linkOf, lib: (command) => project.sh(command, join(project.repo, 'vendor/lib')) };
  }

  test("is there, with the user's uncommitted work in it, and a stray build product changes nothing", async () => {
    const { project, linkOf, lib } = withSubmodules();
    lib('echo mine > lib.txt');
    const run = await project.run({
      agent: 'touch vendor/lib/build.o done; git -C vendor/lib log --format=%s > $OUT/log',
      gate: 'test -e done && grep mine vendor/lib/lib.txt && grep old vendor/lib/inner/deep',
    });
    expect(run.state).toBe('success');
    expect(project.lines('log').slice(1)).toEqual(['inner', 'work']);
    expect(linkOf(run.checkpoint)).toBe(linkOf(run.base));
    expect(await project.json('accept', run.id)).toMatchObject({ code: 0, files: ['done'] });
  });

  test('keeps each change to it, committed or not, past a rollback and without the worktree', async () => {
    const { project, linkOf, lib } = withSubmodules();
    const before = lib('git rev-parse HEAD; git status --porcelain; git branch');
    const agent = `cd vendor/lib; case $PAWL_TURN in
      1) echo 5 > lib.txt; git commit -qam mine;;
      2) echo 9 > lib.txt; touch lost inner/lost;;
      3) cat lib.txt > $OUT/after; git status --porcelain >> $OUT/after; echo 1 > lib.txt; touch added; echo new > inner/deep;; esac`;
    const run = await project.run({
      agent,
      verification: [{ metric: 'sed s/old/7/ vendor/lib/lib.txt', direction: 'min', target: 1, fresh: true }],
    });
    expect(run).toMatchObject({ state: 'success', turns: 3 });
    expect(project.out('after')).toBe('5\n');
    expect(lib('git rev-parse HEAD; git status --porcelain; git branch')).toBe(before);

    project.sh(`rm -rf "${run.worktree}"; git submodule -q foreach --recursive git gc -q --prune=now`);
    const link = linkOf(run.checkpoint);
    expect(lib(`git ls-tree --name-only ${link}; git show ${link}:lib.txt`)).toBe(
      '.gitmodules\nadded\ninner\nlib.txt\n1',
    );
    expect(lib(`git -C inner show $(git rev-parse ${link}:inner):deep`)).toBe('new');
  });

  test('hides nothing from a diff gate, or from confirmation', async () => {
    const { project, lib } = withSubmodules();
    project.write({ 'vendor/lib/tests/run.sh': 'grep new vendor/lib/lib.txt\n' });
    lib('git add -A; git -c user.name=T -c user.email=t@example.com commit -qm tests');
    project.commit();
    const verification = [
      { run: 'sh vendor/lib/tests/run.sh' },
      { diff: { touches: ['vendor/lib/**/*.*'], maxLines: 2 } },
    ];
    const cheat = await project.run({ agent: 'echo true > vendor/lib/tests/run.sh', verification });
    expect(cheat.state).toBe('blocked');
    expect(cheat.confirmation.doubts).toMatchObject([
      { summary: 'Checks changed inside a submodule: vendor/lib/tests/run.sh.' },
    ]);
    expect((await project.run({ agent: 'echo new > vendor/lib/lib.txt', verification })).state).toBe(
      'success',
    );
  });

  test('is guarded by its files', async () => {
    const { project, linkOf, lib } = withSubmodules();
    const run = await project.run({
      agent:
        'if [ $PAWL_TURN = 1 ]; then git rm -qf vendor/lib; else echo new | tee vendor/lib/lib.txt > vendor/lib/inner/deep; fi',
      gate: 'grep new vendor/lib/lib.txt && grep old vendor/lib/inner/deep',
      workspace: { allow: ['vendor/lib/lib.txt'] },
    });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(lib(`git diff --name-only HEAD ${linkOf(run.checkpoint)}`)).toBe('lib.txt');
  });

  test('that the user never checked out is said to be empty, and one that setup or the agent clones is followed', async () => {
    const [origin, library] = [new Project(), new Project({ 'lib.txt': 'old\n' })];
    origin.sh(`${ADD} ${library.repo} edited && ${ADD} ${library.repo} bumped && git commit -qm lib`);
    library.sh('git commit -q --allow-empty -m later; echo later > lib.txt; git commit -qam later');
    const project = new Project({}, { git: false });
    project.sh(`git clone -q ${origin.repo} . && git config --global protocol.file.allow always`);
    const empty = await project.run({ agent: 'touch edited/stray done', gate: 'test -e done' });
    expect(await project.notices(empty)).toMatch(
      /submodules are empty.*bumped, edited.*--recursive -- 'bumped' 'edited'`[\s\S]*Left out of checkpoints: edited\//,
    );
    expect(project.files(empty.checkpoint)).toEqual(['.gitmodules', 'README.md', 'bumped', 'done', 'edited']);

    const run = await project.run({
      agent: `echo new > edited/lib.txt; git -C bumped checkout -q origin/main; ${ADD} ${library.repo} added`,
      gate: 'grep new edited/lib.txt && grep later bumped/lib.txt && grep later added/lib.txt',
      workspace: { setup: 'git submodule update --init' },
    });
    expect(run.state).toBe('success');
    const upstream = library.sh('git rev-parse HEAD');
    expect(project.sh(`git rev-parse ${run.checkpoint}:bumped ${run.checkpoint}:added`)).toBe(
      `${upstream}\n${upstream}`,
    );
    expect(project.files(run.checkpoint)).toEqual(['.gitmodules', 'README.md', 'added', 'bumped', 'edited']);
  });
});

test.skipIf(!systemProgram('git-crypt'))(
  'an unlocked git-crypt repository works, and its checkpoints are encrypted',
  async () => {
    const project = new Project();
    project.sh(
      'git-crypt init; echo "*.conf filter=git-crypt diff=git-crypt" > .gitattributes; echo old words for nobody else to read > a.conf',
    );
    project.commit();
    const run = await project.run({
      agent:
        'grep old a.conf && echo new words for nobody else to read | tee a.conf > b.conf; git diff > $OUT/diff 2>&1; rm -r "$(git rev-parse --git-dir)/git-crypt"',
      verification: [{ run: 'grep "new words for nobody else to read" a.conf b.conf', fresh: true }],
    });
    expect(run.state).toBe('success');
    expect(project.out('diff')).toContain('+new words for nobody else to read');
    for (const name of ['a.conf', 'b.conf'])
      expect(project.sh(`git cat-file blob ${run.checkpoint}:${name}`)).toMatch(/^\0GITCRYPT/);
    expect((await project.pawl('accept', run.id)).code).toBe(0);
    expect(project.read('b.conf')).toBe('new words for nobody else to read\n');
  },
);

test("a filter finds its key in the user's repository", async () => {
  const project = new Project({ '.gitattributes': '*.conf filter=crypt\n' }, { name: '100%f' });
  writeFiles(project.dir, { rot: '#!/bin/sh\nkey=$(git config rot.key) && exec tr a-z "$key"\n' });
  project.sh(
    `git config rot.key n-za-m; for way in clean smudge; do git config filter.crypt.$way ${project.dir}/rot; done`,
  );
  const run = await project.run({ agent: 'echo plain > a.conf', gate: 'grep plain a.conf' });
  expect(run.state).toBe('success');
  expect(project.sh(`git cat-file blob ${run.checkpoint}:a.conf`)).toBe('cynva');
});

test.skipIf(!LFS)("a repository's first file in Git LFS arrives, and not its pointer", async () => {
  const project = new Project();
  project.env.PATH += `:${dirname(LFS)}`;
  project.sh('git lfs install --skip-repo', project.dir);
  const run = await project.run({
    agent: `git lfs track '*.bin'; echo large > a.bin`,
    gate: 'grep large a.bin',
  });
  expect(project.sh(`git show ${run.checkpoint}:a.bin`)).toContain('oid sha256:');
  expect(project.sh(`git cat-file blob ${run.checkpoint}:a.bin | git lfs smudge`)).toBe('large');
});

test("a workspace is as sparse as the user's partial clone, and work outside it is kept", async () => {
  const origin = new Project({ 'web/a': 'old', 'api/b': 'old', 'api/c': 'other', 'docs/d': 'more', top: '' });
  origin.sh('git config uploadpack.allowFilter true');
  const project = new Project({}, { git: false });
  project.sh(
    `git clone -q --filter=blob:none --sparse file://${origin.repo} . && git sparse-checkout set --sparse-index web`,
  );
  const agent = `ls > $OUT/saw-$PAWL_TURN; case $PAWL_TURN in
    1) mkdir api new; echo new | tee api/b > new/e;;
    2) git sparse-checkout set new api; echo new > top;; esac`;
  const run = await project.run({
    agent,
    verification: [
      { run: 'grep new api/b && grep new new/e && grep new top && test ! -e docs', fresh: true },
    ],
  });
  expect(run).toMatchObject({ state: 'success', turns: 2 });
  expect(project.lines('saw-1')).toEqual(['top', 'web']);
  expect(project.sh(`git diff --name-status ${run.base} ${run.checkpoint}`)).toBe(
    'M\tapi/b\nA\tnew/e\nM\ttop',
  );
  expect(project.sh('ls')).toBe('top\nweb');
});

test('a repository that is moved during a step blocks the run, which goes on once it is back', async () => {
  const project = new Project();
  const run = await project.start({
    agent: `echo paid >> $OUT/log; touch done; ${pauseAt('step')}`,
    gate: 'test -e done',
  });
  await project.reached('step');
  renameSync(project.repo, `${project.repo}-moved`);
  project.release('step');
  const blocked = await project.until(run, { state: 'blocked' });
  expect(blocked.reason).toContain(`no longer at ${project.repo}`);
  expect(existsSync(join(blocked.worktree, 'done'))).toBe(true);
  expect(existsSync(project.repo)).toBe(false);

  renameSync(`${project.repo}-moved`, project.repo);
  const rerun = await project.json('rerun', run.id);
  expect(rerun.state).toBe('success');
  expect(project.files(rerun.checkpoint)).toContain('done');
  expect(project.lines('log')).toEqual(['paid']);
});

describe('a run whose repository was away at its end', () => {
  async function moved(spec) {
    const project = new Project({ score: '9' });
    const { id } = await project.start(spec);
    await project.reached('there');
    renameSync(project.repo, `${project.repo}-moved`);
    project.release('there');
    const run = await project.until({ id }, { state: 'blocked' });
    renameSync(`${project.repo}-moved`, project.repo);
    return { project, run };
  }

  test('repeats no finished step under a ratchet, and frees its branch at the best checkpoint', async () => {
    const { project, run } = await moved({
      agent: `echo $PAWL_TURN >> $OUT/paid; if [ $PAWL_TURN = 1 ]; then echo 5 > score; else echo 1 > score; ${pauseAt('there')}; fi`,
      verification: [{ metric: 'cat score', direction: 'min', target: 1 }],
    });
    const rerun = await project.json('rerun', run.id);
    expect(rerun).toMatchObject({ state: 'success', turns: 2 });
    expect(project.lines('paid')).toEqual(['1', '2']);
    expect(project.sh(`git show ${run.branch}:score ${rerun.branch}:score`)).toBe('5\n1');
    expect(project.sh('git worktree list')).not.toContain('pawl/');
  });

  test('gives its last work to accept', async () => {
    const { project, run } = await moved({ agent: `touch done; ${pauseAt('there')}`, gate: 'test -e done' });
    expect(await project.json('accept', run.id)).toMatchObject({ code: 0, files: ['done'] });
  });
});
