/** The tools that change nothing. Each reply is bounded, since it lands in a model's context. */

import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { PawlClient } from '../client/client.ts';
import { type LogEntry, type Run, runSchema } from '../protocol/api.ts';
import type { Evidence } from '../protocol/evidence.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { cutEnd, cutMiddle, oneLine } from '../protocol/text.ts';
import { compileFile } from '../spec/compile.ts';
import { tell } from '../view/events.ts';
import { describeEntry, describeNews } from '../view/inbox.ts';
import { describeProgress, linksOf } from '../view/run.ts';
import { type Call, runName, type Tool, tool } from './tool.ts';

const MAX_REPLY_CHARS = 40_000;
const MAX_TEXT_CHARS = 2000;
const RECENT_TURNS = 5;
const WATCH_MS = 500;

const limit = z.int().min(1).max(100).default(20);

export const READING_TOOLS: Tool[] = [
  tool('validate_loop', {
    description: 'Check a loop spec, and list its errors and warnings with their lines. Runs nothing.',
    input: { spec: z.string().min(1).describe("The spec's path") },
    reads: true,
    run({ spec }, { cwd }) {
      const compiled = compileFile(spec, { cwd });
      return { ok: compiled.ok, errors: compiled.ok ? [] : compiled.errors, warnings: compiled.warnings };
    },
  }),
  tool('list_runs', {
    description: 'List runs, newest first.',
    input: {
      loop: z.string().optional(),
      states: z.array(runSchema.shape.state).min(1).optional(),
      sinceMs: z.int().positive().optional().describe('Only runs that started at most this long ago'),
      search: z
        .string()
        .max(500)
        .optional()
        .describe("Words of a run's id, loop, repository, trigger or reason"),
      limit,
    },
    reads: true,
    run: async (filter, { connect }) => ({ runs: (await (await connect()).list(filter)).map(rowOf) }),
  }),
  tool('read_inbox', {
    description:
      'What needs a person, the most urgent first, each with the commands that settle it. `news` sums up the runs since the person last looked.',
    input: {},
    reads: true,
    async run(_, { connect }) {
      const { news, entries, more } = await (await connect()).inbox.read();
      const told = entries.map((entry) => {
        const { tone: _, ...words } = describeEntry(entry);
        return shortened({ ...entry, run: entry.run?.id ?? null, ...words });
      });
      return { news: describeNews(news, Date.now()), ...fitting('entries', told), more };
    },
  }),
  tool('get_run', {
    description:
      'Where a run stands: its state and why, its gates, its spend, and any question that it waits on.',
    input: { run: runName },
    reads: true,
    run: async ({ run }, { connect }) => (await connect()).status(run),
  }),
  tool('watch_run', {
    description:
      'Wait until a run ends, pauses or asks for an approval, or until the time is up. Gives the run, and whether it has `ended`.',
    input: {
      run: runName,
      seconds: z.number().min(0).max(3600).default(45).describe('Keep it under your own timeout for a tool'),
    },
    reads: true,
    run: async ({ run, seconds }, call) => watch(await call.connect(), run, seconds, call),
  }),
  tool('read_events', {
    description:
      "A page of a run's prompts, messages, commands and gates. Pass `nextAfterId` back for the next.",
    input: { run: runName, afterId: z.int().min(0).default(0) },
    reads: true,
    run: async ({ run, afterId }, { connect }) => readEvents(await connect(), run, afterId),
  }),
  tool('get_evidence', {
    description: `A run's receipt: what each gate said on which commit, and what a success rests on. Has the last ${RECENT_TURNS} turns.`,
    input: { run: runName },
    reads: true,
    run: async ({ run }, { connect }) => abridged(await (await connect()).evidence(run)),
  }),
  tool('get_diff', {
    description: "A run's changes, from its base to its checkpoint.",
    input: { run: runName },
    reads: true,
    async run({ run }, { connect }) {
      const { patchBase64, files, ...commits } = await (await connect()).diff(run, { patch: 'text' });
      const patch = cutEnd(Buffer.from(patchBase64, 'base64').toString(), MAX_REPLY_CHARS);
      return { ...commits, filesChanged: files.length, files: files.slice(0, 200), patch };
    },
  }),
  tool('list_approvals', {
    description:
      'The questions that wait for a person, who answers with `pawl approve RUN` or `pawl reject RUN -m TEXT`.',
    input: {},
    reads: true,
    run: async (_, { connect }) => fitting('approvals', (await (await connect()).approvals()).map(shortened)),
  }),
  tool('list_loops', {
    description: 'The loops that are registered with triggers, with their next times and recent results.',
    input: {},
    reads: true,
    run: async (_, { connect }) => fitting('loops', (await (await connect()).loops.list()).map(shortened)),
  }),
  tool('read_memory', {
    description:
      'What runs have remembered: the best matches for a query or, without one, the newest entries.',
    input: {
      query: z.string().min(1).optional(),
      loop: z.string().min(1).optional(),
      run: runName.optional().describe("Read this run's memory. Default: that of the server's repository"),
      limit,
    },
    reads: true,
    async run({ query, ...page }, { connect, cwd, env }) {
      const { memory } = await connect();
      const target = { ...page, repo: page.run ? undefined : resolve(cwd), env };
      return fitting('entries', await (query ? memory.search(query, target) : memory.list(target)));
    },
  }),
];

