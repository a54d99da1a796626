/** A delivery carries only the name of a submodule's commit, so whoever gets it must be able to find that commit. */
import { posix } from 'node:path';
import { type Environment, slug } from '../../protocol/home.ts';
import { readable } from '../../system/git/git.ts';
import { allModuleChanges, type ModuleChange } from '../../system/git/module-changes.ts';
import { isUnderRefs } from '../../system/git/refs.ts';
import { FETCH_FLAGS, NETWORK } from '../../system/git/remotes.ts';
import { bareGit } from '../../system/git/repository.ts';
import type { StepScope } from '../attempt/scope.ts';
import { targetOf } from './merge.ts';
import { DeliveryError } from './shipment.ts';

/** Throws if this delivery, or one after it, could not carry a submodule's change. */
export async function checkSubmodules(scope: StepScope): Promise<void> {
  const { plan, run, state, index, shellEnv: env } = scope;
  const left = plan.deliver.slice(index).filter(({ kind }) => kind !== 'run');
  if (left.length === 0) return;
  const changes = await allModuleChanges(
    run.workspace,
    { from: run.workspace.base, to: state.position.commit },
    env,
  );
  if (changes.length === 0) return;
  let far: string | undefined;
  for (const delivery of left)
    if (delivery.kind !== 'merge' || (await targetOf(scope, delivery.into)).remote) far ??= delivery.kind;

  for (const change of changes) {
    const { path, to, store } = change;
    if (!to || (!far && store?.checkout)) continue;
    const why = await whyUnpublished(change, to, `refs/pawl/${slug(run.id)}/published`, env);
    if (why === undefined) continue;
    throw new DeliveryError(
      'blocked',
      `A ${far ?? 'merge'} delivery cannot carry the run's change to the submodule ${readable(path)}: ${why}. ` +
        `${index === 0 ? 'Nothing was' : 'Nothing more was'} delivered. Take the work with \`pawl accept ${run.id}\`. ` +
        "Or push that commit to the submodule's remote, and rerun.",
    );
  }
}

/** Undefined if a branch or a tag of the submodule's remote has `commit`. `scratch` is a place for refs. */
async function whyUnpublished(
  change: ModuleChange,
  commit: string,
  scratch: string,
  env: Environment,
): Promise<string | undefined> {
  if (!change.store) return `no repository here has its commit ${commit}`;
  const git = bareGit(change.store.gitDir, env);
  const own = await git.maybe(['config', '--get', 'remote.origin.url']);
  if (own && (await isUnderRefs(git, commit, 'refs/remotes/origin'))) return undefined;
  const url = own ? 'origin' : await listedUrl(change, env);
  if (!url) return `it has no remote, and its commit ${commit} is only here`;
  // As `git submodule` does, since an agent may have written the address.
  const asking = own ? git : git.with({ GIT_PROTOCOL_FROM_USER: '0' });
  const refs = ['heads', 'tags'].map((kind) => `+refs/${kind}/*:${scratch}/${kind}/*`);
  const { code, stderr } = await asking.attempt(['fetch', ...FETCH_FLAGS, '--', url, ...refs], NETWORK);
  const found = await isUnderRefs(git, commit, scratch);
  await git.bytes(['update-ref', '--stdin'], {
    input: await git.bytes(['for-each-ref', '--format=delete %(refname)', scratch]),
  });
  if (code !== 0)
    return `its remote could not be asked for the commit ${commit} (${stderr.trim().split('\n')[0]})`;
  return found ? undefined : `its remote lacks the commit ${commit}`;
}

/** What `.gitmodules` says. An address that starts with a dot goes from the parent's `origin`. */
async function listedUrl({ listed }: ModuleChange, env: Environment): Promise<string | undefined> {
  if (!listed) return undefined;
  const git = bareGit(listed.gitDir, env);
  const url = await git.maybe([
    'config',
    `--blob=${listed.commit}:.gitmodules`,
    `submodule.${listed.name}.url`,
  ]);
  if (!url || !/^\.\.?\//.test(url)) return url;
  const origin = await git.maybe(['config', '--get', 'remote.origin.url']);
  const [, host = '', path] = /^([\w+.-]+:\/\/[^/]*|[^/]*:)?(.+)$/.exec(origin ?? '') ?? [];
  return path && host + posix.join(path, url);
}
