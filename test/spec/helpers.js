import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { compileFile } from '../../src/spec/compile.ts';
import { formatDiagnostic } from '../../src/spec/diagnostics.ts';

export const GOAL = 'goal: Fix it.\n';
export const AGENT = 'agent: claude\n';
export const GATES = 'verification:\n  - run: npm test\n';
/** Four lines, so whatever is appended starts on line 5. */
export const SMALLEST = GOAL + AGENT + GATES;

/** A folder with these files in it, removed when the test ends. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'pawl-spec-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function compile(content, { file = 'fix.yaml', files, agent } = {}) {
  return compileFile(file, { cwd: folderWith({ [file]: content, ...files }), agent });
}

export function planOf(content, options) {
  const compiled = compile(content, options);
  expect(compiled.errors?.map(formatDiagnostic)).toBeUndefined();
  return compiled.plan;
}

/** The errors as the user sees them. */
export function errorsOf(content, options) {
  const compiled = compile(content, options);
  expect(compiled.ok).toBe(false);
  return compiled.errors.map(formatDiagnostic);
}

/** Expects one error only, at `position`, that says all of `words`. */
export function expectError(content, position, ...words) {
  const errors = errorsOf(content);
  expect(errors).toEqual([expect.stringContaining(`fix.yaml:${position}: `)]);
  for (const word of words) expect(errors[0]).toContain(word);
}

export const EVERY_KEY = `version: 1
name: Réparer les tests
description: Keeps the suite green.
inputs:
  suite: { type: string, default: unit, description: Which tests. }
  max-failures: { type: number, default: 2 }
  strict: { type: boolean, default: false }
  ticket:
env: { CI: "1" }
envFile: .env
goal: |
  Make the {{ inputs.suite }} tests pass. This is turn {{ turn }}.
baseline: work
agent:
  runtime: codex
  model: gpt-5
  bin: tools/codex
  args: [--search]
  session: fresh
  permissions: read-only
  mcpServers:
    files: { type: stdio, command: npx, args: [files-server] }
    docs: { type: http, url: "https://example.com/mcp", headers: { X-Team: core } }
  price: { input: 1.25, output: 10 }
  timeout: 1h30m
  idleTimeout: 90s
workspace:
  repo: ../app
  base: release/{{ inputs.ticket }}
  dir: ./packages/api/
  setup: npm ci
  copy: [.env, "config/*.local.json"]
verification:
  - run: npm run lint
    level: 2
  - run: npm test
    name: Unit tests
    timeout: 5m
stop: { maxTurns: 4, maxDuration: 7d, maxWait: 0, maxTokens: 5000, maxCostUsd: 0.5, stallAfter: 2 }
retry: { maxRetriesPerStep: 0, maxResumeFailuresPerStep: 1, sessionRiskWindowMinutes: 0.05, backoff: 0 }
`;
