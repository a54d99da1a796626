import { conformance } from './conformance.js';

for (const runtime of ['pi', 'opencode']) conformance(runtime);
