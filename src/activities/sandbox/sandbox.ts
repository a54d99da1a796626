/** Confines one command or agent of a run: what it may write, what it cannot see, and which variables it lacks. */

import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { resultsIn } from '../../ecosystems/runners/watch.ts';
import { unlessThrown } from '../../protocol/errors.ts';
import { cacheDir, type Environment, foldersOf } from '../../protocol/home.ts';
import { isSecretVariable } from '../../protocol/secrets.ts';
import { specEnvironment } from '../../spec/environment.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import { pathInside } from '../../system/files.ts';
import { everyCheckout } from '../../system/git/modules.ts';
import { confining } from '../../system/sandbox/bubblewrap.ts';
import type { Rule } from '../../system/sandbox/mounts.ts';
import type { Launch } from '../../system/supervisor.ts';
import { expandVariables } from '../attempt/environment.ts';
import { redirectionDir, redirectionFile } from '../redirect/variables.ts';
import type { Services } from '../services.ts';
import type { Workdir, Workspace } from '../workspace/workspace.ts';
import { dotenvFilesIn } from './dotenv.ts';
import { isLoginOf, programRules, programsIn, scrubbed } from './logins.ts';
import type { Confiner } from './machine.ts';
import * as places from './places.ts';

/** Who a process is, which decides what more it gets. */
export interface Standing {
  /**
   * `user`: it acts for the user, and is not confined. `registries`: it installs, and gets their logins.
   * `hidden`: it is a hidden gate, and sees its own files.
   */
  as?: 'user' | 'registries' | 'hidden';
  /** The shell command, for the agent programs that it names. */
  command?: string;
  agent?: AgentPlan;
  /** The adapter's own folder. */
  scratchDir?: string;
}

/** What a command was kept from. */
export interface Limits {
  rules: Rule[];
  withheld: string[];
  network: boolean;
}

interface Surroundings {
  services: Services;
  workspace: Workspace;
  /** That of the shell that started the run. */
  shellEnv: Environment;
  specDir: string;
  /** What of the envFile is there for the commands that act for the user. */
  reserved: Environment;
  /** Its own, and those of the registered loops. */
  envFiles: string[];
}

/** Without its proxy's password a command has no network. Git needs each of its numbered keys. */
const NEVER_WITHHELD = /^((https?|all)_proxy|GIT_CONFIG_KEY_\d+)$/i;

export class Sandbox {
  private readonly given = new WeakMap<Standing, Limits | undefined>();

  constructor(
    readonly confiner: Confiner,
    private readonly around: Surroundings,
  ) {}

  /** Whether it is Pawl's own, whose limits are known. */
  get holds(): boolean {
    return this.confiner.kind === 'bubblewrap';
  }

  confine(workdir: Workdir, launch: Launch, standing: Standing): Launch {
    const { confiner } = this;
    if (confiner.kind === 'program') {
      const prefix = confiner.words.map((word) =>
        expandVariables(word.replace(/^\$(\w+)$/, '${$1}'), launch.env),
      );
      return { ...launch, argv: [...prefix, ...launch.argv] };
    }
    const limits = this.limits(workdir, standing);
    this.given.set(standing, limits);
    if (confiner.kind === 'none' || !limits) return launch;
    const env = { ...places.cacheVariables(launch.env, signsOf(workdir, standing.command)), ...launch.env };
    const secrets = { ...this.around.shellEnv, ...this.around.reserved };
    for (const name of limits.withheld) if (env[name] === secrets[name]) delete env[name];
    // Git refuses to start if a numbered key lacks its value.
    for (const name of limits.withheld) if (name.startsWith('GIT_CONFIG_VALUE_')) env[name] ??= '';
    const prefix = confining(confiner.bubblewrap, { ...limits, cwd: launch.cwd });
    return { ...launch, env, argv: [...prefix, ...launch.argv] };
  }

  /** What a command that has run was kept from. */
  limitsOf(workdir: Workdir, standing: Standing): Limits | undefined {
    return this.given.get(standing) ?? this.limits(workdir, standing);
  }

  /** Undefined if Pawl sets none. */
  private limits(workdir: Workdir, standing: Standing): Limits | undefined {
    if (!this.holds || standing.as === 'user') return undefined;
    const { plan } = this.around.workspace;
    const env = { ...this.around.shellEnv, ...specEnvironment(plan) };
    const { agent, command = agent?.run ?? '' } = standing;
    const programs = [...(agent ? [agent.runtime] : []), ...programsIn(command)];
    const {
      write = [],
      read = [],
      hide = [],
      network = true,
    } = plan.workspace.confine === 'off' ? {} : (plan.workspace.confine ?? {});
    const own = (paths: string[], access: Rule['access']) =>
      paths.map((path) => ({ path: path.replace(/^~(?=\/|$)/, foldersOf(env).home), access }));
    const hidden = own(hide, 'hide');
    const writable = own(write, 'write');
    for (const { path } of writable) makeIfMissing(path);
    const usual = [...this.machine(env, workdir, standing), ...programRules(programs, env)].filter(
      ({ path }) => !hidden.some((each) => pathInside(each.path, path)),
    );
    return {
      rules: [...usual, ...hidden, ...own(read, 'read'), ...writable, ...this.ofRun(workdir, standing)],
      withheld: this.withheld(programs, standing, env),
      // A model is on the network.
      network:
        network || (agent !== undefined && agent.runtime !== 'command' && agent.runtime !== 'scripted'),
    };
  }

