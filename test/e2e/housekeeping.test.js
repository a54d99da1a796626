import { expect, test } from 'vitest';
import { Project } from '../support/project.js';

const PRUNE = 'git reflog expire --expire=now --all; git gc -q --prune=now';
const writes = (name, more) => ({ agent: `echo "$PAWL_TURN" >> ${name}`, gate: `test -e ${name}`, ...more });
const ids = (...runs) => runs.map(({ id }) => id).sort();
const branchesOf = (project) =>
  project.sh("git for-each-ref --format='%(refname:lstrip=3)' refs/heads/pawl").split('\n').filter(Boolean);

test('branches leave once they are settled or old, unless a person has them, and their runs still work', async () => {
  const project = new Project(undefined, { ownService: true });
  const [accepted, byHand, waiting, moved, checkedOut] = await Promise.all(
    ['a', 'b', 'c', 'd', 'e'].map((name) => project.json('run', project.spec(writes(name), `${name}.yaml`))),
  );
  const empty = await project.run({ agent: 'true', gate: 'true' });
  const short = await project.run(writes('f', { gate: 'grep -qx 2 f', stop: { maxTurns: 1 } }));
  project.sh(`git merge -q ${byHand.branch}
    git branch -f ${moved.branch} "$(git commit-tree -p ${moved.branch} -m mine ${moved.branch}^{tree})"
    git worktree add -q "$OUT/mine" ${checkedOut.branch}`);
  await project.json('accept', accepted.id);

  const settled = ids(accepted, byHand, empty);
  expect((await project.json('gc', '--dry-run')).branches.sort()).toEqual(settled);
  expect(await project.client.status(byHand.id)).toMatchObject({ branch: byHand.branch, accepted: null });
  expect((await project.json('gc', '--older-than', '1h')).branches).toEqual([]);
  expect((await project.json('gc')).branches.sort()).toEqual(settled);
  expect(branchesOf(project)).toEqual(ids(waiting, moved, checkedOut, short));
  expect(await project.client.status(byHand.id)).toMatchObject({ branch: null, accepted: { how: 'hand' } });

  project.sh(`git checkout -q ${short.branch}`);
  const { stdout } = await project.pawl('gc', '--branches-older-than', '0');
  expect(branchesOf(project)).toContain(short.id);
  project.sh('git checkout -q -');
  await project.json('gc', '--branches-older-than', '0');
  expect(stdout).toContain(`Removed the branch of ${waiting.id}.`);
  expect(branchesOf(project)).toEqual(ids(moved, checkedOut));
  project.sh(PRUNE);
  expect((await project.pawl('diff', accepted.id)).stdout).toContain('+++ b/a');
  expect(await project.json('accept', waiting.id)).toMatchObject({ files: ['c'] });
  expect(await project.json('rerun', short.id, '--max-turns', '2')).toMatchObject({
    state: 'success',
    turns: 2,
  });
});

test('forgetting frees what the refs held, and drops no work that is unaccepted or unsaved unless told to', async () => {
  const project = new Project(undefined, { ownService: true });
  project.sh('head -c 300000 /dev/urandom > dump');
  const dump = project.sh('git hash-object dump').trim();
  const first = await project.run(writes('a', { gate: 'grep -qx 2 a', stop: { maxTurns: 1 } }));
  const rerun = await project.json('rerun', first.id, '--max-turns', '2');
  project.sh('rm dump');
  const [waiting, edited] = [await project.run(writes('b')), await project.run(writes('c'))];
  project.sh('echo mine > mine.txt', edited.worktree);

  expect((await project.pawl('gc', '--unaccepted')).stderr).toContain('--forget 30d');
  expect(await project.json('gc', '--forget', '0')).toMatchObject({
    forgotten: [],
    remembered: { length: 3 },
  });
  await project.json('accept', rerun.id);
  expect((await project.json('gc', '--forget', '1h')).forgotten).toEqual([]);
  expect((await project.json('gc', '--forget', '0', '--dry-run')).forgotten.sort()).toEqual(
    ids(first, rerun),
  );
  project.sh(`${PRUNE}; git cat-file -e ${dump}`);

  const { stdout } = await project.pawl('gc', '--forget', '0');
  expect(stdout).toContain(`Forgot ${first.id}.`);
  expect(stdout).toMatch(new RegExp(`Not forgotten: .*${waiting.id}.* never accepted`));
  expect(ids(...(await project.json('list')))).toEqual(ids(waiting, edited));
  expect(project.sh(`${PRUNE}; git cat-file -e ${dump} || echo freed`).trim()).toBe('freed');
  expect((await project.pawl('diff', waiting.id)).stdout).toContain('+++ b/b');

  expect(await project.json('gc', '--forget', '0', '--unaccepted')).toMatchObject({
    forgotten: [waiting.id],
    remembered: [{ id: edited.id, reason: expect.stringContaining('mine.txt') }],
  });
  expect(project.sh('git for-each-ref')).not.toContain(waiting.id);
  expect((await project.pawl('status', waiting.id)).stderr).toContain("No run's id starts with");
});

