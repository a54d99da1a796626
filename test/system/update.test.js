/** Updates of a real checkout: what arrives, what is refused, and what a failure at any step leaves. */
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Home } from '../../src/protocol/home.ts';
import { planAccept, planFastForward } from '../../src/system/git/arrival.ts';
import { wholeDiff } from '../../src/system/git/module-changes.ts';
import { updateCheckout } from '../../src/system/git/update.ts';
import { bareEnvironment, systemProgram } from '../support/environment.js';
import { scratchDir } from '../support/project.js';

/** `text FILE` writes nine lines, and `put FILE LINE TEXT` replaces one. */
const TOOLS = `set -e
  text() { for f; do mkdir -p "$(dirname "$f")"; seq 9 | sed "s|^|$f |" > "$f"; done; }
  put() { sed "$2s/.*/$3/" "$1" > "$HOME/put"; cat "$HOME/put" > "$1"; }
  save() { git add -A; git commit -qm work --allow-empty; }
`;
const EVERYTHING = `find . -name .git -prune -o -print | LC_ALL=C sort | while read -r f; do
  ls -ld "$f" | cut -c1-10; echo "$f"; if [ -L "$f" ]; then readlink "$f"; elif [ -f "$f" ]; then cat "$f"; fi; done
  git rev-parse HEAD; git ls-files -st; find .git -name '*.lock'`;

/** A checkout at the commit that `base` makes, and a commit on top of it that `work` makes. */
function checkout(base, work) {
  const dir = scratchDir();
  const root = join(dir, 'repo');
  const env = bareEnvironment({ HOME: dir, GIT_OPTIONAL_LOCKS: '0' });
  const sh = (command, cwd = root) =>
    execFileSync('sh', ['-c', TOOLS + command], { cwd, env, stdio: 'pipe' })
      .toString()
      .trimEnd();
  fs.writeFileSync(
    join(dir, '.gitconfig'),
    '[user]\nname = A\nemail = a@example.com\n[protocol "file"]\nallow = always\n',
  );
  const [from, to] = sh(
    `{ git init -qb main repo; cd repo; ${base}; save; git checkout -qb run; ${work}; save; git checkout -q main; } >&2
    git rev-parse main run`,
    dir,
  ).split('\n');
  const by = { home: new Home(join(dir, 'home')), env, log: { warn() {} } };
  const repository = { gitDir: join(root, '.git'), checkout: root };
  const given = [repository, { from, to }, { runId: 'run', env }];
  return {
    dir,
    sh,
    to,
    state: (cwd) => sh(EVERYTHING, cwd),
    recover: (cwd = root) => updateCheckout(by, join(cwd, '.git'), async () => ({})),
    diff: () => wholeDiff(repository, { from, to }, 'full', env),
    plan: () => planAccept(...given),
    accept: () => updateCheckout(by, repository.gitDir, () => planAccept(...given)),
    merge: () =>
      updateCheckout(by, repository.gitDir, async () => {
        const { parts, obstacles } = await planFastForward(...given);
        const update = {
          reason: 'merge',
          checkout: root,
          parts,
          branch: { ref: 'refs/heads/main', from, to },
        };
        return { obstacles, update: obstacles.length > 0 ? undefined : update };
      }),
  };
}

/** Calls `before` ahead of each of Pawl's own writes, until the function that this gives is called. */
function watchWrites(before) {
  const names = ['rename', 'link', 'unlink', 'copyFile', 'symlink', 'writeFile', 'rmdir', 'truncate'];
  const real = Object.fromEntries(names.map((name) => [`${name}Sync`, fs[`${name}Sync`]]));
  for (const [name, call] of Object.entries(real))
    fs[name] = (...args) => {
      if (args.slice(0, 2).some((arg) => String(arg).includes('/repo/'))) before(name, String(args[1]));
      return call(...args);
    };
  const stop = () => {
    Object.assign(fs, real);
    syncBuiltinESMExports();
  };
  syncBuiltinESMExports();
  onTestFinished(stop);
  return stop;
}

