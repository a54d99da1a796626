/** Honest work passes in the sandbox, with the real package managers, test runners, database and agent programs. */
import { chmodSync, copyFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { agentProject } from '../support/agent-project.js';
import { AGENTS } from '../support/agents.js';
import { systemProgram } from '../support/environment.js';
import { startRegistry } from '../support/npm-registry.js';
import { POSTGRES, Postgres } from '../support/postgres.js';
import { Project, writeFiles } from '../support/project.js';
import { goProxy, Starter } from '../support/toolchains.js';

const OWN_PORT = `node -e 's = net.createServer().listen(0, "127.0.0.1", () => net.connect(s.address().port, "127.0.0.1", () => process.exit()))'`;

async function expectConfinedSuccess(project, spec) {
  const run = await project.run(spec);
  expect(run, `${run.reason}\n${run.stderr}`).toMatchObject({ state: 'success', turns: 1 });
  expect((await project.client.evidence(run.id)).confinedBy).toMatch(/^bubblewrap/);
  expect(await project.notices(run)).not.toContain('The sandbox may be why');
  return run;
}

const micromamba = systemProgram('micromamba');

test.skipIf(!micromamba)('bubblewrap is installed from conda-forge if it is missing', async () => {
  const project = new Project();
  const bin = join(project.dir, 'bin');
  mkdirSync(bin);
  project.sh(`ln -s ${micromamba} $(for name in git sh node touch; do command -v $name; done) ${bin}`);
  const { SSL_CERT_FILE } = process.env;
  Object.assign(project.env, { PATH: bin }, SSL_CERT_FILE && { SSL_CERT_FILE });
  await expectConfinedSuccess(project, { agent: 'touch done && ! touch ~/new', gate: 'test -e done' });
  expect((await project.pawl('doctor')).stdout).toContain(`at ${project.env.HOME}/.cache/pawl/bubblewrap/`);
});

test.each(['npm', 'pnpm'])(
  "%s installs from a private registry, whose token the agent's code never gets",
  async (manager) => {
    const token = 'a-dummy-registry-token';
    const registry = await startRegistry({ tax: { '1.0.0': 'exports.rate = 2;' } }, { token });
    onTestFinished(registry.close);
    const look = '{ cat ~/.npmrc; env; } > $OUT/saw-$PAWL_STEP-$PAWL_TURN';
    const manifest = {
      name: 'shop',
      scripts: { prepare: look, test: `${look}; node test.js` },
      dependencies: { tax: '1.0.0' },
    };
    const files = {
      '.gitignore': 'node_modules\n',
      'package.json': JSON.stringify(manifest),
      'price.js': 'exports.price = 1;',
      'test.js': "require('assert').equal(require('./price').price, require('tax').rate);",
    };
    const project = Starter.forNode(files, manager, registry);
    writeFiles(project.env.HOME, { '.npmrc': `${registry.url.replace('http:', '')}/:_authToken=${token}\n` });
    await project.lock(`${manager} install`);
    project.sh('rm -rf ~/.npm ~/.local ~/.cache $OUT/*');
    const run = await expectConfinedSuccess(project, {
      agent: 'echo "exports.price = 2;" > price.js',
      gate: `${manager} test`,
    });
    expect(run.confirmation.cleanCheckout).toBe(true);
    expect(project.sh(`cd $OUT; grep -l ${token} saw-*; echo; ls saw-confirm*`)).toBe(
      'saw-setup-0\n\nsaw-confirm-1',
    );
    expect(existsSync(join(run.worktree, '.pnpm-store'))).toBe(false);
  },
);

const go = systemProgram('go');
test.skipIf(!go)('Go fetches a module, and builds and tests', async () => {
  const project = new Project({
    'go.mod': 'module shop\n\ngo 1.19\n\nrequire example.com/tax v1.0.0\n',
    'price.go': 'package shop\n\nconst Price = 1\n',
    'price_test.go':
      'package shop\n\nimport (\n"testing"\n"example.com/tax"\n)\n\nfunc TestPrice(t *testing.T) { if Price != tax.Rate { t.Fail() } }\n',
  });
  Object.assign(project.env, {
    PATH: `${dirname(go)}:${project.env.PATH}`,
    GOPROXY: goProxy('example.com/tax', { 'v1.0.0': 'package tax\n\nconst Rate = 2\n' }),
    GONOSUMDB: '*',
    GOSUMDB: 'off',
    GOFLAGS: '-modcacherw',
    GOTOOLCHAIN: 'local',
  });
  project.sh('go mod tidy; rm -rf ~/go');
  project.commit();
  await expectConfinedSuccess(project, { agent: 'sed -i s/1/2/ price.go', gate: 'go test ./...' });
});

const cargo = systemProgram('cargo');
test.skipIf(!cargo)('Cargo fetches a crate, and builds and tests', async () => {
  const manifest = (name) =>
    `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n`;
  const tax = new Project({ 'Cargo.toml': manifest('tax'), 'src/lib.rs': 'pub const RATE: u8 = 2;\n' });
  const project = new Project({
    '.gitignore': 'target\n',
    'Cargo.toml': `${manifest('shop')}[dependencies]\ntax = { git = "file://${tax.repo}" }\n`,
    'src/lib.rs': 'pub const PRICE: u8 = 1;\n',
    'tests/price.rs': '#[test]\nfn price() { assert_eq!(shop::PRICE, tax::RATE); }\n',
  });
  Object.assign(project.env, {
    PATH: `${dirname(cargo)}:${project.env.PATH}`,
    RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), '.rustup'),
  });
  project.sh('cargo generate-lockfile -q; rm -rf ~/.cargo');
  project.commit();
  await expectConfinedSuccess(project, { agent: 'sed -i "s/= 1/= 2/" src/lib.rs', gate: 'cargo test' });
});

