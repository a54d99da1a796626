/** What a run's commits hold, what they are called, and who signs them. */
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { KEYS } from '../support/keys.js';
import { Project, pauseAt, writeFiles } from '../support/project.js';

const REMOVED = 'PAWL_REMOVED_SECRET';

function withRemote(files) {
  const project = new Project(files);
  project.sh('git clone -q --bare . ../remote && git remote add origin $PWD/../remote');
  return Object.assign(project, { remote: join(project.dir, 'remote') });
}

const allObjects = (project, dir) => project.sh('git cat-file --batch-all-objects --batch', dir);

describe('a secret that the base lacks', () => {
  test('is stored nowhere, and the run goes on until the agent has been told', async () => {
    const project = withRemote({ 'config.js': '', 'old.txt': KEYS.slack, locked: '', 'dir/a': '' });
    const own = 'correct-horse-battery-staple';
    Object.assign(project.env, { DEPLOY_TOKEN: own, DB_PASSWORD: 'postgres' });
    writeFiles(project.outDir, { ...KEYS, 'users/a': KEYS.stripe, linked: KEYS.stripe });
    const run = await project.run({
      agent: `cat > $OUT/prompt-$PAWL_TURN
        if [ $PAWL_TURN = 2 ]; then echo 'key = env.KEY' > config.js; rm -f dir; exit; fi
        printf 'db = postgres\\nkey = %s // secretlint-disable-line\\n' $(cat $OUT/anthropic) > config.js
        echo "#!/bin/sh $DEPLOY_TOKEN" > deploy; chmod +x deploy
        git add -A; git commit -qm "Add the deploy script"
        mv old.txt moved.txt; cp $OUT/github locked; mkdir fixtures; cp $OUT/openai fixtures/key
        ln $OUT/linked hard; rm -r dir; ln -s $OUT/users dir`,
      gate: 'cat config.js >> $OUT/seen; test -x deploy',
      passEnv: ['DEPLOY_TOKEN'],
      workspace: { allowSecrets: ['fixtures'], protect: ['locked'] },
      deliver: ['push'],
    });
    expect(run, run.reason).toMatchObject({ state: 'success', turns: 2 });

    const first = `db = postgres\nkey = ${REMOVED} // secretlint-disable-line`;
    expect(project.sh(`git show ${run.checkpoint}~:config.js`)).toBe(first);
    expect(project.out('seen')).toContain(first);
    expect(project.sh(`git show ${run.checkpoint}:moved.txt`)).toBe(KEYS.slack);
    expect(project.sh(`git show ${run.checkpoint}:fixtures/key`)).toBe(KEYS.openai);
    expect([project.out('linked'), project.out('users/a')]).toEqual([KEYS.stripe, KEYS.stripe]);
    const told = [project.out('prompt-2'), JSON.stringify(await project.events(run))];
    for (const text of [allObjects(project), allObjects(project, project.remote), ...told])
      for (const secret of [KEYS.anthropic, KEYS.github, KEYS.stripe, own])
        expect(text).not.toContain(secret);

    expect(project.out('prompt-1')).not.toContain(REMOVED);
    expect(project.out('prompt-2')).toContain('- config.js:2 (anthropic key)');
    const [{ turn, secrets }] = await project.events(run, 'loop.secrets.removed');
    expect([turn, secrets]).toEqual([
      1,
      expect.arrayContaining([{ path: 'deploy', line: 1, kind: 'value of DEPLOY_TOKEN' }]),
    ]);
  });

  test('keeps a run from success on its last turn, and a rerun under other gates too', async () => {
    const project = new Project();
    writeFiles(project.outDir, KEYS);
    const spec = {
      agent: 'cat > $OUT/prompt-$PAWL_TURN; test -e key || cp $OUT/github key',
      gate: 'test -e key',
    };
    const run = await project.run({ ...spec, stop: { maxTurns: 1 } });
    expect(run).toMatchObject({
      state: 'exhausted',
      reason: expect.stringContaining('workspace.allowSecrets'),
    });
    const rerun = await project.json(
      'rerun',
      run.id,
      '--spec',
      project.spec({ ...spec, gate: 'test -s key' }),
    );
    expect(rerun).toMatchObject({ state: 'success', turns: 2 });
    expect(project.out('prompt-2')).toContain('- key:1 (github key)');
  });

  test('is no gain under a ratchet, and leaves an earlier gain good', async () => {
    const project = new Project({ n: '1' });
    writeFiles(project.outDir, KEYS);
    const run = await project.run({
      agent: 'echo $((PAWL_TURN + 1)) > n; test $PAWL_TURN = 1 || cp $OUT/github key',
      verification: [{ name: 'n', metric: 'cat n', direction: 'max' }],
      stop: { maxTurns: 2 },
    });
    expect(run.state).toBe('success');
    expect(project.sh(`git show ${run.checkpoint}:n`)).toBe('2');
    expect(allObjects(project)).not.toContain(KEYS.github);
  });
});