/** Copies of the checkout as a kill would leave it, before each write that `when` picks. */
async function killedCopies(repo, work, when = () => true) {
  const copies = [];
  const stop = watchWrites((...write) => {
    if (!when(...write)) return;
    copies.push(join(repo.dir, `killed-${copies.length}`));
    execFileSync('cp', ['-a', join(repo.dir, 'repo'), copies.at(-1)]);
  });
  await work();
  stop();
  return copies;
}

describe.each(['accept', 'merge'])('%s', (verb) => {
  const mixed = () =>
    checkout(
      'text edited file folder/x; ln -s edited link',
      'put edited 1 run; chmod +x edited; rm -r file folder link; text file/y folder; ln -s folder link',
    );

  test('is whole or undone after a kill at any step', async () => {
    const repo = mixed();
    const before = repo.state();
    const copies = await killedCopies(repo, repo[verb]);
    const states = [];
    for (const copy of copies) {
      await repo.recover(copy);
      states.push(repo.state(copy));
    }
    expect([...new Set(states)]).toEqual([before, repo.state()]);
    expect(repo.sh('test -x edited; cat link file/y | wc -l; git add -A; git diff --cached run').trim()).toBe(
      '18',
    );
  });

  test('is undone when the disk fills at any step', async () => {
    const repo = mixed();
    const before = repo.state();
    let failures = 0;
    for (let done = false; !done; ) {
      let count = 0;
      const stop = watchWrites((name, to) => {
        if (/copyFile|rename/.test(name) && !to.includes('/index') && count++ === failures)
          throw new Error('ENOSPC');
      });
      const error = await repo[verb]().then(() => undefined, String);
      stop();
      done = !error;
      if (done) break;
      expect(error).toMatch(/nothing was merged.*ENOSPC/);
      expect(repo.state()).toBe(before);
      failures++;
    }
    expect(failures).toBeGreaterThan(7);
  });

  test('writes nothing through a link, or over an ignored file', async () => {
    const repo = checkout('text a', 'text lib/x .env');
    repo.sh('mkdir ../far; ln -s ../far lib; echo mine > .env; printf ".env\\nlib" > .git/info/exclude');
    const { conflicts, obstacles } = await repo[verb]();
    expect(obstacles ?? conflicts.map(({ copy }) => copy)).toEqual(
      verb === 'merge' ? ['.env', 'lib'] : ['.env~pawl', 'lib~pawl/x'],
    );
    expect(repo.sh('cat .env; ls ../far')).toBe('mine');
  });

  test.each(['assume-unchanged', 'skip-worktree'])('sees an edit that %s hides from git', async (flag) => {
    const repo = checkout('text a', 'put a 1 run');
    repo.sh(`git update-index --${flag} a; put a 9 mine`);
    await repo[verb]();
    expect(repo.sh('grep -v ^a a')).toBe(verb === 'merge' ? 'mine' : 'run\nmine');
  });

  test.each([
    ['a merge', 'git merge -q --no-ff --no-commit other'],
    ['a rebase', 'GIT_SEQUENCE_EDITOR="echo break >" git rebase -qi --root'],
  ])('is refused in the middle of %s', async (name, start) => {
    const repo = checkout('text a', 'put a 1 run');
    repo.sh(`git checkout -qb other; text b; save; git checkout -q main; ${start}`);
    await expect(repo[verb]()).rejects.toThrow(`in the middle of ${name}`);
  });

  test('keeps a private file private, and takes names in any encoding', async () => {
    const odd = process.platform === 'linux' ? `"$(printf 'd\\351/\\n\\377*')"` : 'é';
    const repo = checkout('text a', `put a 1 run; mkdir -p "$(dirname ${odd})"; echo odd > ${odd}`);
    repo.sh('chmod 600 a');
    await repo[verb]();
    expect(repo.sh(`ls -l a | cut -c1-10; cat ${odd}`)).toBe('-rw-------\nodd');
  });

  test('writes line ends as the settings, and attributes that come along, say', async () => {
    const repo = checkout(
      'text a; echo "*.sh text" > .gitattributes',
      'put a 1 run; text b.sh; echo "*.sh eol=lf" > .gitattributes',
    );
    repo.sh('git config core.autocrlf true; rm a; git checkout -q a');
    await repo[verb]();
    expect(repo.sh('head -qn1 a b.sh')).toBe('run\r\nb.sh 1');
  });

  test('reaches outside a sparse checkout', async () => {
    const repo = checkout(
      'text in/a out/a out/b',
      'put in/a 1 run; put out/a 1 run; rm out/b; text in/c out/c',
    );
    repo.sh('git sparse-checkout set --cone in');
    await repo[verb]();
    expect(repo.sh('ls */*; git status --short')).toBe(
      verb === 'merge'
        ? 'in/a\nin/c'
        : 'in/a\nin/c\nout/a\nout/c\n M in/a\n M out/a\n D out/b\n?? in/c\n?? out/c',
    );
  });

  describe.each([
    ['git-lfs', 'git lfs install --local; git lfs track "*.x"'],
    ['git-crypt', 'git-crypt init; echo "*.x filter=git-crypt" > .gitattributes'],
  ])('with %s', (program, setup) => {
    test.runIf(systemProgram(program))('writes and merges files as they are on disk', async () => {
      const repo = checkout(`${setup}; text a.x`, 'put a.x 1 run; text b.x');
      if (verb === 'accept') repo.sh('put a.x 9 mine');
      await repo[verb]();
      expect(repo.sh('head -qn1 a.x b.x; tail -n1 a.x; git status --short')).toBe(
        verb === 'merge' ? 'run\nb.x 1\na.x 9' : 'run\nb.x 1\nmine\n M a.x\n?? b.x',
      );
    });
  });
});

