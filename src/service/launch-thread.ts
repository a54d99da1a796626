/** The thread that Temporal's SDK starts for workflows. The script is the SDK's own. */
import { runScript } from '../protocol/code-cache.ts';

runScript('workflow-thread-script.js');
