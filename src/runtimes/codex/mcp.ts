/**
 * Gives Codex MCP servers. Its settings can come only from the command line, which every user of
 * the machine can read, so the values of variables and headers take other ways.
 */

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { AgentPlan } from '../../spec/plan.ts';
import { isRequired } from '../mcp.ts';

type Toml = string | boolean | string[] | { [key: string]: Toml };

/** Nobody is there to approve a call. */
const UNATTENDED = { default_tools_approval_mode: 'approve' };

/** By default a turn begins without the tools of an optional server that is slow to start. */
const AWAIT_OPTIONAL = ['-c', 'mcp_optional_startup_grace_ms=10000'];

export async function serverSettings(servers: AgentPlan['mcpServers'], scratchDir: string) {
  const flags = Object.values(servers).every(isRequired) ? [] : [...AWAIT_OPTIONAL];
  const env: Record<string, string> = {};
  const viaVariable = (value: string) => {
    const name = `PAWL_MCP_SECRET_${Object.keys(env).length}`;
    env[name] = value;
    return name;
  };

  for (const [name, server] of Object.entries(servers)) {
    let settings: Record<string, Toml>;
    if ('url' in server) {
      const headers = Object.entries(server.headers).map(([header, value]) => [header, viaVariable(value)]);
      settings = { url: server.url, env_http_headers: Object.fromEntries(headers) };
    } else {
      // Codex can also hand on its own variables, but two servers may want one name with two values.
      const file = join(scratchDir, `mcp-${name}.sh`);
      await writeFile(file, exportsOf(server.env), { mode: 0o600 });
      const args = ['-c', '. "$0" && exec "$@"', file, server.command, ...server.args];
      settings = { command: '/bin/sh', args };
    }
    flags.push(
      '-c',
      `mcp_servers.${name}=${toml({ ...settings, required: isRequired(server), ...UNATTENDED })}`,
    );
  }
  return { flags, env };
}

function exportsOf(env: Record<string, string>): string {
  return Object.entries(env)
    .map(([name, value]) => `export ${name}='${value.replaceAll("'", "'\\''")}'\n`)
    .join('');
}

/** Strings, booleans and lists of strings are written as in JSON. */
function toml(value: Toml): string {
  if (typeof value !== 'object' || Array.isArray(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, each]) => `${toml(key)}=${toml(each)}`);
  return `{${pairs.join(',')}}`;
}
