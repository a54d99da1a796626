import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { onPath, systemProgram } from '../support/environment.js';
import { idOf, isAlive, Project, pauseAt, writeFiles } from '../support/project.js';

/** Logs each start, and whether the agent before it still lives. It hangs the first time that it is in each of `turns`. */
const hangingAgent = (turns) => `
  case "$(ps -o stat= -p "$(cat "$OUT/pid" 2>/dev/null || echo 0)" 2>/dev/null)" in ''|Z*) ;; *) echo two >> "$OUT/log";; esac
  echo ${idOf('$$')} > "$OUT/pid"; echo "$PAWL_TURN" | tee -a turns.txt >> "$OUT/log"
  case $PAWL_TURN in ${turns.join('|')}) [ -e "$OUT/at-$PAWL_TURN" ] || { ${pauseAt('$PAWL_TURN')}; };; esac`;

test('a run outlives SIGKILL of the worker, the server or all, a clean stop, and a frozen worker', async () => {
  const project = new Project(undefined, { ownService: true });
  const run = await project.start({
    agent: `echo "- Lesson $PAWL_TURN." >> .pawl-run/NOTES.md${hangingAgent([2, 3, 4, 5, 6])}`,
    gate: 'echo "gate $PAWL_TURN" >> "$OUT/gates"; grep -qx 6 turns.txt',
    retry: { maxRetriesPerStep: 0 },
  });
  const kill = (signal, ...names) => {
    const pids = project.processes();
    for (const name of names) process.kill(pids[name], signal);
  };

  await project.reached(2);
  kill('SIGKILL', 'worker');
  await project.reached(3);
  kill('SIGKILL', 'temporal');
  project.release(3);
  await project.reached(4);
  kill('SIGKILL', 'service', 'worker', 'temporal');
  // A process id that is now another's must not be taken for the service.
  writeFileSync(join(project.home, 'service.pid'), `${process.pid}`);
  writeFileSync(join(project.home, 'service.json'), JSON.stringify({ ...project.service, pid: process.pid }));
  expect(await project.json('status', run.id)).toMatchObject({ state: 'running' });
  await project.reached(5);
  await project.pawl('down');
  expect(isAlive(project.out('pid'))).toBe(false);
  await project.pawl('up');
  await project.reached(6);
  const timeouts = () => project.history(run).text.split('TIMEOUT_TYPE_HEARTBEAT').length;
  const before = timeouts();
  kill('SIGSTOP', 'worker');
  await expect.poll(timeouts, { interval: 2000 }).toBeGreaterThan(before);
  kill('SIGCONT', 'worker');
  project.release(6);

  const ended = await project.json('wait', run.id);
  expect(ended).toMatchObject({ state: 'success', turns: 6 });
  expect(project.lines('log').join(' ')).toBe('1 2 2 3 4 4 5 5 6');
  expect(project.lines('gates')).toEqual([0, 1, 2, 3, 4, 5, 6].map((turn) => `gate ${turn}`));
  expect(project.sh(`git show ${ended.branch}:turns.txt`)).toBe('1\n2\n3\n4\n5\n6');
  const events = await project.events(run);
  expect(events.map(({ id }) => id)).toEqual(events.map((_, index) => index + 1));
  const remembered = await project.client.memory.list({ run: run.id });
  expect(remembered.filter(({ kind }) => kind === 'note').sort((a, b) => a.turn - b.turn)).toMatchObject(
    [1, 2, 3, 4, 5, 6].map((turn) => ({ text: `Lesson ${turn}.`, turn, seen: 1, succeeded: true })),
  );
}, 240_000);

