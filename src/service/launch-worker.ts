/** The worker's process. */
import { runScript } from '../protocol/code-cache.ts';

runScript<typeof import('./worker.ts')>('worker-script.js').exports.start();
