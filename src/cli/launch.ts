#!/usr/bin/env node
/** The `pawl` program. */
import { runScript } from '../protocol/code-cache.ts';

runScript('commands.js');
