// The other runtimes are in conformance-2.test.js, so that two workers share the suite.
import { conformance } from './conformance.js';

for (const runtime of ['claude', 'codex', 'acp']) conformance(runtime);
