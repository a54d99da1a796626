import type { TestResult } from './test-result.ts';

/** A test runner that Pawl knows. Its probe, in probes/, names its tests from inside a command. */
export interface Runner {
  /** As its probe gives it. */
  name: string;
  /** The programs that start it. Each has a stand-in on PATH, for a command that sets the probes' variables anew. */
  programs: string[];
  /** For a runner that can load no probe: the one that runs in place of these commands of its program. */
  relay?: { probe: string; commands: string[] };
  /** What its users put between a file and a test, if not the usual separator. */
  separator?: string;
  /** Failing tests, from what it prints for people. For feedback only: the text may be cut anywhere. */
  failuresIn(lines: string[]): TestResult[];
}

export const NODE_PROGRAMS = ['node'];
