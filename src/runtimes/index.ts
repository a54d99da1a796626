import type { RuntimeName } from '../spec/plan.ts';
import { claude } from './claude/index.ts';
import { codex } from './codex/index.ts';
import { command } from './command.ts';
import type { Runtime } from './runtime.ts';
import { scripted } from './scripted.ts';

export const RUNTIMES: Record<RuntimeName, Runtime> = { claude, codex, command, scripted };
