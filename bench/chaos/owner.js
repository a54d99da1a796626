/** Takes work into a checkout of their own, by `accept` and a `merge` delivery in turn, and looks at every file after each try. */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const FILES = 200;
const LOOK_MS = 400;
/** Once the kills are over. Until then, each of them may cut the same accept short. */
const MAX_TRIES = 3;
const SHARED = Array.from({ length: FILES }, (_, index) => `shared/${index}`);

/** Runs write the first line, and the owner the last. */
const sharedFiles = (run, own) =>
  Object.fromEntries(SHARED.map((path) => [path, `run ${run}\n-\n-\n-\nown ${own}\n`]));

export class Owner {
  /** For each look, the files `found`, and the sets of files that are `allowed`. */
  looks = [];
  /** Runs that did not succeed, and work that never arrived. */
  failures = [];
  counts = { accepts: 0, merges: 0, repeats: 0 };
  #stopped = false;
  #finishing = false;
  #finished = false;

  constructor(scratch) {
    this.scratch = scratch;
    this.repo = join(scratch.dir, 'owned');
    mkdirSync(join(this.repo, 'shared'), { recursive: true });
    this.#write({ ...sharedFiles(0, 0), '.gitignore': 'ignored\n', edited: '' });
    this.#sh('git init -qb main && git config user.name Test && git config user.email test@example.com');
    this.#sh('git add -A && git commit -qm start');
    this.working = this.#work().finally(() => {
      this.#finished = true;
    });
  }

  /** Files are being replaced at this moment. */
  get isReceiving() {
    const dir = join(this.repo, '.git/pawl');
    return existsSync(dir) && readdirSync(dir).some((name) => existsSync(join(dir, name, 'reached')));
  }

  get idle() {
    return this.#finished;
  }

  /** Starts no further round, once there has been one of each kind. */
  finish() {
    this.#finishing = true;
  }

  stop() {
    this.#stopped = true;
    return this.working;
  }

  async #work() {
    let own = 0;
    for (let round = 1; (!this.#finishing || round <= 2) && !this.#stopped; round++) {
      const merges = round % 2 === 0;
      const name = `${merges ? 'merge' : 'accept'}-${round}`;
      const mine = { edited: name, untracked: name, ignored: name };
      this.#write(mine);
      const run = await this.#run(name, round, merges);
      if (!run) return;
      if (run.state !== 'success') return void this.failures.push(`${run.id} is ${run.state}: ${run.reason}`);
      if (!merges) {
        own = round;
        this.#write(sharedFiles(round - 1, own));
      }
      const whole = (at) => ({ ...sharedFiles(at, own), ...mine, '.gitignore': 'ignored\n' });
      for (let tries = 0; !merges && !(await this.#accept(run)); await sleep(LOOK_MS)) {
        if (!(await this.#patiently(() => this.scratch.api(`runs/${run.id}`)))) return;
        this.looks.push({ name, found: this.#files(), allowed: [whole(round - 1), whole(round)] });
        this.counts.repeats++;
        if (this.#finishing && ++tries === MAX_TRIES)
          return void this.failures.push(`${run.id} could not be accepted: ${this.error}`);
      }
      if (!merges) this.#sh('git commit -qm accepted shared');
      const status = this.#sh("git status --short; find .git -maxdepth 1 -name '*.lock'");
      this.looks.push({
        name,
        found: { ...this.#files(), 'the index': status },
        allowed: [{ ...whole(round), 'the index': ' M edited\n?? untracked\n' }],
      });
      this.counts[merges ? 'merges' : 'accepts']++;
    }
  }

  /** Gives it once it has ended. */
  #run(name, round, merges) {
    const { scratch } = this;
    const spec = scratch.write('owned.yaml', {
      name,
      goal: 'Number the files.',
      agent: { runtime: 'command', run: `sed -i '1s/.*/run ${round}/' shared/*` },
      verification: [{ name: 'check', run: `grep -qx 'run ${round}' shared/0` }],
      workspace: { base: 'main' },
      retry: { maxRetriesPerStep: 10, backoff: '1ms' },
      ...(merges && { deliver: ['merge'] }),
    });
    return this.#patiently(async () => {
      // If the answer to a start is lost and the run is not, the list shows it.
      const runs = await scratch.api(`runs?loop=${name}`);
      if (runs.length === 0) await scratch.api('runs', { spec, cwd: this.repo, env: scratch.env });
      return runs.every(({ endedAt }) => endedAt !== null) && runs.at(-1);
    });
  }

  #accept({ id }) {
    return this.scratch.api(`runs/${id}/accept`, {}).catch((error) => {
      this.error = error.message;
    });
  }

  /** Undefined once it is stopped. */
  async #patiently(ask) {
    for (; !this.#stopped; await sleep(LOOK_MS)) {
      const answer = await ask().catch(() => undefined);
      if (answer) return answer;
    }
  }

  #sh(command) {
    return this.scratch.sh(`cd '${this.repo}' && ${command}`);
  }

  #write(files) {
    for (const [path, text] of Object.entries(files)) writeFileSync(join(this.repo, path), text);
  }

  #files() {
    const paths = this.#sh("find . -name .git -prune -o ! -type d -printf '%P\\n'").split('\n').slice(0, -1);
    return Object.fromEntries(paths.map((path) => [path, readFileSync(join(this.repo, path), 'utf8')]));
  }
}