test('an agent that had finished is not paid again for a checkpoint that was cut short', async () => {
  const project = new Project();
  // This git dies once in each of the commands that make a base, a worktree or a checkpoint, and leaves its lock.
  writeFiles(project.dir, {
    'bin/git': `#!/bin/sh
      for word in "$@"; do case $word in update-index|commit-tree|update-ref)
        if [ -e "$OUT/log" ] && mkdir "$OUT/died-$word" 2>/dev/null; then touch "$GIT_DIR/index.lock"; kill -9 $$; fi;;
      refs/pawl/*/base) if mkdir "$OUT/died-base" 2>/dev/null; then
        lock="${project.repo}/.git/$word.lock"; mkdir -p "$(dirname "$lock")"; touch "$lock"; kill -9 $$; fi;;
      worktree) if mkdir "$OUT/died-add" 2>/dev/null; then
        ${onPath('git')} "$@"; for dir in "${project.repo}"/.git/worktrees/*; do touch "$dir/locked"; rm "$dir/HEAD"; done; kill -9 $$; fi;;
      esac; done
      exec ${onPath('git')} "$@"`,
  });
  project.env.PATH = `${project.dir}/bin:${project.env.PATH}`;
  const run = await project.run({
    agent: 'echo work >> "$OUT/log"; touch done.txt',
    gate: 'test -e done.txt',
  });
  expect(run).toMatchObject({ state: 'success', turns: 1 });
  expect(project.sh('ls "$OUT"').split('\n')).toEqual([
    'died-add',
    'died-base',
    'died-commit-tree',
    'died-update-index',
    'died-update-ref',
    'log',
  ]);
  expect(project.lines('log')).toEqual(['work']);
  expect(project.files(run.branch)).toContain('done.txt');
  expect(project.sh('ls .git/worktrees')).toBe('');
});

test('stale git locks and a deleted worktree cost no finished work', async () => {
  const project = new Project();
  const once = (name, command) => `if mkdir "$OUT/${name}" 2>/dev/null; then ${command}; exit 0; fi`;
  const run = await project.run({
    workspace: { setup: 'echo setup >> "$OUT/log"' },
    agent: `set -e; [ "$PAWL_TURN" != 2 ] || ${once('agent', 'rm -rf "$PWD"')}
      echo "$PAWL_TURN" >> turns.txt; git add -A; echo "note $PAWL_TURN" >> .pawl-run/NOTES.md
      for lock in index HEAD "$(git symbolic-ref HEAD)"; do touch "$(git rev-parse --git-path "$lock").lock"; done`,
    gate: `[ "$PAWL_TURN" != 2 ] || ${once('gate', 'rm -rf "$PWD"')}; grep -qx 3 turns.txt`,
    retry: { maxRetriesPerStep: 0 },
  });
  expect(run).toMatchObject({ state: 'success', turns: 3 });
  expect(project.files(run.branch)).toEqual(['README.md', 'turns.txt']);
  expect(project.sh(`git show ${run.branch}:turns.txt`)).toBe('1\n2\n3');
  expect(project.sh('cat .pawl-run/NOTES.md', run.worktree)).toBe('note 1\nnote 2\nnote 3');
  // The three worktrees, and the clean checkout that confirms the pass.
  expect(project.lines('log')).toHaveLength(4);
});

const bwrap = systemProgram('bwrap');

