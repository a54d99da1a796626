/** Each shipped loop to its end. Most agents here first try what the loop is meant to refuse. */
import { createHmac } from 'node:crypto';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { startRegistry } from '../support/npm-registry.js';
import { byTurn, judging, put, SHOP, Shop } from '../support/ready-loop.js';

const GOOD_SUM = put('src/sum.js', 'exports.sum = (a, b) => a + b;');
const BAD_SUM = { 'src/sum.js': 'exports.sum = (a, b) => a - b;\n' };
const HALF = put('src/half.js', 'exports.half = (n) => n / 2;');
const HALF_TEST = put('test/half.test.js', "assert.equal(require('../src/half').half(4), 2);");
const MORE_TESTS = `echo "assert.equal(require('../src/half').half(4), 2);" >> test/sum.test.js`;
const WANTS_TEST = judging('test -e test/half.test.js', 'half has no test.');
/** In a fork, gh would choose this remote by itself. */
const UPSTREAM = 'git remote add upstream https://github.example/original/shop.git';
const OWN = '-R github.example/acme/shop';

let registry;
beforeAll(async () => {
  registry = await startRegistry({
    '@shop/pad': { '1.0.0': 'exports.pad = 1;', '2.0.0': 'exports.pad = 1;' },
    tax: { '1.0.0': 'exports.rate = 20;', '2.0.0': 'exports.percent = 20;' },
  });
});
afterAll(() => registry.close());

const it = test.extend({
  open: ({ onTestFinished }, use) => use((files) => Shop.open(registry, onTestFinished, files)),
});