function rowOf(run: Run): object {
  const { id, loop, state, reason, turns, usage, startedAt } = run;
  return {
    id,
    loop,
    state,
    reason: cutEnd(reason, 200),
    turns,
    costUsd: usage.costUsd,
    startedAt,
    links: linksOf(run),
  };
}

async function watch(client: PawlClient, ref: string, seconds: number, call: Call) {
  const deadline = Date.now() + seconds * 1000;
  let run = await client.status(ref);
  const busy = () => !isFinal(run.state) && run.approval === null && run.state !== 'paused';
  while (busy() && Date.now() < deadline) {
    call.progress(describeProgress(run, run.reason, Date.now()));
    await sleep(Math.min(WATCH_MS, deadline - Date.now()), undefined, { signal: call.signal });
    run = await client.status(run.id);
  }
  return { ended: isFinal(run.state), run };
}

/** Of a worklist's items, those that did not succeed come first. `omitted` says what was left out. */
function abridged({ turns, items, approvals, runFiles, ...evidence }: Evidence): object {
  const omitted: string[] = [];
  const some = <T>(what: string, all: T[], most: number): T[] => {
    if (all.length > most) omitted.push(`${all.length - most} of ${all.length} ${what}`);
    return all.slice(0, most);
  };
  const latest = <T>(what: string, all: T[], most: number) => some(what, all.toReversed(), most).reverse();
  const ranked = items?.toSorted((a, b) => Number(a.state === 'success') - Number(b.state === 'success'));
  return shortened({
    ...evidence,
    turns: latest('turns', turns, RECENT_TURNS).map((turn) => ({
      ...turn,
      files: some(`files of turn ${turn.turn}`, turn.files, 50),
    })),
    items: ranked && some('items', ranked, 100),
    approvals: latest('approvals', approvals, 20),
    runFiles: Object.fromEntries(some('files of .pawl-run', Object.entries(runFiles), 10)),
    omitted,
  });
}

async function readEvents(client: PawlClient, run: string, afterId: number) {
  const events: object[] = [];
  let nextAfterId = afterId;
  let room = MAX_REPLY_CHARS;
  for await (const { entries } of client.log(run, { afterId })) {
    for (const entry of entries) {
      const told = eventOf(entry);
      room -= JSON.stringify(told).length;
      if (room < 0 && events.length > 0) return { events, nextAfterId, more: true };
      events.push(told);
      nextAfterId = entry.event.id;
    }
  }
  return { events, nextAfterId, more: false };
}

/** Several events lead to one receipt, and only the last of them shows it. */
function eventOf(entry: LogEntry): object {
  const { id, type, data } = entry.event;
  const { receipt } = entry;
  const told = tell(entry);
  const shown = receipt && type !== 'execution.updated' && type !== 'loop.setup.started';
  return shortened({
    id,
    type,
    ...data,
    words: told?.kind === 'result' || told?.kind === 'note' ? oneLine(told.text, 200) : undefined,
    ...(shown && { command: receipt.command, output: receipt.excerpt }),
  });
}

/** The first of `all` that fit in a reply, under `name`. */
function fitting(name: string, all: object[]): object {
  let room = MAX_REPLY_CHARS;
  const kept = all.filter((each) => {
    room -= JSON.stringify(each).length;
    return room >= 0;
  });
  const left = all.length - kept.length;
  return { [name]: kept, ...(left > 0 && { omitted: [`${left} of ${all.length} ${name}`] }) };
}

function shortened(value: object): object {
  return JSON.parse(JSON.stringify(value), (_, each) =>
    typeof each === 'string' ? cutMiddle(each, MAX_TEXT_CHARS) : each,
  );
}