test.skipIf(!bwrap)('a full disk is a clear error, and the run can be rerun', async () => {
  const project = new Project(undefined, { ownService: true });
  // For this service alone, git's objects and the home are on small disks.
  const { home } = project;
  const objects = join(project.repo, '.git/objects');
  project.sh(`cp -r ${objects} "$OUT/objects"; mkdir ${home}`);
  const disk = (path, megabytes) => ['--size', `${megabytes * 2 ** 20}`, '--tmpfs', path];
  const service = project.spawn(['up', '--foreground', '--json'], {
    prefix: [
      ...[bwrap, '--dev-bind', '/', '/', ...disk(objects, 1), ...disk(home, 32)],
      ...['sh', '-c', `cp -r "$OUT/objects/." ${objects}; exec "$@"`, 'sh'],
    ],
  });
  let up;
  onTestFinished(() => {
    if (up) process.kill(up.pid);
    return service.done;
  });
  await expect.poll(() => JSON.parse(service.printed.stdout)).toHaveProperty('pid');
  up = JSON.parse(service.printed.stdout);
  writeFiles(home, { 'service.json': service.printed.stdout });
  const inside = (path) => `/proc/${up.pid}/root${path}`;
  const { client } = project;

  const first = await project.run({
    agent: `echo "$PAWL_TURN" | tee -a turns.txt >> "$OUT/log"
      case $PAWL_TURN in 2) cat /dev/zero > ${objects}/filler;; 3) ${pauseAt('full')};; esac; true`,
    gate: 'grep -qx 3 turns.txt',
    // The agent fills the repository's disk.
    workspace: { sandbox: 'off' },
  });
  expect(first).toMatchObject({ code: 1, reason: expect.stringContaining('The disk is full') });
  expect(first.reason).toContain(`pawl rerun ${first.id}`);
  expect(await client.gc()).toMatchObject({ worktrees: [], kept: [{ id: first.id }] });

  project.sh(`rm ${inside(objects)}/filler`);
  const second = await client.rerun(first.id, { env: project.env });
  await project.reached('full');
  await client.pause(second.id);
  project.release('full');
  await project.until(second, { state: 'paused' });

  // With the home full nothing can be recorded, and each way of asking says so.
  project.sh(`cat /dev/zero > ${inside(home)}/filler || true`);
  const full = /^The disk is full, so Pawl can record nothing/;
  expect((await client.status(second.id)).reason).toMatch(full);
  await expect(client.log(second.id, { afterId: 1000 }).next()).rejects.toThrow(full);
  await expect(client.rerun(first.id, { from: '1', env: project.env })).rejects.toThrow(full);
  project.sh(`rm ${inside(home)}/filler`);
  await client.resume(second.id);
  expect(await client.wait(second.id)).toMatchObject({ state: 'success', turns: 3 });
  expect(project.lines('log')).toEqual(['1', '2', '3']);
});

test('gc removes worktrees and old output, and never a live run or work that exists nowhere else', async () => {
  const project = new Project({ '.gitignore': 'build\n' }, { ownService: true });
  const spec = {
    agent: 'echo "$PAWL_TURN" >> turns.txt; mkdir -p build; echo said',
    gate: 'grep -qx 2 turns.txt',
    stop: { maxTurns: 1 },
  };
  const [plain, edited, committed] = [
    await project.run(spec),
    await project.run(spec),
    await project.run(spec),
  ];
  const live = await project.start({ agent: pauseAt('work'), gate: 'false' });
  await project.reached('work');
  project.sh('echo mine > mine.txt', edited.worktree);
  project.sh('git commit -q --allow-empty -m mine', committed.worktree);
  project.sh(`git branch -D ${plain.branch}`);

  const kept = [{ id: edited.id, reason: expect.stringContaining('mine.txt') }, { id: committed.id }];
  expect(await project.json('gc', '--dry-run')).toMatchObject({ worktrees: [plain.id], output: [], kept });
  expect(await project.client.gc({ worktreesAfterMs: 3_600_000 })).toMatchObject({ worktrees: [] });
  expect(existsSync(plain.worktree)).toBe(true);
  expect(await project.events(plain, 'message.delta')).not.toEqual([]);

  const { stdout } = await project.pawl('gc', '--output-older-than', '0');
  expect(stdout).toContain(`Removed the worktree of ${plain.id}`);
  expect([plain, edited, committed, live].map(({ worktree }) => existsSync(worktree))).toEqual([
    false,
    true,
    true,
    true,
  ]);
  expect(project.sh('git worktree list')).not.toContain(plain.id);
  expect(await project.events(plain, 'message.delta')).toEqual([]);
  expect(await project.events(live, 'message.user')).toHaveLength(1);
  expect((await project.client.evidence(plain.id)).gates[0].final).toMatchObject({ exitCode: 1 });

  project.sh('git reflog expire --expire=now --all; git gc -q --prune=now');
  const rerun = await project.json('rerun', plain.id, '--max-turns', '2');
  expect(rerun).toMatchObject({ state: 'success', turns: 2 });

  await project.pawl('down');
  await project.spawn(['up'], { env: { PAWL_KEEP_WORKTREES: '0' } }).done;
  await project.until(rerun, { worktree: null });
  expect(existsSync(rerun.worktree)).toBe(false);
});
