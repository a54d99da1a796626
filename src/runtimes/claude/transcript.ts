/** Reads the file in which Claude Code records a conversation. It is no promised interface, so a missing one is no error. */
import { createReadStream, existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { readLines } from '../../system/lines.ts';
import { parseJson } from '../json-lines.ts';

/** The record of interest is short. */
const LINE_CHARS = 16 * 1024;
const costState = z.object({ type: z.literal('cost-state'), totalCostUSD: z.number() });

/** The conversation's total cost. The program saves it as it exits, also on SIGTERM, and goes on from it when resumed. */
export async function savedCost(id: string, env: Record<string, string>): Promise<number | undefined> {
  const projects = join(env.CLAUDE_CONFIG_DIR || join(env.HOME || homedir(), '.claude'), 'projects');
  const folders = await readdir(projects).catch(() => []);
  const path = folders.map((folder) => join(projects, folder, `${id}.jsonl`)).find(existsSync);
  if (!path) return undefined;
  let total: number | undefined;
  await readLines(createReadStream(path), LINE_CHARS, (line) => {
    if (line.includes('"cost-state"'))
      total = costState.safeParse(parseJson(line)).data?.totalCostUSD ?? total;
  }).catch(() => {});
  return total;
}
