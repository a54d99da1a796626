/** `pawl up --install`. It writes the file, and leaves turning it on to the person, who may first want to add to it. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { builtFile } from '../../protocol/build.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { type Environment, environmentOf, Home } from '../../protocol/home.ts';
import { err, type JsonOption, out, report } from '../terminal.ts';

/** What the service needs to find its programs and its settings. Nothing here can hold a secret. */
const CARRIED =
  /^(PATH|LANG|XDG_CACHE_HOME|NODE_EXTRA_CA_CERTS|PAWL_(TEMPORAL_BIN|TEMPORAL_UI_URL|LOG_LEVEL|MAX_AGENTS|SANDBOX|KEEP_[A-Z]+|ALLOWED_HOSTS|LISTEN)|TEMPORAL_(ADDRESS|NAMESPACE|PROFILE|CONFIG_FILE))$/;
/** Without one of these that the shell has, the service would be another than the person knows. */
const SETTING =
  /^(PAWL_(DATABASE_URL|SCRATCH_REMOTE|READ_TOKEN|CONTROL_TOKEN|TRACES)$|TEMPORAL_|OTEL_|(HTTPS?|NO)_PROXY$|(https?|no)_proxy$)/;
const LABEL = 'dev.pawl.service';

interface Unit {
  file: string;
  content: string;
  commands: string[];
}

export function install(options: JsonOption): void {
  const env = environmentOf(process.env);
  const home = Home.from(env);
  const carried = {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => CARRIED.test(name))),
    PAWL_HOME: home.path,
  };
  const argv = [process.execPath, builtFile('cli.js'), 'up', '--foreground'];
  const config =
    env.XDG_CONFIG_HOME && isAbsolute(env.XDG_CONFIG_HOME) ? env.XDG_CONFIG_HOME : join(homedir(), '.config');
  const { file, content, commands } =
    process.platform === 'darwin'
      ? launchdAgent(argv, carried, home)
      : systemdUnit(argv, carried, home, config);
  try {
    mkdirSync(home.path, { recursive: true, mode: 0o700 });
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  } catch (error) {
    throw new PawlError('bad-request', `Could not write ${file}: ${messageOf(error)}`);
  }
  const leftOut = Object.keys(env).filter((name) => SETTING.test(name) && !CARRIED.test(name));
  const envFile = process.platform === 'darwin' ? file : join(home.path, 'service.env');
  if (leftOut.length > 0)
    err.line(
      `warning: The service will not have ${leftOut.join(', ')}. Add what it needs to ${envFile}.`,
      'warn',
    );
  report(options, { file, commands }, () => {
    out.line(`Wrote ${file}. To turn it on:\n`);
    for (const command of commands) out.line(`  ${command}`, 'bold');
    out.line("\nIt has this shell's PATH and none of its keys. Put those in each loop's envFile.");
  });
}

function systemdUnit(argv: string[], env: Environment, home: Home, config: string): Unit {
  const percent = (text: string) => text.replaceAll('%', '%%');
  const quote = (text: string) => `"${percent(text).replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const lines = [
    '[Unit]',
    'Description=Pawl',
    '',
    '[Service]',
    `ExecStart=${argv.map((word) => quote(word).replaceAll('$', '$$$$')).join(' ')}`,
    ...Object.entries(env).map(([name, value]) => `Environment=${quote(`${name}=${value}`)}`),
    `EnvironmentFile=-${percent(join(home.path, 'service.env'))}`,
    `StandardError=append:${percent(home.logFile)}`,
    'Restart=on-failure',
    'RestartSec=10',
    // The service stops its agents itself, in the order that keeps their work.
    'KillMode=mixed',
    '',
    '[Install]',
    'WantedBy=default.target',
  ];
  return {
    file: join(config, 'systemd/user/pawl.service'),
    content: `${lines.join('\n')}\n`,
    commands: [
      'pawl down',
      'systemctl --user daemon-reload',
      'systemctl --user enable --now pawl',
      'loginctl enable-linger',
    ],
  };
}

function launchdAgent(argv: string[], env: Environment, home: Home): Unit {
  const tag = (name: string, text: string) =>
    `<${name}>${text.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</${name}>`;
  const entry = (name: string, value: string) => `${tag('key', name)}${value}`;
  const entries = [
    entry('Label', tag('string', LABEL)),
    entry('ProgramArguments', `<array>${argv.map((word) => tag('string', word)).join('')}</array>`),
    entry(
      'EnvironmentVariables',
      `<dict>${Object.entries(env)
        .map(([name, value]) => entry(name, tag('string', value)))
        .join('')}</dict>`,
    ),
    entry('StandardErrorPath', tag('string', home.logFile)),
    entry('RunAtLoad', '<true/>'),
    entry('KeepAlive', `<dict>${entry('SuccessfulExit', '<false/>')}</dict>`),
  ];
  const file = join(homedir(), 'Library/LaunchAgents', `${LABEL}.plist`);
  return {
    file,
    content: `<?xml version="1.0" encoding="UTF-8"?>\n<plist version="1.0">\n<dict>\n  ${entries.join('\n  ')}\n</dict>\n</plist>\n`,
    commands: ['pawl down', `launchctl bootstrap gui/${process.getuid?.()} "${file}"`],
  };
}
