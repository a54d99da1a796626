import { serveMcp } from '../../mcp/server.ts';
import { thisBuild } from '../../protocol/build.ts';
import { environmentOf } from '../../protocol/home.ts';
import { connect } from '../connection.ts';

export function mcp({ allowApprovals = false }: { allowApprovals?: boolean }): Promise<void> {
  const surroundings = { connect, cwd: process.cwd(), env: environmentOf(process.env) };
  return serveMcp(surroundings, { version: thisBuild().version, approvals: allowApprovals });
}
