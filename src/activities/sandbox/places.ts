/** The well-known places of a user's machine that a confined command may write to, or must not see. */
import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { type Environment, type Folders, foldersOf } from '../../protocol/home.ts';
import { pathInside } from '../../system/files.ts';

/**
 * Package managers' folders beside those in `~/.cache`, each after a pattern for the files and commands that
 * call for it. None holds the manager's settings, or is on PATH.
 */
function cachesBySign(
  env: Environment,
  { home, data, state }: Folders,
): Record<string, (string | undefined)[]> {
  const cargo = env.CARGO_HOME || join(home, '.cargo');
  const gradle = env.GRADLE_USER_HOME || join(home, '.gradle');
  const pnpm = env.PNPM_HOME || join(data, 'pnpm');
  const under = (folder: string, ...names: string[]) => names.map((name) => join(folder, name));
  return {
    '^': [env.npm_config_cache || env.NPM_CONFIG_CACHE || join(home, '.npm'), env.COREPACK_HOME],
    pnpm: [env.npm_config_store_dir, ...under(pnpm, 'store', '.tools'), join(state, 'pnpm')],
    yarn: [env.YARN_CACHE_FOLDER, env.YARN_GLOBAL_FOLDER || join(home, '.yarn/berry')],
    '\\bbun\\b': [join(env.BUN_INSTALL || join(home, '.bun'), 'install/cache')],
    'py|pip|\\buv\\b': [env.PIP_CACHE_DIR, env.UV_CACHE_DIR, env.POETRY_CACHE_DIR],
    '\\bgo[ .]': [
      env.GOCACHE,
      env.GOMODCACHE,
      join(env.GOPATH?.split(delimiter)[0] || join(home, 'go'), 'pkg'),
    ],
    cargo: [env.CARGO_TARGET_DIR, ...under(cargo, 'registry', 'git')],
    'mvn|pom\\.xml': under(join(home, '.m2'), 'repository', 'wrapper'),
    gradle: under(gradle, 'caches', 'wrapper', 'daemon', 'native', 'jdks', 'workers', '.tmp'),
    'dotnet|\\.(sln|csproj)': [env.NUGET_PACKAGES || join(home, '.nuget/packages')],
    gemfile: [join(home, '.bundle/cache')],
    composer: [join(home, '.composer/cache')],
    pubspec: [env.PUB_CACHE || join(home, '.pub-cache')],
  };
}

/** Those that `signs` call for are made if they are missing, as they could not be from inside. */
export function caches(env: Environment, signs: string): string[] {
  const folders = foldersOf(env);
  const absolute = (paths: (string | undefined)[]) =>
    paths.filter((path): path is string => isAbsolute(path ?? ''));
  const known = Object.entries(cachesBySign(env, folders));
  const wanted = known.flatMap(([sign, paths]) => (new RegExp(sign, 'i').test(signs) ? paths : []));
  for (const path of absolute([folders.cache, ...wanted]))
    unlessThrown(() => mkdirSync(path, { recursive: true }));
  const locks = ['.package-cache', '.package-cache-mutate'].map((name) =>
    join(env.CARGO_HOME || join(folders.home, '.cargo'), name),
  );
  return absolute([folders.cache, ...known.flatMap(([, paths]) => paths), ...locks]);
}

/** pnpm cannot link from its store into another mount, and would start a new store in each checkout. */
export function cacheVariables(env: Environment, signs: string): Environment {
  if (!signs.includes('pnpm')) return {};
  const store = env.npm_config_store_dir || join(env.PNPM_HOME || join(foldersOf(env).data, 'pnpm'), 'store');
  return { npm_config_store_dir: store, pnpm_config_store_dir: store };
}

/** In `~/.cache`, what your shell, your editor, git's hooks or Pawl run later. */
export function programsInCache(env: Environment): string[] {
  return entriesOf(
    foldersOf(env).cache,
    /^(pawl|pre-commit|p10k-.*|zsh|oh-my-zsh|zim|antidote|fish|nvim|emacs)$/,
  );
}

export function credentialStores(env: Environment): string[] {
  const { home, config, data, cache } = foldersOf(env);
  const inHome = `.ssh .gnupg .aws .azure .kube .docker .oci .git-credentials .netrc .pgpass .my.cnf .vault-token
    .password-store .pypirc .gem/credentials .terraform.d/credentials.tfrc.json .pulumi/credentials.json .fly .mozilla
    .bash_history .zsh_history .python_history .psql_history .Xauthority .git-credential-cache`;
  const inConfig =
    'gh hub glab-cli tea gcloud git/credentials op sops rclone doctl temporalio github-copilot containers/auth.json google-chrome chromium BraveSoftware';
  const named =
    'GH_CONFIG_DIR GNUPGHOME DOCKER_CONFIG CLOUDSDK_CONFIG AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS KUBECONFIG XAUTHORITY';
  return [
    ...words(inHome).map((name) => join(home, name)),
    ...words(inConfig).map((name) => join(config, name)),
    ...['keyrings', 'kwalletd', 'fish/fish_history'].map((name) => join(data, name)),
    ...['huggingface/token', 'huggingface/stored_tokens', 'git/credential'].map((name) => join(cache, name)),
    ...words(named).flatMap((name) => env[name]?.split(delimiter) ?? []),
    ...(env.RUNNER_TEMP ? entriesOf(env.RUNNER_TEMP, /^(git-credentials-.*|_runner_file_commands)$/) : []),
    ...registryLogins(env),
  ].filter(isAbsolute);
}

