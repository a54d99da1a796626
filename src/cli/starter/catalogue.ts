/**
 * The ready loops: each is loops/NAME.yaml, with any files that it needs in loops/NAME/. It is a valid
 * spec for an npm project. Each value in it that depends on the project has an anchor, as in
 * `run: &test npm test`, and is filled in here. Comments and layout stay.
 */
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import { type Document, isMap, isNode, isScalar, isSeq, type Node, parseDocument, visit } from 'yaml';
import { builtFile } from '../../protocol/build.ts';
import { PawlError } from '../../protocol/errors.ts';
import { didYouMean } from '../../spec/suggest.ts';
import { inputsFrom } from '../options.ts';

const LOOPS = builtFile('../loops');

/** A spec that is yet to be fitted to a repository. */
export interface Starter {
  name: string;
  document: Document;
  /** By their paths from the spec's folder. */
  files: Record<string, string>;
  /** What the user should know of it. */
  notes: string[];
}

export function readyNames(): string[] {
  return readdirSync(LOOPS)
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => basename(file, '.yaml'))
    .sort();
}

export function readyLoop(name: string): Starter {
  const names = readyNames();
  if (!names.includes(name)) {
    const hint = didYouMean(name, names) ?? '`pawl init` lists them.';
    throw new PawlError('not-found', `There is no ready loop named ${name}. ${hint}`);
  }
  const read = (path: string) => readFileSync(join(LOOPS, path), 'utf8');
  const folder = join(LOOPS, name);
  const paths = (existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [])
    .map((path) => join(name, path))
    .filter((path) => statSync(join(LOOPS, path)).isFile());
  return {
    name,
    document: parseDocument(read(`${name}.yaml`)),
    files: Object.fromEntries(paths.sort().map((path) => [path, read(path)])),
    notes: [],
  };
}

/** What each is, for the error when it is missing. Without an entry here, its key is left out. */
const NEEDED = {
  agent: 'the agent',
  reviewer: 'the agent that judges',
  rival: 'a second agent',
  test: 'the command that runs the tests',
  tests: 'where the tests are',
  coverage: 'a command that runs the tests and prints their coverage last',
  measure: 'a command that prints the size or time to bring down',
  outdated: 'a command that lists the outdated dependencies',
  upgrade: 'a command that upgrades the dependency $PAWL_ITEM',
  checklist: 'the checklist',
  prompt: 'the file with the prompt',
  ask: 'a command that asks a model',
};
const OPTIONAL = ['setup', 'repo'] as const;

/** Any loop that runs the tests takes these globs. Those that it has no slot for name more checks. */
const CHECKS = ['tests', 'settings'] as const;

type Slot = keyof typeof NEEDED | (typeof OPTIONAL)[number];
type Globs = (typeof CHECKS)[number];
/** Any loop that sets up the project takes these too. They have no anchor, since most specs go without. */
const ADDED = ['dir', 'lint'] as const;
export type Values = {
  [Name in Slot | Globs | (typeof ADDED)[number]]?: Name extends Globs ? string[] : string;
};

/** The values of `--set NAME=VALUE`, which must be ones that the spec has. */
export function valuesFrom(pairs: string[] | undefined, document: Document): Values {
  const slots = slotsOf(document);
  const names: string[] = [
    ...new Set([...slots.keys(), ...(slots.has('test') ? CHECKS : []), ...(slots.has('setup') ? ADDED : [])]),
  ];
  const entries = Object.entries(inputsFrom(pairs, '--set')).map(([name, value]) => {
    if (!names.includes(name))
      throw new PawlError(
        'bad-request',
        `This loop has no ${name} to set. ${didYouMean(name, names) ?? `It has: ${names.join(', ')}.`}`,
      );
    return [
      name,
      name === 'tests' || name === 'settings' ? value.split(/\s+/).filter(Boolean) : value.trim(),
    ];
  });
  return Object.fromEntries(entries);
}

/** Gives the values that it used. `given` are the user's own. */
export function fill(document: Document, detected: Values, given: Values): Values {
  const values = { ...detected, ...given };
  const slots = slotsOf(document);
  const missing = Object.entries(NEEDED).filter(
    ([name]) => slots.has(name as Slot) && !values[name as Slot]?.length,
  );
  if (missing.length > 0) {
    const lines = missing.map(([name, what]) => `Pawl cannot tell ${what}. Add --set ${name}='…'.`);
    const where =
      values.dir && slots.has('setup')
        ? [`It looked in ${values.dir}. For the whole repository, add --set dir=.`]
        : [];
    throw new PawlError('bad-request', [...lines, ...where].join('\n'));
  }

  const added = slots.has('setup') ? ADDED.filter((name) => values[name]) : [];
  if (added.includes('dir')) moveTo(document, values.dir ?? '.');
  if (added.includes('lint')) addGate(document, { name: 'types and lint', run: values.lint });

  const aliased = new Set<string>();
  visit(document, { Alias: (_, { source }) => void aliased.add(source) });
  const unused = new Set<unknown>();
  for (const [name, node] of slots) {
    const value = values[name];
    if (!aliased.has(name)) node.anchor = undefined;
    if (!value?.length) unused.add(node);
    else if (isScalar(node)) Object.assign(node, { value, type: undefined });
    else if (isSeq(node)) node.items = [value].flat().map((each) => document.createNode(each));
  }
  visit(document, { Pair: (_, { value }) => (unused.has(value) ? visit.REMOVE : undefined) });
  const workspace = document.get('workspace');
  if (isMap(workspace) && workspace.items.length === 0) document.delete('workspace');
  const more = CHECKS.filter((name) => given[name]?.length && !slots.has(name as Slot));
  const checks = more.flatMap((name) => given[name] ?? []);
  if (checks.length > 0) document.setIn(['confirm', 'checks'], document.createNode(checks, { flow: true }));
  const used = [...slots].flatMap(([name, node]) => (unused.has(node) ? [] : name));
  return Object.fromEntries([...added, ...used, ...more].map((name) => [name, values[name]]));
}

/** `.pawl-run` stays at the root, so the way to it changes for the agent and for commands. */
function moveTo(document: Document, dir: string): void {
  const runFiles = posix.relative(`/${dir}`, '/.pawl-run');
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string')
        node.value = node.value.replace(/(?<![\w/])\.pawl-run\b/g, runFiles);
    },
  });
  const workspace = document.get('workspace');
  if (isMap(workspace)) workspace.items.unshift(document.createPair('dir', dir));
}

/** Before the gates that cost money or wait. */
function addGate(document: Document, gate: object): void {
  const gates = document.get('verification');
  if (!isSeq(gates)) return;
  const at = gates.items.findIndex((each) => isMap(each) && (each.has('judge') || each.has('wait')));
  gates.items.splice(at === -1 ? gates.items.length : at, 0, document.createNode(gate));
}

function slotsOf(document: Document): Map<Slot, Node> {
  const slots = new Map<Slot, Node>();
  visit(document, (_, node) => {
    if (isNode(node) && node.anchor) slots.set(node.anchor as Slot, node);
  });
  return slots;
}
