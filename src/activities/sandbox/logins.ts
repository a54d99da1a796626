/** What a confined command gets of the agent programs' own folders, and of settings and variables that hold a login. */
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { digestOf } from '../../protocol/digest.ts';
import { unlessThrown } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { withoutLogins } from '../../protocol/secrets.ts';
import { HOMES, type ProgramHome } from '../../runtimes/homes.ts';
import { specEnvironment } from '../../spec/environment.ts';
import type { Plan } from '../../spec/plan.ts';
import type { Records } from '../../store/store.ts';
import { isExecutable, readText } from '../../system/files.ts';
import type { Rule } from '../../system/sandbox/mounts.ts';

/** The agent programs that a shell command starts by name. A path such as `~/.claude` starts none. */
export function programsIn(command: string): string[] {
  return Object.keys(HOMES).filter((name) =>
    new RegExp(`(^|[\\s;&|("'\`/])${name}($|[\\s;&|)"'\`-])`).test(command),
  );
}

/** `used` get their conversations and logins. Nothing gets another's login. */
export function programRules(used: string[], env: Environment): Rule[] {
  return Object.entries(HOMES).flatMap(([name, homeOf]): Rule[] => {
    const home = homeOf(env);
    if (!used.includes(name)) return home.logins.map((path) => ({ path, access: 'hide' }));
    makeMissing(home);
    return [
      ...home.folders.map((path) => ({ path, access: 'write' as const })),
      ...[...Object.keys(home.settings), ...home.folders.flatMap(scriptsIn), ...(home.clouds ?? [])].map(
        (path) => ({ path, access: 'read' as const }),
      ),
      ...(home.scratch ?? []).map((path) => ({ path, access: 'scratch' as const })),
    ];
  });
}

export function isLoginOf(used: string[], variable: string, env: Environment): boolean {
  return used.some((name) => {
    const { variables, naming = [] } = HOMES[name]?.(env) ?? {};
    return variables?.test(variable) || naming.some((file) => readText(file)?.split(/\W/).includes(variable));
  });
}

const FORGE_TOKEN = /^((GH|GITHUB)(_ENTERPRISE)?|GITLAB|GITEA)_TOKEN$/;

/** A triggered loop has only its envFile for its forge's token. If it or a parent acts for the user, the token is for that. */
export async function reservedVariables(
  { runs, blobs }: Pick<Records, 'runs' | 'blobs'>,
  plan: Plan,
  parent: string | null,
): Promise<Environment> {
  const tokens = Object.entries(specEnvironment(plan)).filter(
    ([name]) => FORGE_TOKEN.test(name) && !(name in plan.env),
  );
  if (tokens.length === 0) return {};
  const plans = [plan];
  for (let run = parent && (await runs.get(parent)); run; run = run.parent && (await runs.get(run.parent)))
    plans.push(await blobs.plan(run.plan));
  return plans.some(actsForUser) ? Object.fromEntries(tokens) : {};
}

/** With another loop's secret, an agent could start that loop. */
export async function envFilesOf(
  { loops, blobs }: Pick<Records, 'loops' | 'blobs'>,
  plan: Plan,
): Promise<string[]> {
  const registered = await Promise.all((await loops.list()).map((loop) => blobs.plan(loop.plan)));
  return [plan, ...registered].flatMap(({ envFile }) => envFile ?? []);
}

function actsForUser({ deliver, trigger, steps, gates }: Plan): boolean {
  const hasCredentials = [...steps, ...gates].some((each) => 'credentials' in each && each.credentials);
  return hasCredentials || deliver.length > 0 || trigger?.poll !== undefined;
}

/** Each file that holds a login is shown without it, from a copy in `dir`. */
export function scrubbed(files: string[], dir: string): Rule[] {
  return files.flatMap((path): Rule[] => {
    const text = readText(path) ?? '';
    const clean = withoutLogins(text);
    if (clean === text) return [];
    const instead = join(dir, digestOf(clean).slice(-16));
    mkdirSync(dir, { recursive: true });
    if (!existsSync(instead)) writeFileSync(instead, clean);
    return [{ path, access: 'read', instead }];
  });
}

/** Only what exists can be made read-only, so a setting that is missing is first made, empty. */
function makeMissing({ folders, settings, scratch = [] }: ProgramHome): void {
  const all = [...[...folders, ...scratch].map((path) => [path, null] as const), ...Object.entries(settings)];
  for (const [path, text] of all.filter(([each]) => !existsSync(each)))
    unlessThrown(() => {
      mkdirSync(text === null ? path : dirname(path), { recursive: true, mode: 0o700 });
      if (text !== null) writeFileSync(path, text, { flag: 'wx', mode: 0o600 });
    });
}

/** People keep what their hooks and status lines run beside the settings, under any name. */
function scriptsIn(folder: string): string[] {
  const isScript = (name: string) =>
    /^(scripts|bin|\.git)$|\.(sh|py|rb|[cm]?[jt]s|md|toml)$/.test(name) || isExecutable(join(folder, name));
  return (unlessThrown(() => readdirSync(folder)) ?? []).filter(isScript).map((name) => join(folder, name));
}