  private machine(env: Environment, workdir: Workdir, { as, command }: Standing): Rule[] {
    const { services, workspace, specDir, envFiles } = this.around;
    const { plan } = workspace;
    const { gitDir, checkout } = workspace.run.workspace;
    const dotenvs = (checkout ? [checkout, join(checkout, plan.workspace.dir)] : [])
      .flatMap(dotenvFilesIn)
      // The user has pointed commands at it.
      .filter((path) => !Object.values(env).some((value) => value.includes(path)));
    const rules = (access: Rule['access'], ...paths: (string | null)[]) =>
      paths.flatMap((path) => (path ? { path, access } : []));
    const open = as === 'registries' ? places.registryLogins(env) : [];
    const stores = [...everyCheckout(workspace.worktree)].map(({ place }) => place.repository.gitDir);
    const settings = [...places.gitSettings(env), ...stores.map((dir) => join(dir, 'config'))];
    return [
      // These may be in the temporary folder.
      ...rules('read', foldersOf(env).home),
      ...rules('write', ...places.temporaryFolders(env), ...places.caches(env, signsOf(workdir, command))),
      ...rules('read', checkout, gitDir, ...stores, plan.specPath),
      ...rules('read', cacheDir(services.workerEnv), ...places.programsInCache(env)),
      // An envFile also holds what is not for this command, such as a webhook's secret.
      ...rules('hide', ...[...envFiles, ...dotenvs].filter(places.isFile)),
      ...rules('hide', services.home.path, join(foldersOf(env).data, 'pawl')),
      ...rules(
        'hide',
        ...places.sockets(env),
        ...places.credentialStores(env).filter((path) => !open.includes(path)),
      ),
      ...rules(
        'read',
        ...places.toolsAmongSockets(env),
        pathInside(services.home.path, specDir) ? specDir : null,
      ),
      ...scrubbed(
        [...settings, ...(as === 'registries' ? [] : places.registrySettings(env))],
        join(workspace.dir, 'scrubbed'),
      ),
    ];
  }

  /** No key of the spec's changes these. */
  private ofRun({ root }: Workdir, { as, agent, scratchDir }: Standing): Rule[] {
    const { workspace } = this.around;
    const worktree = workspace.worktreeAt(root);
    const access = agent?.permissions === 'read-only' ? 'read' : 'write';
    const rules: Rule[] = [{ path: root, access }];
    if (worktree)
      rules.push(
        { path: worktree.agent.dir, access },
        { path: join(workspace.run.workspace.gitDir, 'objects'), access: 'read' },
      );
    if (scratchDir) rules.push({ path: scratchDir, access: 'write' });
    if (!agent)
      rules.push(
        { path: workspace.probesDir, access: 'read' },
        { path: resultsIn(workspace.probesDir), access: 'write' },
      );
    rules.push(
      { path: redirectionDir(workspace.dir, root), access },
      { path: redirectionFile(workspace.dir, root), access: 'read' },
    );
    if (as !== 'hidden')
      rules.push(...workspace.plan.heldOut.map((path) => ({ path, access: 'hide' as const })));
    return rules;
  }

  private withheld(programs: string[], { as }: Standing, env: Environment): string[] {
    const { workspace, shellEnv } = this.around;
    const { plan } = workspace;
    // GitHub is a registry too.
    const reserved = as === 'registries' ? {} : this.around.reserved;
    const ofSpec = Object.keys(specEnvironment(plan)).filter((name) => !(name in reserved));
    const given = new Set([...ofSpec, ...(plan.passEnv ?? [])]);
    return Object.entries({ ...shellEnv, ...reserved })
      .filter(
        ([name, value]) => isSecretVariable(name, value) && !given.has(name) && !NEVER_WITHHELD.test(name),
      )
      .map(([name]) => name)
      .filter(
        (name) =>
          !isLoginOf(programs, name, env) && !(as === 'registries' && places.REGISTRY_VARIABLE.test(name)),
      );
  }
}

/** A path that is missing cannot be opened for writing, so it becomes a folder. */
function makeIfMissing(path: string): void {
  unlessThrown(() => mkdirSync(path, { recursive: true }));
}

/** What tells which package managers a command may use. */
function signsOf({ root, cwd }: Workdir, command = ''): string {
  return [command, ...[root, cwd].flatMap((dir) => unlessThrown(() => readdirSync(dir)) ?? [])].join('\n');
}
