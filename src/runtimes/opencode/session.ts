/** Opens the conversation of an attempt, in the attempt's own folder. */
import { join } from 'node:path';
import * as z from 'zod';
import { writeJson } from '../../system/files.ts';
import { describeEnding, ending } from '../process.ts';
import type { AttemptRequest, RuntimeHost } from '../runtime.ts';
import { Stop } from './errors.ts';
import { rule } from './rules.ts';
import type { Server } from './server.ts';

const session = z.looseObject({
  id: z.string(),
  directory: z.string(),
  permission: z.array(rule).optional(),
});
export type Session = z.infer<typeof session>;

/** `directory` is the attempt's folder, as OpenCode spells it. */
export async function openSession(
  server: Server,
  directory: string,
  request: AttemptRequest,
  host: RuntimeHost,
): Promise<Session> {
  const { thread } = request;
  // With a title, OpenCode makes no request for one, whose cost it would not report.
  if (!thread) return server.call('POST', '/session', session, { title: 'Pawl' });

  const path = `/session/${encodeURIComponent(thread.id)}`;
  try {
    const found = await server.call('GET', path, session);
    const opened = thread.fork ? await server.call('POST', `${path}/fork`, session, {}) : found;
    if (opened.directory === directory) return opened;
    await moveHere(opened, request, host);
    const moved = await server.call('GET', `/session/${opened.id}`, session);
    if (moved.directory === directory) return moved;
    throw new Stop('resume', `It would work in ${moved.directory}.`);
  } catch (error) {
    throw error instanceof Stop ? new Stop('resume', `Could not open ${thread.id}. ${error.message}`) : error;
  }
}

/**
 * A conversation, and any copy of it, runs its tools in the folder where it began. The server can
 * move one only within a repository, but importing it again moves it anywhere and keeps its messages.
 */
async function moveHere(info: Session, { program, cwd, env, scratchDir }: AttemptRequest, host: RuntimeHost) {
  const file = join(scratchDir, 'session.json');
  writeJson(file, { info, messages: [] });
  const child = host.spawn({ argv: [program, 'import', file], cwd, env });
  child.stdout.resume();
  const end = await ending(child, host);
  if (end.code !== 0) throw new Stop('resume', describeEnding('`opencode import`', end));
}
