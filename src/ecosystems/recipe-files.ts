/** The recipes of a Makefile or a justfile that a call reaches, and how they are laid back. */
import { posix } from 'node:path';
import { type Call, optionValues, programOf, resolve } from './calls.ts';
import type { Checks, Mixed } from './ecosystem.ts';
import { findUp, type Reach } from './reach.ts';

/** In the order in which each program looks. */
const MAKEFILES = ['GNUmakefile', 'makefile', 'Makefile'];
const JUSTFILES = ['justfile', 'Justfile', '.justfile'];

/** A line that starts at the margin, with the indented lines below it. */
interface Block {
  text: string;
  targets: string[];
  needs: string[];
  recipe: string[];
  variable?: [name: string, value: string];
}

function blocksOf(text: string): Block[] {
  const blocks = text
    .replace(/\\\n[ \t]*/g, ' ')
    .replace(/^(#.*|[ \t]*)(\n|$)/gm, '')
    .split(/\n(?=\S)/);
  return blocks.map((block) => {
    const [head = '', ...recipe] = block.trimEnd().split('\n');
    const set = /^(?:export |override )?([\w.-]+)\s*[:?+!]*=\s*(.*)/.exec(head);
    const [, targets = '', needs = '', inline] =
      (!set && /^@?([^:#]+)::?(?!=)([^;#]*)(?:;(.*))?/.exec(head)) || [];
    const words = (list: string) => list.split(/[\s()]+/).filter(Boolean);
    return {
      text: block.trimEnd(),
      targets: targets.trim().split(/\s+/).filter(Boolean),
      needs: /\$/.test(needs) ? needs.trim().split(/\s+/) : words(needs),
      recipe: inline ? [inline, ...recipe] : recipe,
      variable: set ? [set[1] ?? '', set[2] ?? ''] : undefined,
    };
  });
}

export function followRecipes(call: Call, reach: Reach): boolean {
  const isMake = /^g?make$/.test(programOf(call));
  if (!isMake && programOf(call) !== 'just') return false;
  const args = call.words.slice(1);
  const from = optionValues(args, /^(-C|--directory)$/).reduce(resolve, call.dir);
  const [given] = optionValues(args, /^(-f|--(make|just)?file)$/);
  const usual = isMake
    ? MAKEFILES.map((name) => resolve(from, name)).find((path) => reach.files.kind(path))
    : findUp(reach.files, from, ...JUSTFILES);
  const file = given ? resolve(from, given) : usual;
  if (!file) return true;
  const dir = isMake ? from : posix.dirname(file);

  const variables = new Map([
    ['MAKE', 'make'],
    ['CURDIR', '.'],
    ['CC', 'cc'],
    ['CXX', 'c++'],
    ['RM', 'rm'],
  ]);
  const expanded = new Map<string, string>();
  const expand = (text: string): string =>
    text.replace(/\$\$|\$[({]([\w.-]+)[)}]|\{\{ ?([\w-]+) ?\}\}|\$\(shell /g, (all, make, just) => {
      const value = variables.get(make ?? just);
      if (value === undefined) return all === '$$' ? '$' : (make ?? just) ? `\${${make ?? just}}` : '$(';
      if (!expanded.has(value)) {
        // A variable may name itself.
        expanded.set(value, '');
        expanded.set(value, expand(just ? value.replace(/^["']|["']$/g, '') : value).slice(0, 2000));
      }
      return expanded.get(value) ?? '';
    });
  const files = new Set([file]);
  const rules = new Map<string, Block[]>();
  for (const each of files) {
    reach.ask(each, '');
    for (const block of blocksOf(reach.files.read(each) ?? '')) {
      if (block.variable) variables.set(...block.variable);
      for (const target of block.targets.map((name) => expand(name)))
        rules.set(target, [...(rules.get(target) ?? []), block]);
      for (const name of /^(?:[-s]?include|import\??) (.*)/.exec(block.text)?.[1]?.split(/\s+/) ?? []) {
        const word = expand(name).replace(/['"]/g, '');
        for (const path of [resolve(dir, word), ...reach.locate(word, { dir })]) files.add(path);
      }
    }
  }

  expanded.clear();
  const named = args.filter(
    (word, at) => !/^-|=|^\d+$/.test(word) && !/^(-[Cf]|--(directory|\w*file))$/.test(args[at - 1] ?? ''),
  );
  const first = variables.get('.DEFAULT_GOAL') ?? [...rules.keys()].find((name) => !/^\.|%/.test(name)) ?? '';
  const goals = new Set(named.length > 0 ? named : [first]);
  for (const goal of goals) {
    for (const each of files) reach.ask(each, goal);
    for (const { needs, recipe } of rules.get(goal) ?? []) {
      for (const need of expand(needs.join(' ')).split(/\s+/)) if (need) goals.add(need);
      for (const line of recipe)
        reach.shell(expand(line.replace(/^[\s@+-]+/, '')).replaceAll('$<', needs[0] ?? ''), {
          dir,
          observed: call.observed,
        });
    }
  }
  return true;
}

const SOURCES = /(?<!\S)(?!\S*test)[\w./-]+\.(c|cc|cpp|h|hpp|o)(?!\S)/g;

/**
 * Any line of such a file can change what a recipe does, so it is laid back whole, but for what
 * cannot: new targets, the variables that only they use, and the lists of a compiler's sources.
 */
const recipes: Mixed = {
  files: /^/,
  role: 'script',
  when: (path, reach) => reach.entries.get(path)?.has('') === true,
  layBack(was, now, { path, base, reach }) {
    const [old, blocks] = [blocksOf(was), blocksOf(now)];
    const others = [...reach.entries.keys()].filter((file) => file !== path && recipes.when?.(file, reach));
    const known = [was, ...others.map((file) => base.read(file) ?? '')].join('\n');
    const targets = new Set(blocksOf(known).flatMap((block) => block.targets));
    const words = new Set(known.split(/[^\w.-]+/));
    const isNew = ({ targets: own, variable }: Block) =>
      variable
        ? !words.has(variable[0]) && !/^(\.|SHELL|MAKE|GNUMAKE)/.test(variable[0])
        : own.length > 0 &&
          own.every(
            (name) =>
              !targets.has(name) &&
              !/^\.|[%$]|^set$|akefile$/.test(name) &&
              !base.kind(resolve(posix.dirname(path), name)),
          );
    const added = blocks.filter((block) => isNew(block) && !block.text.startsWith('export'));
    const gist = (list: Block[]) =>
      list
        .filter(({ targets: [name] }) => name !== '.PHONY')
        .map(({ text }) => text.replace(SOURCES, '').replace(/ +/g, ' ').replace(/ $/gm, ''))
        .join('\n');
    const firstOf = (list: Block[]) =>
      list.flatMap((block) => block.targets).find((name) => !name.startsWith('.'));
    const kept = new Set(added);
    const phony = (list: Block[]) =>
      list.flatMap(({ targets: [name], needs }) => (name === '.PHONY' ? needs : []));
    const stillPhony = new Set(phony(blocks));
    const same =
      gist(blocks.filter((block) => !kept.has(block))) === gist(old) &&
      phony(old).every((name) => stillPhony.has(name));
    if (same && (firstOf(old) ?? firstOf(blocks)) === firstOf(blocks)) return { text: now };
    const asked = added.some((block) => block.targets.some((name) => reach.entries.get(path)?.has(name)));
    return { text: asked ? `${[was, ...added.map(({ text }) => text)].join('\n')}\n` : was };
  },
};

export const recipeChecks: Checks = {
  settings: [],
  mixed: [recipes],
  shadows: (path, _, { entries }) =>
    [...entries].some(
      ([file, goals]) =>
        goals.has('') &&
        posix.dirname(file) === posix.dirname(path) &&
        // A file with the name of a target leaves make nothing to do.
        ([...MAKEFILES, ...JUSTFILES].includes(posix.basename(path))
          ? file !== path
          : goals.has(posix.basename(path)) && !path.includes('.')),
    ),
};