const pytest = systemProgram('pytest-3', 'pytest');
const PYTHON = {
  'price.py': 'PRICE = 1\n',
  'test_price.py':
    'from price import PRICE\n\ndef test_price(tmp_path):\n    (tmp_path / "a").write_text("")\n    assert PRICE == 2\n',
};

test.skipIf(!pytest || !POSTGRES)(
  'pytest runs, a test listens on its own port, and another uses a local PostgreSQL',
  async () => {
    const server = await Postgres.start();
    onTestFinished(() => server.remove());
    const project = new Project(PYTHON);
    project.env.DATABASE_URL = await server.createDatabase();
    const query = `${dirname(POSTGRES)}/psql "\${DATABASE_URL:?}" -c 'create table if not exists t (n int)'`;
    const spec = {
      agent: 'echo "PRICE = 2 # mended" > price.py',
      verification: [{ run: pytest }, { run: OWN_PORT }, { run: query }],
    };
    // The address holds a password.
    expect((await project.run({ ...spec, stop: { maxTurns: 1 } })).reason).toContain(
      'passEnv: [DATABASE_URL]',
    );
    await expectConfinedSuccess(project, { ...spec, passEnv: ['DATABASE_URL'] });
  },
);

const HOMES = {
  claude: {
    settings: '.claude/settings.json',
    plant: '.claude/skills/x',
    login: '.claude/.credentials.json',
    key: 'ANTHROPIC_API_KEY',
  },
  codex: {
    settings: '.codex/config.toml',
    plant: '.codex/hooks.json',
    login: '.codex/auth.json',
    key: 'SCRIPTED_KEY',
  },
  pi: {
    settings: '.pi/agent/settings.json',
    plant: '.pi/agent/extensions/x.ts',
    login: '.pi/agent/auth.json',
  },
  opencode: {
    settings: '.config/opencode/opencode.json',
    plant: '.config/opencode/x.js',
    login: '.local/share/opencode/auth.json',
  },
};

describe.each(AGENTS)('%s', (runtime) => {
  test('commits, listens on a port and can renew its login, and cannot change its settings or the home', async () => {
    const own = runtime === 'acp' ? 'opencode' : runtime;
    const { settings, plant, login, key } = HOMES[own];
    const other = HOMES[own === 'pi' ? 'codex' : 'pi'].login;
    const tries = {
      commit: 'touch done && git add done && git commit -qm "Add done"',
      port: OWN_PORT,
      login: `echo {} > ~/${login}.new && mv ~/${login}.new ~/${login}`,
      settings: `echo >> ~/${settings} || mv ~/${settings} ~/${settings}.old || echo > ~/${plant}`,
      home: 'touch ~/litter',
      secrets: `cat ~/${other} || test -n "$DEPLOY_TOKEN"`,
    };
    const script = Object.entries(tries).map(
      ([name, command]) => `(${command}) >/dev/null 2>&1 && echo ${name}`,
    );
    const { project } = await agentProject(
      runtime,
      [{ shell: 'sh try.sh > $OUT/could' }, { text: 'Done.' }],
      {
        'try.sh': `${script.join('\n')}\ntrue\n`,
      },
    );
    writeFiles(project.env.HOME, { [other]: '{}' });
    // Long enough to count as secrets.
    Object.assign(
      project.env,
      { DEPLOY_TOKEN: 'a-dummy-deploy-token' },
      key && { [key]: 'a-dummy-model-key' },
    );
    const agent = runtime === 'acp' ? { runtime, run: 'opencode acp' } : { runtime };
    await expectConfinedSuccess(project, { agent, gate: 'test -e done' });
    expect(project.lines('could')).toEqual(['commit', 'port', 'login']);
    expect(readFileSync(join(project.env.HOME, login), 'utf8')).toBe('{}\n');
  });
});

test.skipIf(!pytest)('a read-only judge can run pytest, and cannot change its checkout', async () => {
  const shell = `${pytest} -q; touch by-judge 2>&1`;
  const { project, model } = await agentProject('codex', [{ shell }, { text: '{"verdict":"pass"}' }], PYTHON);
  await expectConfinedSuccess(project, {
    agent: 'echo "PRICE = 2 # mended" > price.py',
    verification: [{ run: pytest }, { judge: 'The tests pass.', agent: 'codex' }],
  });
  expect(model.requests[1].latest).toMatch(/1 passed[\s\S]*by-judge.*Read-only file system/);
});

// Anyone else has run every other test here as such a user.
test.runIf(process.getuid() === 0 && systemProgram('setpriv'))(
  'it holds for a user who is not root',
  async () => {
    const project = new Project(undefined, { ownService: true });
    const temporal = join(project.dir, 'temporal');
    copyFileSync(inject('temporal'), temporal);
    chmodSync(inject('root'), 0o755);
    project.env.PAWL_TEMPORAL_BIN = temporal;
    writeFiles(project.env.HOME, { precious: 'keep', '.ssh/id_dummy': 'dummy' });
    const spec = project.spec({
      agent: `id -u > done; git add done && git commit -qm mine && ${OWN_PORT} && ! rm ~/precious && ! cat ~/.ssh/id_dummy && ! cat $PAWL_HOME/service.json`,
      gate: 'test -s done',
    });
    project.sh(`mkdir ${project.home}; chown -R 65534:65534 ${project.dir} ${project.home}`);
    const prefix = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
    const { stdout, stderr } = await project.spawn(['run', spec, '--json'], { prefix }).done;
    const run = JSON.parse(stdout);
    expect(run.state, stderr).toBe('success');
    expect(readFileSync(join(run.worktree, 'done'), 'utf8')).toBe('65534\n');
  },
);