test('forgetting frees what its refs in submodules held, except commits that the user has taken', async () => {
  const project = new Project(undefined, { ownService: true });
  const [library, inner] = [new Project(), new Project()];
  const git = 'git -c protocol.file.allow=always';
  library.sh(`${git} submodule -q add ${inner.repo} inner && git commit -qm inner`);
  project.sh(`${git} submodule -q add ${library.repo} vendor/lib; ${git} submodule -q add ${inner.repo} gone
    git clone -q ${inner.repo} embedded; ${git} submodule -q add ${inner.repo} embedded
    # This hides a submodule's change from git's diffs, and must not from Pawl's.
    for name in vendor/lib gone embedded; do git config -f .gitmodules submodule.$name.ignore all; done
    git commit -qam modules; ${git} submodule -q update --init --recursive`);
  const stores = {
    'vendor/lib': '.git/modules/vendor/lib',
    'vendor/lib/inner': '.git/modules/vendor/lib/modules/inner',
    gone: '.git/modules/gone',
    embedded: 'embedded/.git',
  };
  const inStore = (path, command) =>
    project.sh(`export GIT_DIR=$PWD/${stores[path]} GIT_WORK_TREE=$PWD; ${command}`);
  const writing = (name, ...paths) => {
    const files = paths.map((path) => `${path}/${name}`).join(' ');
    return project.run({ agent: `echo ${name} | tee ${files}`, gate: `cat ${files}` });
  };
  const holders = (name) => {
    const blob = project.sh(`echo ${name} | git hash-object --stdin`);
    const has = (path) => inStore(path, `${PRUNE}; git cat-file -t ${blob} || true`) === 'blob';
    return Object.keys(stores).filter(has);
  };

  project.sh('echo dump > vendor/lib/dump');
  const dropped = await writing('dropped', ...Object.keys(stores));
  project.sh('rm vendor/lib/dump');
  const merged = await writing('merged', 'vendor/lib/inner');
  const accepted = await writing('accepted', 'embedded');
  // Only the link in a commit needs the one, behind a commit with an old date. Only a detached HEAD has the other.
  project.sh(`git merge -q ${merged.branch}; git rm -q gone
    GIT_COMMITTER_DATE=2001-01-01T00:00:00 git commit -qm old; git reflog expire --expire=now --all`);
  await project.json('accept', accepted.id);

  expect((await project.json('gc', '--forget', '0')).forgotten.sort()).toEqual(ids(merged, accepted));
  project.sh('git -C embedded checkout -q main');
  expect(holders('dropped')).toEqual(Object.keys(stores));
  expect(holders('dump')).toEqual(['vendor/lib']);
  expect((await project.pawl('diff', dropped.id)).stdout).toMatch(/^\+Subproject commit.*^\+dropped/ms);

  expect(await project.json('gc', '--forget', '0', '--unaccepted')).toMatchObject({
    forgotten: [dropped.id],
  });
  expect(['dropped', 'dump', 'merged', 'accepted'].map(holders)).toEqual([
    [],
    [],
    ['vendor/lib/inner'],
    ['embedded'],
  ]);
  project.sh('git submodule -q update --no-fetch --recursive');
  expect(project.read('vendor/lib/inner/merged')).toBe('merged\n');
});

test("what a loop's next run counts from is not forgotten", async () => {
  const project = new Project(undefined, { ownService: true });
  const run = await project.run(writes('a', { stop: { perDay: { maxRuns: 1 } } }));
  const reading = await project.run(
    writes('b', { name: 'reading', goal: 'Cover all since {{ lastSuccess.commit }}.' }),
  );
  const { forgotten, remembered } = await project.json('gc', '--forget', '0', '--unaccepted');
  expect([forgotten, remembered]).toMatchObject([
    [],
    [
      { id: reading.id, reason: expect.stringContaining('last success') },
      { id: run.id, reason: expect.stringContaining('limits for the day') },
    ],
  ]);
});