describe('a recovery', () => {
  test('puts the saved file beside one whose edit cannot be told from the update, also if it is killed itself', async () => {
    const repo = checkout('text a b c gone', 'put a 1 run; put b 1 run; put c 1 run; rm gone');
    repo.sh('put a 9 mine; put b 9 mine');
    const [copy] = await killedCopies(
      repo,
      repo.accept,
      (name, to) => name === 'renameSync' && to.endsWith('/repo/c'),
    );
    repo.sh(`cd ..; rm -rf repo; mv ${copy} repo; cd repo; put a 1 later; put b 5 later; echo again > gone`);
    const copies = await killedCopies(repo, repo.recover);
    expect(repo.sh('grep -v " " a* b* c*; head -n1 gone*')).toBe(
      'a:later\na:mine\na~before-pawl:mine\nb:later\nb:mine\n==> gone <==\nagain\n\n==> gone~before-pawl <==\ngone 1',
    );
    for (const each of copies) {
      await repo.recover(each);
      expect(repo.state(each)).toBe(repo.state());
    }
  });

  test('clears the locks of a git that was killed as it moved the branch', async () => {
    const repo = checkout('text a', 'put a 1 run');
    const before = repo.state();
    const [copy] = await killedCopies(
      repo,
      repo.merge,
      (name, to) => name === 'renameSync' && to.endsWith('/repo/a'),
    );
    repo.sh(`echo ${repo.to} > .git/refs/heads/main.lock; touch .git/HEAD.lock`, copy);
    await repo.recover(copy);
    expect(repo.state(copy)).toBe(before);
  });
});