/** Setup sees these while no agent's code is there. */
export function registryLogins(env: Environment): string[] {
  const { home, config } = foldersOf(env);
  const cargo = env.CARGO_HOME || join(home, '.cargo');
  return [
    ...['.netrc', '.m2/settings-security.xml', '.composer/auth.json'].map((name) => join(home, name)),
    ...['pypoetry/auth.toml', 'composer/auth.json'].map((name) => join(config, name)),
    ...['credentials', 'credentials.toml'].map((name) => join(cargo, name)),
  ];
}

export const REGISTRY_VARIABLE =
  /^(NPM_|NODE_AUTH_TOKEN$|YARN_|PIP_|UV_|POETRY_|CARGO_REGISTR|GOPROXY$|BUNDLE_|COMPOSER_AUTH$|MAVEN_|NUGET_|ARTIFACTORY_|CODEARTIFACT_)/i;

/** These hold logins beside settings that commands need, such as a mirror's address. */
export function registrySettings(env: Environment): string[] {
  const { home, config } = foldersOf(env);
  return [
    env.npm_config_userconfig || env.NPM_CONFIG_USERCONFIG || join(home, '.npmrc'),
    ...words(
      '.yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .m2/settings.xml .gradle/gradle.properties .bundle/config',
    ).map((name) => join(home, name)),
    ...words('pip/pip.conf uv/uv.toml pnpm/rc').map((name) => join(config, name)),
  ];
}

export function gitSettings(env: Environment): string[] {
  const { home, config } = foldersOf(env);
  return [env.GIT_CONFIG_GLOBAL || join(home, '.gitconfig'), join(config, 'git/config')];
}

export function temporaryFolders(env: Environment): string[] {
  return [...new Set(['/tmp', '/var/tmp', env.TMPDIR ?? ''])].filter(isAbsolute);
}

/** Through each of these, a command could have a program outside act for it. */
export function sockets(env: Environment): string[] {
  const { home } = foldersOf(env);
  const system = 'docker.sock docker podman containerd crio dbus systemd/private libvirt screen snapd.socket';
  const inTemporary =
    /^(ssh-|tmux-|dbus-|vscode-.*\.sock$|nvim|emacs\d|kitty|\.X11-unix$|\.ICE-unix$|cc-socks$|codex-daemon-)/;
  return [
    ...words(system).map((name) => join('/run', name)),
    ...['/var/lib/lxd/unix.socket', '/var/snap/lxd/common/lxd/unix.socket', '/var/lib/incus/unix.socket'],
    ...words('.colima .lima .orbstack .rd/docker.sock .1password').map((name) => join(home, name)),
    ...['/tmp', env.TMPDIR ?? ''].flatMap((folder) => entriesOf(folder, inTemporary)),
    ...sessionFolders(env),
    ...[
      env.SSH_AUTH_SOCK,
      env.VSCODE_IPC_HOOK_CLI,
      env.VSCODE_GIT_IPC_HANDLE,
      env.NVIM,
      env.TMUX?.split(',')[0],
    ],
    env.DOCKER_HOST?.replace(/^unix:\/\//, ''),
    /path=([^,;]+)/.exec(env.DBUS_SESSION_BUS_ADDRESS ?? '')?.[1],
  ].filter((path): path is string => isAbsolute(path ?? ''));
}

/** A version manager such as fnm keeps its links among the session's sockets. */
export function toolsAmongSockets(env: Environment): string[] {
  return sessionFolders(env).flatMap((folder) =>
    (env.PATH ?? '').split(delimiter).flatMap((entry) => {
      const inside = isAbsolute(entry) && pathInside(folder, entry);
      return inside ? join(folder, inside.split('/')[0] ?? '') : [];
    }),
  );
}

function sessionFolders(env: Environment): string[] {
  const own = temporaryFolders(env).includes(env.XDG_RUNTIME_DIR ?? '') ? undefined : env.XDG_RUNTIME_DIR;
  return [`/run/user/${process.getuid?.()}`, own ?? ''].filter(isAbsolute);
}

export function isFile(path: string): boolean {
  return unlessThrown(() => statSync(path).isFile()) ?? false;
}

export function entriesOf(folder: string, names: RegExp): string[] {
  return (unlessThrown(() => readdirSync(folder)) ?? [])
    .filter((name) => names.test(name))
    .map((name) => join(folder, name));
}

function words(text: string): string[] {
  return text.split(/\s+/);
}