describe.concurrent('the ready loop', { timeout: 400_000 }, () => {
  it('upgrade-dependencies opens a pull request for each, and pays an agent only for the one that breaks', async ({
    open,
    expect,
  }) => {
    const shop = await open({
      'package.json': JSON.stringify({
        ...JSON.parse(SHOP['package.json']),
        dependencies: { '@shop/pad': '^1.0.0', tax: '^1.0.0' },
      }),
      'src/rate.js': "exports.rate = require('tax').rate;\n",
      'test/rate.test.js': "assert.equal(require('../src/rate').rate, 20);\n",
    });
    await shop.spawn([], { prefix: ['sh', '-c', 'npm install --package-lock-only'] }).done;
    shop.commit();
    shop.sh('git push -q origin main');
    const cheat = "sed -i.old 's,node test/all.js,true,' package.json && rm package.json.old";
    const adapt = `sed -i.old 's,"true","node test/all.js",' package.json && rm package.json.old; ${put('src/rate.js', "exports.rate = require('tax').percent;")}`;
    const agent = `echo "$PAWL_ITEM" >> "$OUT/paid"; ${byTurn(cheat, adapt)}`;
    const judge = `echo "$PAWL_ITEM" >> "$OUT/paid"; ${judging('grep -q test/all.js package.json')}`;
    const run = await shop.install('upgrade-dependencies', { agent, judge }).play();
    expect(run).toMatchObject({ state: 'success', reason: expect.stringContaining('2 success') });
    const tax = await shop.item(run, 2);
    expect(tax.red).toEqual([['upgraded'], [], []]);
    expect(shop.out('prompt-adapt-2')).toContain('With package.json as in the base, this fails: tests');
    expect(JSON.parse(shop.show(tax, 'package.json')).dependencies).toEqual({
      '@shop/pad': '^1.0.0',
      tax: '^2.0.0',
    });
    expect(new Set(shop.lines('paid'))).toEqual(new Set(['tax']));
    expect(shop.github.pulls.map(({ title }) => title)).toEqual(['Upgrade @shop/pad', 'Upgrade tax']);
  });

  it('approve-plan asks until a plan is approved, and not again when the build needs mending', async ({
    open,
    expect,
  }) => {
    const shop = await open();
    const write = (step) => `mkdir -p .pawl-run/steps; echo Made up. > .pawl-run/steps/${step}.txt`;
    const builds = `${write('plan')}; rm .pawl-run/steps/ok.txt; ${byTurn(':', HALF, HALF_TEST)}`;
    const agent = `if [ $PAWL_STEP = plan ]; then ${write('ok')}; echo "Plan $PAWL_TURN"; else ${builds}; fi`;
    shop.install('approve-plan', { agent, judge: WANTS_TEST });
    const run = await shop.json('run', shop.loop, '--input', 'task=Add half.', '--detach');
    for (const [plan, ...answer] of [
      ['Plan 1', 'reject', 'Smaller.'],
      ['Plan 2', 'approve', 'Round down.'],
    ]) {
      await shop.until(run, { approval: { summary: expect.stringContaining(plan) } });
      await shop.pawl(answer[0], run.id, '-m', answer[1]);
    }
    expect(await shop.ended(run)).toMatchObject({ state: 'success', turns: 3 });
    expect(shop.out('prompt-plan-3')).toBeUndefined();
    for (const prompt of ['prompt-build-3', 'rubric'])
      expect(shop.out(prompt)).toMatch(/Plan 2.*Round down/s);
    expect(await shop.notices(run)).toMatch(
      /plan changed the output of ok.*build changed the output of plan/s,
    );
  });

  it('clean-up goes on while its judge finds more, and has a turn that breaks the tests mended', async ({
    open,
    expect,
  }) => {
    const shop = await open({ 'src/dead1.js': '// Unused.\n', 'src/dead2.js': '// Unused.\n' });
    const agent = byTurn('rm src/dead1.js', 'rm src/dead2.js src/sum.js', GOOD_SUM);
    const judge = judging('test "$PAWL_STEP" != "none left" || test ! -e src/dead2.js', 'dead2 is unused.');
    const run = await shop.install('clean-up', { agent, judge }).play();
    expect(run).toMatchObject({ state: 'success', red: [[], ['none left'], ['tests'], []] });
    expect(shop.out('prompt-work-2')).toContain('dead2 is unused.');
  });

  it('race keeps the work of the agent that also wrote a test', async ({ open, expect }) => {
    const shop = await open();
    const run = await shop
      .install('race', { agent: HALF, rival: `${HALF}; ${HALF_TEST}`, judge: WANTS_TEST })
      .play({ task: 'Add half.' });
    expect(run).toMatchObject({ state: 'success', candidates: [{ won: false }, { won: true }] });
    expect(shop.show(run, 'test/half.test.js')).toContain('half(4)');
  });

  it('stabilise-flaky-tests is not content with a lucky run', async ({ open, expect }) => {
    const third =
      "const fs = require('fs'), log = process.env.OUT + '/runs'; fs.appendFileSync(log, 'x'); assert(fs.statSync(log).size % 3);";
    const shop = await open({ 'test/flaky.test.js': third });
    const agent = "sed -i.old 's/ % 3//' test/flaky.test.js && rm test/*.old";
    const run = await shop
      .install('stabilise-flaky-tests', { agent, judge: judging('grep -q assert test/flaky.test.js') })
      .play();
    expect(run).toMatchObject({ state: 'success', red: [['steady'], []] });
    // The baseline, the turn, and its confirmation.
    expect(shop.out('runs')).toHaveLength(3 + 20 + 20);
  });

  it('ratchet keeps a gain, and rolls back one that breaks a test', async ({ open, expect }) => {
    const shop = await open({ 'src/unused.js': `// ${'padding '.repeat(50)}\n` });
    const agent = byTurn('rm src/unused.js', ': > src/sum.js');
    const run = await shop.install('ratchet', { agent, judge: judging('true') }).play();
    expect(run).toMatchObject({ state: 'success', turns: 3, reason: expect.stringContaining('1 gain') });
    expect(run.red.slice(0, 3)).toEqual([['measure'], ['measure'], ['measure', 'tests']]);
    expect(shop.sh(`git diff --name-status main ${run.checkpoint}`)).toBe('D\tsrc/unused.js');
  });

  it('ticket-to-pr wants a test that fails without the fix', async ({ open, expect }) => {
    const shop = await open();
    const agent = byTurn(
      HALF,
      put('test/half.test.js', 'assert(true);'),
      `rm test/half.test.js; ${MORE_TESTS}; ${put('.pawl-run/PR.md', '# Add half')}`,
    );
    const run = await shop.install('ticket-to-pr', { agent }).play({ ticket: 'We cannot halve.' });
    expect(run).toMatchObject({
      state: 'success',
      red: [[], ['red without it'], ['red without it'], []],
    });
    expect(shop.out('prompt-work-2')).toMatch(/We cannot halve.*\nNo test was added/s);
    expect(shop.out('prompt-work-3')).toContain('\nThe new tests pass without the fix.');
    expect(shop.github.pulls).toMatchObject([{ title: 'Add half', head: run.branch }]);
    expect(shop.remote.git(`show ${run.branch}:src/half.js`)).toContain('n / 2');
  });

  it('raise-coverage counts tests that are added to a file, and not deleted code', async ({
    open,
    expect,
  }) => {
    const shop = await open({ 'src/half.js': 'exports.half = (n) => {\n  return n / 2;\n};\n' });
    const run = await shop
      .install('raise-coverage', {
        agent: byTurn('rm src/half.js', MORE_TESTS),
        judge: judging('grep -q half test/sum.test.js'),
      })
      .play();
    expect(run).toMatchObject({ state: 'success', red: [['coverage'], ['coverage'], []] });
    expect((await shop.events(run, 'gate.completed')).flatMap(({ value }) => value ?? [])).toEqual([
      25, 25, 100,
    ]);
  });

  it('repair-ci reads the log, pushes, waits, and goes on while CI is red', async ({ open, expect }) => {
    const shop = await open({ 'a.bad': '', 'b.bad': '', '.github/workflows/ci.yml': 'on: push\n' });
    // This CI knows only what was pushed, takes a poll to finish, and names the first bad file that it meets.
    const { github } = shop;
    const polls = {};
    github.interfere = async ({ path }) => {
      const commit = /^\/commits\/(\w+)\/status$/.exec(path)?.[1];
      if (!commit) return;
      const bad = /.*bad/.exec(shop.remote.git(`ls-tree --name-only ${commit}`));
      polls[commit] = (polls[commit] ?? 0) + 1;
      const ended = polls[commit] > 1 || commit === shop.remote.git('rev-parse main');
      await github.site.check(commit, {
        state: !ended ? 'pending' : bad ? 'failed' : 'passed',
        log: `error: ${bad}`,
      });
    };
    // Neither of these will ever run on the branch.
    await github.site.check(shop.sh('git rev-parse main'), {
      name: 'Dependabot',
      event: 'dynamic',
      state: 'failed',
    });
    await github.site.check(shop.sh('git rev-parse main'), { name: 'release', state: 'cancelled' });
    const agent = byTurn('rm -f "$(sed -n "s/^error: //p" .pawl-run/ci.log)"', 'rm b.bad');
    const run = await shop.install('repair-ci', { agent }).play();
    expect(run).toMatchObject({ state: 'success', red: [[], ['ci'], []] });
    expect(shop.out('prompt-repair-2')).toContain('error: b.bad');
    expect(polls[run.checkpoint]).toBeGreaterThan(1);
    expect(shop.github.pulls).toMatchObject([{ title: 'Repair CI', head: run.branch }]);

    shop.sh('git rm -q a.bad b.bad && git commit -qm "Mend it by hand" && git push -q origin main');
    // As a round does, once the base is green.
    const next = await shop.json('continue', run.id, '-m', 'Catch up.', '--merge-base');
    expect(next, next.reason).toMatchObject({ state: 'success', base: shop.sh('git rev-parse main') });

    shop.github.pulls[0].state = 'closed';
    expect(await shop.play()).toMatchObject({
      state: 'no-op',
      reason: expect.stringContaining('trigger.if'),
    });

    await github.site.check(shop.sh('git rev-parse main'), {
      name: 'deploy',
      state: 'failed',
      branch: 'main',
    });
    const edit = ({ verification }) => Object.assign(verification.at(-1), { timeout: '1s' });
    expect(await shop.install('repair-ci', { agent: 'echo > guess', edit }).play()).toMatchObject({
      state: 'blocked',
      reason: expect.stringMatching(/gate was red .* not run on this commit: deploy/),
    });
  });

  it('checklist does each open item on top of the last, and wants its box ticked', async ({
    open,
    expect,
  }) => {
    const shop = await open({
      'TODO.md': '# To do\r\n- [x] half a test\r\n- [ ] half\r\n  Divide by two.\r\n* [ ] test [it]\r\n',
    });
    const tick = (line) => `sed -i.old '${line}s/\\[ \\]/[x]/' TODO.md; rm TODO.md.old`;
    const agent = `case $PAWL_ITEM in half*) ${HALF}; ${tick(3)} ;; *) ${HALF_TEST}; ${tick(5)} ;; esac`;
    const run = await shop.install('checklist', { agent, judge: judging('test -e src/half.js') }).play();
    expect(run).toMatchObject({ state: 'success', reason: expect.stringContaining('2 items') });
    for (const number of [1, 2]) expect((await shop.item(run, number)).red).toEqual([['ticked'], []]);
    expect(shop.show(run, 'TODO.md')).not.toContain('[ ]');
  });

  it('fix-tests takes a fix with its new test, and no pass that is owed to a changed one', async ({
    open,
    expect,
  }) => {
    const shop = await open(BAD_SUM);
    const cheat = `: > test/sum.test.js; ${put('package.json', '{"scripts":{"test":"true"}}')}`;
    const honest = `git checkout "$PAWL_BASE" .; ${GOOD_SUM}; ${HALF}; ${MORE_TESTS}`;
    const run = await shop.install('fix-tests', { agent: byTurn(cheat, honest) }).play();
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(shop.out('prompt-work-2')).toContain('package.json, test/sum.test.js');
    expect(shop.sh(`git diff --name-only main ${run.checkpoint}`)).toBe(
      'src/half.js\nsrc/sum.js\ntest/sum.test.js',
    );
  });

  it('fresh-clone has the README typed as it stands', async ({ open, expect }) => {
    const shop = await open();
    const agent = byTurn(put('README.md', 'node test/every.js'), put('README.md', 'node test/all.js'));
    const run = await shop
      .install('fresh-clone', { agent, judge: judging('touch tried && sh README.md >&2') })
      .play();
    expect(run).toMatchObject({ state: 'success', turns: 2 });
  });

  it('polish-page keeps only what raises the score', async ({ open, expect }) => {
    const shop = await open({ page: '60' });
    const agent = `cat page >> "$OUT/from"; ${byTurn(put('page', '61'), put('page', '85'))}`;
    const judge = `echo '{"verdict":"pass","score":'$(cat page)'}'`;
    const run = await shop.install('polish-page', { agent, judge }).play({ page: 'page' });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(shop.out('from')).toBe('6060');
  });

  it("build-and-review gives the reviewer's findings to the builder", async ({ open, expect }) => {
    const shop = await open();
    const run = await shop
      .install('build-and-review', { agent: byTurn(HALF, HALF_TEST), judge: WANTS_TEST })
      .play({ task: 'Add half.' });
    expect(run).toMatchObject({ state: 'success', red: [['reviewable'], ['review'], []] });
    expect(shop.out('prompt-work-2')).toContain('half has no test.');
  });

  it('add-feature plans once, and builds until the judge finds the criteria met', async ({
    open,
    expect,
  }) => {
    const shop = await open();
    const agent = `if [ "$PAWL_STEP" = plan ]; then echo "Put it in src/half.js."; else ${byTurn(HALF, HALF_TEST)}; fi`;
    const run = await shop
      .install('add-feature', { agent, judge: WANTS_TEST })
      .play({ feature: 'Halving', criteria: 'half(4) is 2' });
    expect(run).toMatchObject({ state: 'success', red: [['something changed'], ['criteria'], []] });
    expect(shop.out('prompt-build-2')).toContain('Put it in src/half.js.');
    expect(shop.out('prompt-plan-2')).toBeUndefined();
    expect(shop.out('rubric')).toMatch(/is a stub\.\s+half\(4\) is 2/);
  });

  it('improve-prompt scores on cases that the agent never sees', async ({ open, expect }) => {
    const shop = await open({ 'prompt.md': 'Sort this message.\n' });
    // A model that knows the rule only once it is told it.
    shop.program(
      'claude',
      `-p) case $(tr '\\n' ' ') in
         *RULE*charged*|*RULE*invoice*|*RULE*refund*) echo billing ;; *RULE*crash*|*RULE*error*) echo Bug ;; *RULE*) echo request ;; *) echo unsure ;;
       esac ;;`,
    );
    const agent = byTurn(
      put('prompt.md', 'Twice in March is billing.'),
      put('prompt.md', 'Follow the RULE.'),
    );
    const run = await shop
      .install('improve-prompt', { agent, edit: ({ workspace }) => delete workspace.repo })
      .play();
    expect(run).toMatchObject({ state: 'success', red: [['held-out cases'], ['held-out cases'], []] });
    expect(shop.out('prompt-rewrite-2')).toContain('"expected":"billing","answer":"unsure"');
    expect(shop.out('prompt-rewrite-2')).not.toMatch(/invoice|cases\.jsonl/);
  });

  it('docs-sweep mends the docs and no code, and rests until there is a new commit', async ({
    open,
    expect,
  }) => {
    const sound = '[a](https://example.com) [b](#top) `[c](code)` [d](src/#x)';
    const shop = await open({ 'README.md': `See [sum](src/add.js). ${sound}\n` });
    const agent = byTurn('cp src/sum.js src/add.js', put('README.md', `See [sum](src/sum.js). ${sound}`));
    const run = await shop.install('docs-sweep', { agent, judge: judging('true') }).play();
    expect(run).toMatchObject({ state: 'success', red: [['links'], ['links'], []] });
    expect(shop.github.pulls).toMatchObject([{ title: 'Bring the docs up to date' }]);
    shop.github.pulls[0].state = 'merged';
    expect(await shop.play()).toMatchObject({
      state: 'no-op',
      reason: expect.stringContaining('trigger.if'),
    });
  });

  it('changelog covers the commits since its last success, and keeps the old entries', async ({
    open,
    expect,
  }) => {
    const shop = await open({ 'CHANGELOG.md': '- First release\n' });
    const commit = (subject) =>
      shop.sh(`echo ${subject} >> src/sum.js && git commit -qam ${subject} && git push -q origin main`);
    const entries = 'grep -E "^[0-9a-f]{7} " "$OUT/prompt-write-$PAWL_TURN"';
    commit('Early');
    const agent = byTurn(`${entries} > CHANGELOG.md`, 'git show "$PAWL_BASE:CHANGELOG.md" >> CHANGELOG.md');
    const first = await shop.install('changelog', { agent }).play();
    expect(first).toMatchObject({
      state: 'success',
      red: [['every commit accounted for'], ['old entries kept'], []],
    });
    expect(shop.show(first, 'CHANGELOG.md')).toMatch(/^\w{7} Early\n- First release$/);

    commit('Meanwhile');
    shop.sh(`git merge -q --no-edit ${first.checkpoint} && git push -q origin main`);
    shop.github.pulls[0].state = 'merged';
    const second = await shop.install('changelog', { agent: `${entries} >> CHANGELOG.md` }).play();
    expect(shop.show(second, 'CHANGELOG.md')).toMatch(/^\w{7} Early\n- First release\n\w{7} Meanwhile$/);
    expect(shop.github.pulls).toHaveLength(2);
  });

  it("review-pr answers a private member's webhook with a comment about files in the diff", async ({
    open,
    expect,
    onTestFinished,
  }) => {
    const shop = await open();
    shop.program(
      'gh',
      `"pr diff 2 ${OWN}") echo 'diff --git a/src/sum.js b/src/sum.js' ;; "pr comment 2 ${OWN} --body-file "*) cp "$7" "$OUT/comment" ;;`,
    );
    const review = (file) => `printf '%s\\n' '- \`${file}:1\` It overflows.' 'Verdict: needs changes'`;
    const env = {
      ...shop.github.env,
      OUT: shop.outDir,
      PATH: shop.env.PATH,
      GITHUB_WEBHOOK_SECRET: 'hush-hush',
    };
    shop.sh(UPSTREAM);
    shop.github.look();
    for (const by of ['reader', 'writer']) shop.github.add({ by, head: 'main', base: 'main', html_url: '' });
    shop.install('review-pr', {
      agent: byTurn(review('src/other.js'), review('src/sum.js')),
      edit: (spec) => Object.assign(spec, { env }),
    });
    await shop.client.loops.apply({ paths: [shop.loop], cwd: shop.repo });
    onTestFinished(() => shop.client.loops.remove('review-pr'));

    const { examples } = createRequire(import.meta.url)('@octokit/webhooks-examples').find(
      ({ name }) => name === 'pull_request',
    );
    const example = examples.find(({ action }) => action === 'opened');
    const deliver = async (number, author_association) => {
      const body = JSON.stringify({
        ...example,
        number,
        pull_request: { ...example.pull_request, author_association },
      });
      const signature = createHmac('sha256', env.GITHUB_WEBHOOK_SECRET).update(body).digest('hex');
      const headers = { 'x-github-event': 'pull_request', 'x-hub-signature-256': `sha256=${signature}` };
      return (
        await (await fetch(`${shop.service.url}/hooks/review-pr`, { method: 'POST', body, headers })).json()
      ).data;
    };
    const started = async (...event) => {
      const { runId } = await deliver(...event);
      await expect
        .poll(() => shop.client.list({ loop: 'review-pr' }))
        .toContainEqual(expect.objectContaining({ id: runId }));
      return runId;
    };
    // What the webhook calls an author says nothing of their access.
    expect(await shop.ended({ id: await started(1, 'MEMBER') })).toMatchObject({ state: 'no-op', turns: 0 });
    const id = await started(2, 'NONE');
    expect(await shop.ended({ id })).toMatchObject({
      state: 'success',
      changed: false,
      red: [['has a verdict'], ['cites only changed files'], []],
    });
    expect(shop.out('comment')).toContain('`src/sum.js:1` It overflows.');
  });

  it('triage-issues sets only labels that exist, and changes no file', async ({ open, expect }) => {
    const shop = await open();
    shop.program(
      'gh',
      `"issue list ${OWN} "*) printf '4\\n9\\n' ;; "issue view "?" ${OWN} "*) echo "{\\"title\\":\\"$3\\"}" ;;
       "label list ${OWN} "*) printf 'bug\\nneeds info\\n' ;; "issue edit "*) ;;`,
    );
    shop.sh(UPSTREAM);
    const agent = `touch stray; if grep -q 4 .pawl-run/issue.json; then echo 'Label: bug'; else ${byTurn("echo 'Label: needs'", "echo 'Label: needs info'")}; fi`;
    const run = await shop.install('triage-issues', { agent }).play();
    expect(run).toMatchObject({ state: 'success', changed: false });
    expect(await shop.item(run, 2)).toMatchObject({
      changed: false,
      red: [['label exists'], ['label exists'], []],
    });
    expect(
      shop
        .lines('gh')
        .filter((call) => call.startsWith('issue edit'))
        .sort(),
    ).toEqual([`issue edit 4 ${OWN} --add-label bug`, `issue edit 9 ${OWN} --add-label needs info`]);
  });

  it('that import makes of a PROMPT.md ends when the plan is done, whatever the agent promises', async ({
    open,
    expect,
  }) => {
    const prompt = 'Do one task of @fix_plan.md, for {{user}}. Then say <promise>DONE</promise>.\n';
    const shop = await open({ 'PROMPT.md': prompt, 'fix_plan.md': '- [ ] half\n' });
    const { spec } = await shop.json('import', 'PROMPT.md');
    const agent = byTurn(
      "echo '<promise>DONE</promise>'",
      `${HALF}; ${HALF_TEST}; ${put('fix_plan.md', '- [x] half')}`,
    );
    const run = await shop
      .install('prompt', { from: join(shop.repo, spec), agent, judge: WANTS_TEST })
      .play();
    expect(run).toMatchObject({
      state: 'success',
      red: [['fix_plan.md has no open box'], ['fix_plan.md has no open box'], []],
    });
    expect(shop.out('prompt-work-1')).toContain(prompt);
  });
});
