import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { addRemote, startGitHub } from '../support/github.js';
import { Project, pauseAt, writeFiles } from '../support/project.js';

/** It keeps its last prompt, and runs what the test has put in `$OUT/do`. */
const AGENT = 'cat > "$OUT/prompt"; echo "$PAWL_RUN_ID" >> "$OUT/ran"; sh "$OUT/do"';
const FILES = { 'a.txt': 'old\n', 'b.txt': 'old\n', 'locked.txt': 'old\n' };

function tell(project, command) {
  writeFiles(project.outDir, { do: command });
}

/** `push` commits to a branch of the remote, as somebody else would. */
async function onGitHub(files = FILES) {
  const project = new Project(files);
  const remote = addRemote(project);
  const github = await startGitHub(remote);
  Object.assign(project.env, github.env);
  const other = join(project.dir, 'other');
  project.sh(`git clone -q -c user.name=Other -c user.email=other@example.com '${remote.bare}' '${other}'`);
  const push = (branch, command) =>
    project.sh(
      `git fetch -q && git checkout -q --detach origin/${branch} && { ${command}; } >/dev/null && git add -A && ` +
        `git commit -q --allow-empty -m theirs && git push -qf origin HEAD:${branch} && git rev-parse HEAD`,
      other,
    );
  return { project, remote, github, push };
}

describe('pawl continue', () => {
  it("adds to the same pull request, and blames the agent for all of its own work and nobody else's", async () => {
    const { project, remote, github, push } = await onGitHub();
    tell(project, 'echo new > a.txt; cd .pawl-run; echo "a is brittle" > NOTES.md; echo stale > answer.md');
    const first = await project.run({
      agent: AGENT,
      verification: [
        { name: 'check', run: 'grep new a.txt && ! test -e .pawl-run/answer.md -a -e c.txt' },
        { name: 'size', diff: { maxFiles: 2 } },
      ],
      workspace: { protect: ['locked.txt'] },
      stop: { maxTurns: 2 },
      deliver: ['pullRequest'],
    });
    expect(first.state).toBe('success');
    expect((await project.pawl('rerun', first.id, '-m', 'more')).stderr).toContain(
      `pawl continue ${first.id}`,
    );

    // One person merges main there and changes a protected file, and another pushes during the turn.
    const main = push('main', 'echo main > m.txt');
    const before = push(first.branch, 'git merge -q --no-edit origin/main; echo theirs > locked.txt');
    tell(project, `echo c > c.txt; echo mine > locked.txt; ${pauseAt('turn')}`);
    const started = await project.json('continue', first.id, '-m', 'Add c too.', '--detach');
    await project.reached('turn');
    expect((await project.pawl('continue', first.id, '-m', 'Twice')).stderr).toContain(
      `goes on already, as ${started.id}`,
    );
    const during = push(first.branch, 'echo theirs > b.txt');
    project.release('turn');

    const second = await project.json('wait', started.id);
    expect(second).toMatchObject({ state: 'success', turns: 1, continues: first.id, base: main });
    expect(second.gates[1].summary).toBe('2 files and 3 lines changed');
    expect(project.out('prompt')).toMatch(/Add c too\.[\s\S]*a is brittle/);
    expect(remote.git(`rev-parse ${first.branch}`)).toBe(second.checkpoint);
    expect(remote.git(`rev-list ${first.branch}`).split('\n')).toEqual(
      expect.arrayContaining([first.checkpoint, before, during]),
    );
    expect(remote.git(`show ${first.branch}:locked.txt ${first.branch}:b.txt`)).toBe('theirs\ntheirs');
    expect(remote.git('branch --format="%(refname:short)"').split('\n')).toEqual(['main', first.branch]);
    expect(github.pulls).toHaveLength(1);

    // The first run stands for the latest, and an answer needs no change.
    tell(project, 'true');
    const third = await project.json('continue', first.id, '-m', 'Why c?');
    expect(third).toMatchObject({ state: 'success', continues: second.id, checkpoint: second.checkpoint });
    expect(project.out('prompt')).toMatch(/Why c\?[\s\S]*- Add c too\./);

    // A third file is one too many for the whole work, and a rerun goes on to the same branch.
    tell(project, 'echo d > d.txt');
    const fourth = await project.json('continue', third.id, '-m', 'Add d.', '--max-turns', '1');
    expect(fourth).toMatchObject({ state: 'exhausted', reason: expect.stringContaining('size') });
    tell(project, 'mv d.txt c.txt');
    const again = await project.json('rerun', fourth.id, '--max-turns', '2');
    expect(again).toMatchObject({ state: 'success', turns: 2 });
    expect(project.out('prompt')).toContain('Add d.');
    expect(remote.git(`show ${first.branch}:c.txt`)).toBe('d');

    const turns = project.lines('ran').length;
    const refusal = async () => (await project.json('continue', first.id, '-m', 'More.')).reason;
    remote.git(`branch -f ${first.branch} ${first.checkpoint}`);
    expect(await refusal()).toContain('has been force-pushed');
    expect(remote.git(`rev-parse ${first.branch}`)).toBe(first.checkpoint);
    remote.git(`branch -D ${first.branch}`);
    expect(await refusal()).toContain('has been deleted');
    expect(remote.git(`branch --list ${first.branch}`)).toBe('');
    expect(project.lines('ran')).toHaveLength(turns);
  });

  it('merges a base that conflicts, and lets no marker pass or into the history', async () => {
    const { project, remote, push } = await onGitHub();
    tell(project, 'echo new > a.txt; echo ours > both.txt');
    const spec = { agent: AGENT, gate: 'grep new a.txt', workspace: { protect: ['locked.txt'] } };
    const first = await project.run({ ...spec, deliver: ['pullRequest'] });
    const main = push('main', 'echo main > a.txt; echo main > both.txt; echo main > locked.txt');

    tell(project, 'echo "new and main" > a.txt; sed -i "/^[<>]/d" both.txt');
    const half = await project.json(
      'continue',
      first.id,
      '-m',
      'Settle it.',
      '--merge-base',
      '--max-turns',
      '1',
    );
    expect(project.out('prompt')).toMatch(/have conflict markers.*a\.txt, both\.txt/);
    expect(half).toMatchObject({
      state: 'exhausted',
      reason: expect.stringContaining('Conflict markers are left in both.txt'),
    });
    expect(remote.git(`rev-parse ${first.branch}`)).toBe(first.checkpoint);

    tell(project, 'sed -i "/^=/d" both.txt');
    const second = await project.json('continue', first.id, '-m', 'Finish it.');
    expect(second).toMatchObject({ state: 'success', base: main });
    expect(remote.git(`log -1 --format=%s:%P ${first.branch}`)).toBe(
      `Merge origin/main:${first.checkpoint} ${main}`,
    );
    const files = ['a.txt', 'both.txt', 'locked.txt'].map((path) =>
      remote.git(`show ${first.branch}:${path}`),
    );
    expect(files).toEqual(['new and main', 'ours\nmain', 'main']);
  });
});