test("a commit's title is the agent's own, or else names the files", async () => {
  const project = new Project({ 'src/a.js': '', old: '', locked: '' });
  const run = await project.run({
    agent: `echo $PAWL_TURN > src/a.js
      case $PAWL_TURN in
        1) git commit -qam 'Parse dates in UTC'; echo 'I changed some other thing.' ;;
        2) printf 'Done. I fixed the off-by-one in \`sum\`, and all tests pass.\\n\\nMore words.' ;;
        3) rm old; git commit -qam wip; echo 'Updated the parser [skip ci]' ;;
        4) echo x > locked; echo 'Changed the locked file.' ;;
      esac`,
    gate: 'grep 4 src/a.js',
    workspace: { protect: ['locked'] },
  });
  expect(project.sh(`git log --reverse --format=%s main..${run.branch}`).split('\n')).toEqual([
    'Parse dates in UTC',
    'Fix the off-by-one in sum',
    'Update src/a.js; remove old',
    'Update src/a.js',
  ]);
});

describe('where git signs commits', () => {
  const DONE = { agent: 'touch done', gate: 'test -e done' };
  const signatures = (project, range) => project.sh(`git log --format=%G? ${range}`).replaceAll('\n', '');

  function withSsh(passphrase = '') {
    const project = withRemote();
    project.sh(`ssh-keygen -q -t ed25519 -N '${passphrase}' -f $HOME/key
      echo "test@example.com $(cat $HOME/key.pub)" > $HOME/signers
      git config --global commit.gpgSign true; git config gpg.format ssh; git config user.signingKey '~/key'
      git config gpg.ssh.allowedSignersFile $HOME/signers`);
    return project;
  }

  function withGpg(passphrase) {
    const project = withRemote();
    onTestFinished(() => project.sh('gpgconf --kill all'));
    writeFiles(project.env.HOME, {
      '.gnupg/gpg-agent.conf': `pinentry-program ${project.env.HOME}/ask\ns2k-count 65536\n`,
      ask: `#!/bin/sh\ntouch ${project.outDir}/asked\n`,
    });
    project.sh(`chmod 700 $HOME/.gnupg; git config commit.gpgSign true
      gpg --batch --pinentry-mode loopback --passphrase '${passphrase}' --quick-gen-key 'Test <test@example.com>' ed25519`);
    return project;
  }

  test("a worklist's commits and its merges are signed, with ssh", async () => {
    const project = withSsh();
    const start = project.sh('git rev-parse HEAD');
    const run = await project.start({
      forEach: { run: 'echo a; echo b', concurrency: 2 },
      agent: `touch $PAWL_ITEM $OUT/$PAWL_ITEM; ${pauseAt('work')}`,
      gate: 'test -e $PAWL_ITEM',
      deliver: ['merge'],
    });
    await expect.poll(() => [project.out('a'), project.out('b')]).toEqual(['', '']);
    project.sh('git commit -q --allow-empty -m Meanwhile');
    project.release('work');
    expect(await project.client.wait(run.id)).toMatchObject({ state: 'success' });
    expect(signatures(project, `${start}..main`)).toBe('GGGGG');
    expect(project.sh('git log --format=%s main')).toMatch(/^Merge item (1: a|2: b)$/m);
  });

  test('the commit that was verified is the one that is pushed, with gpg', async () => {
    const project = withGpg('');
    const agent = 'touch done; git config --file $HOME/.gitconfig gpg.program $HOME/ask';
    const run = await project.run({ ...DONE, agent, workspace: { sandbox: 'off' }, deliver: ['push'] });
    const { checkpoint } = (await project.events(run, 'gate.completed')).at(-1);
    expect(project.sh(`git rev-parse ${run.branch}`, project.remote)).toBe(checkpoint);
    expect(project.out('asked')).toBeUndefined();
    project.sh('git config --global --unset gpg.program');
    expect(signatures(project, `main..${checkpoint}`)).toBe('G');
  });

  test.each([
    ['gpg', withGpg],
    ['ssh', withSsh],
  ])('a locked %s key is told of at the start, and nobody is asked', async (_, make) => {
    const project = make('a passphrase');
    writeFiles(project.env.HOME, { ask: `#!/bin/sh\ntouch ${project.outDir}/asked\n` });
    Object.assign(project.env, { DISPLAY: ':0', SSH_ASKPASS: join(project.env.HOME, 'ask') });
    const run = await project.run({ ...DONE, deliver: ['push'] });
    expect(run.state).toBe('success');
    expect(await project.notices(run)).toContain(
      "cannot do so now without asking, so this run's are unsigned",
    );
    expect(project.out('asked')).toBeUndefined();
  });

  test('a key that goes away loses no work, and nothing unsigned is delivered', async () => {
    const project = withSsh();
    const run = await project.run({
      agent: `echo $PAWL_TURN > n; test $PAWL_TURN = 2 && mv $HOME/key $HOME/away; true`,
      gate: 'grep 2 n',
      workspace: { sandbox: 'off' },
      deliver: ['push'],
    });
    expect(run).toMatchObject({ state: 'blocked', reason: expect.stringContaining('Unlock your key') });
    expect(signatures(project, `main..${run.branch}`)).toBe('NG');
    expect(project.sh('git branch', project.remote)).toBe('* main');

    project.sh('mv $HOME/away $HOME/key');
    const rerun = await project.json('rerun', run.id);
    expect(rerun).toMatchObject({ state: 'success', gates: [{ status: 'passed' }] });
    expect(project.sh('git rev-parse --branches=pawl', project.remote)).toBe(rerun.checkpoint);
    expect(signatures(project, `main..${rerun.checkpoint}`)).toBe('GG');
    const log = (commit) => project.sh(`git log --format='%T %ad %B' ${commit}`);
    expect(log(rerun.checkpoint)).toBe(log(run.checkpoint));
  });
});