describe('an accept', () => {
  test.each([
    ['the user renamed it', 'put a 1 run', 'mv a b; put b 9 mine'],
    ['the user committed a rename', 'put a 1 run', 'git mv a b; save; put b 9 mine'],
    ['the run renamed it', 'mv a b; put b 1 run', 'put a 9 mine'],
    ['both renamed it', 'mv a b; put b 1 run', 'mv a b; put b 9 mine'],
  ])('follows a file when %s, and a repeat changes nothing', async (_, work, meanwhile) => {
    const repo = checkout('text a', work);
    repo.sh(meanwhile);
    expect(await repo.accept()).toMatchObject({ conflicts: [] });
    expect(repo.sh('ls; grep -v " " b')).toBe('b\nrun\nmine');
    expect(await repo.plan()).toMatchObject({ conflicts: [], update: undefined });
  });

  test.each([
    ['renamed to two names', 'mv a b', 'mv a c', { path: 'b', left: 'copy' }, 'b\nc'],
    ['deleted and renamed', 'rm a', 'mv a c', { path: 'c', left: 'yours' }, 'c'],
    ['binary', 'printf "\\0run" > a', 'printf "\\0mine" > a', { path: 'a', copy: 'a~pawl' }, 'a\na~pawl'],
    ['made a link', 'put a 1 run', 'rm a; ln -s x a', { path: 'a', copy: 'a~pawl' }, 'a\na~pawl'],
    [
      'edited and made a folder',
      'rm a; echo x | (mkdir a; cat > a/x)',
      'put a 9 mine',
      { path: 'a', left: 'yours' },
      'a\na~pawl',
    ],
  ])('finds a conflict in a file that was %s', async (_, work, meanwhile, conflict, names) => {
    const repo = checkout('text a', work);
    repo.sh(meanwhile);
    expect((await repo.accept()).conflicts[0]).toMatchObject(conflict);
    expect(repo.sh('ls')).toBe(names);
  });

  test('marks hundreds of conflicts in one file', async () => {
    const every = (word) => `seq 2000 | sed 's/0$/${word}/' > a`;
    const repo = checkout('seq 2000 > a', every('run'));
    repo.sh(every('mine'));
    await repo.accept();
    expect(repo.sh('grep -c "^<<<" a')).toBe('200');
  });

  test('merges files that are read in several batches', async () => {
    const repo = checkout(
      'for f in a b c d; do { seq 9; yes "$f$(seq -s " " 300)" | head -n 2000; } > $f; done',
      'for f in a b c d; do put $f 1 run; done',
    );
    repo.sh('for f in a b c d; do put $f 9 mine; done');
    await repo.accept();
    expect(repo.sh('git diff --numstat run')).toBe(
      ['a', 'b', 'c', 'd'].map((name) => `1\t1\t${name}`).join('\n'),
    );
  });

  test('merges a mode with an edit, and needs no index.lock', async () => {
    const repo = checkout('printf "\\0old" > a', 'chmod +x a');
    repo.sh('printf "\\0new" > a; touch .git/index.lock');
    await repo.accept();
    expect(repo.sh('test -x a; cat a; ls .git/index.lock')).toBe('\0new.git/index.lock');
  });

  test('starts again if the user writes to a file while others are replaced', async () => {
    const repo = checkout('text a b', 'put a 1 run; put b 1 run');
    let edits = 0;
    watchWrites(
      (name, to) =>
        name === 'copyFileSync' && to.endsWith('unfinished') && ++edits === 2 && repo.sh('put b 9 mine'),
    );
    await repo.accept();
    expect(repo.sh('grep -v " " a b')).toBe('a:run\nb:run\nb:mine');
  });
});

describe('a merge', () => {
  test("leaves another git's index.lock, and names it", async () => {
    const repo = checkout('text a', 'put a 1 run');
    repo.sh('touch .git/index.lock');
    const before = repo.state();
    await expect(repo.merge()).rejects.toThrow(/index\.lock, so nothing was merged/);
    expect(repo.state()).toBe(before);
  });

  test('keeps what is staged, and refuses to replace it', async () => {
    const repo = checkout('text a b', 'put a 1 run');
    repo.sh('put a 9 staged; put b 9 staged; git add a b; git show HEAD:a > a');
    expect(await repo.merge()).toMatchObject({ obstacles: ['a'] });
    repo.sh('git add a');
    await repo.merge();
    expect(repo.sh('git status --short; git reflog -1 --format=%gs')).toBe('M  b\nmerge');
  });

  test('takes files that an accept has brought already', async () => {
    const repo = checkout('text a b', 'put a 1 run; rm b; echo new > c');
    await repo.accept();
    await repo.merge();
    expect(repo.sh('git rev-parse HEAD; git status --short; git diff-files')).toBe(repo.to);
  });
});

describe('a change to a submodule', () => {
  /** In `sub`, and in `sub/deep` inside it. */
  const nested = () => {
    const repo = checkout(
      `for each in deep sub; do (git init -qb main ../$each; cd ../$each; text a; [ $each = deep ] || git submodule add ../deep; save); done
      git submodule add ../sub; git submodule update --init --recursive`,
      `for each in sub/deep sub; do (cd $each; git checkout -q --detach; put a 1 run; save; git update-ref refs/pawl/run/head HEAD); done`,
    );
    repo.sh('git submodule update -q --recursive; git -C sub checkout -q main');
    return repo;
  };

  test.each(['accept', 'merge'])('moves each HEAD by %s, wholly or not at all', async (verb) => {
    const repo = nested();
    const state = (cwd) =>
      repo.state(cwd) +
      repo.sh('git submodule -q foreach --recursive "git rev-parse HEAD; git status -s"', cwd);
    const before = state();
    const states = new Set();
    for (const copy of await killedCopies(repo, repo[verb], (name) => name === 'renameSync')) {
      await repo.recover(copy);
      states.add(state(copy));
    }
    expect([...states]).toEqual([before, state()]);
    expect(repo.sh('head -qn1 sub/a sub/deep/a; git diff run; git -C sub rev-list --count main')).toBe(
      'run\nrun\n1',
    );
    expect(await repo.plan()).toMatchObject({ files: [], submodules: [] });
  });

  test("merges the files where the user's HEAD has moved, and keeps their edits where it follows", async () => {
    const repo = nested();
    repo.sh('cd sub; put a 9 mine; save; put deep/a 9 mine');
    expect(await repo.merge()).toMatchObject({ obstacles: ['sub'] });
    expect(await repo.accept()).toMatchObject({
      files: ['sub/a', 'sub/deep', 'sub/deep/a'],
      submodules: [
        { path: 'sub', outcome: 'merged' },
        { path: 'sub/deep', outcome: 'moved' },
      ],
    });
    expect(repo.sh('cd sub; grep -hv " " a deep/a; git symbolic-ref --short HEAD')).toBe(
      'run\nmine\nrun\nmine\nmain',
    );
  });

  test('is refused without a copy, or without the commit', async () => {
    const repo = nested();
    repo.sh('git -C sub submodule deinit -q deep');
    const advice = /`(git .*)`/.exec(await repo.accept().catch(String))[1];
    expect(repo.sh('git status --short')).toBe('');
    repo.sh(advice);
    expect((await repo.plan()).files).toContain('sub/deep/a');
    repo.sh(
      'cd sub; git update-ref -d refs/pawl/run/head; git reflog expire --expire=now --all; git gc -q --prune=now',
    );
    await expect(repo.accept()).rejects.toThrow(/submodule sub, and your copy lacks its commit/);
  });

  test('that is new needs a clone, and a repeat leaves later work in it', async () => {
    const repo = checkout('git init -qb main ../sub; (cd ../sub; text a; save)', 'git submodule add ../sub');
    repo.sh('rm -rf sub');
    await expect(repo.accept()).rejects.toThrow('added the submodule sub, of which you have no copy');
    repo.sh('git clone -q ../sub');
    expect(await repo.accept()).toMatchObject({ files: ['.gitmodules'] });
    repo.sh('save; cd sub; put a 1 later; save');
    expect(await repo.plan()).toMatchObject({ files: [] });
  });

  test('is in the diff, which git can apply', async () => {
    const repo = nested();
    const { files, patch } = await repo.diff();
    expect(files.map(({ path }) => path)).toEqual(['sub', 'sub/a', 'sub/deep', 'sub/deep/a']);
    fs.writeFileSync(join(repo.dir, 'patch'), patch);
    expect(repo.sh('git apply ../patch; head -qn1 sub/a sub/deep/a')).toBe('run\nrun');
  });
});
