/** What a gate's command shows about itself without being run. In doubt, these find nothing. */
import { posix } from 'node:path';
import { type AndOr, type PipelineNode, parse, type Statement } from 'unbash';

/** Why a command exits 0 whatever it finds. */
export type Blindness = 'pipe' | 'ending';

const ALWAYS_PASS = ['true', ':', 'echo', 'printf', 'sleep'];
const FILTERS = ['tee', 'tail', 'head', 'cat'];
/** Ways to end before the last command, with any code. */
const MAY_LEAVE = /\b(exit(?! +0\b)|exec|eval|source|trap|kill)\b|(^|[\s;&|(])\. |\$\{\w+:?\?/;
const ERREXIT = /\bset\s+([-+]\w+\s+(\w+\s+)?)*(-[a-z]*e|-o\s+errexit)/;

export function whyItCannotFail(command: string): Blindness | undefined {
  const script = parse(command);
  if (script.errors?.length || MAY_LEAVE.test(command)) return undefined;
  const errexit = ERREXIT.test(command);
  const pipefail = command.includes('pipefail');

  const ofList = (statements: readonly Statement[]): Blindness | undefined => {
    const deciding = (errexit ? statements : statements.slice(-1)).filter((statement) => !isSet(statement));
    return ofAll(deciding.map(({ command, background }) => (background ? 'ending' : of(command))));
  };
  const of = (node: PipelineNode | AndOr): Blindness | undefined => {
    switch (node.type) {
      case 'Command': {
        const name = programOf(node);
        return ALWAYS_PASS.includes(name) || (name === 'exit' && node.args.length > 0) ? 'ending' : undefined;
      }
      case 'AndOr':
        return node.commands
          .map(of)
          .reduce((left, right, index) =>
            node.operators[index - 1] === '||' ? (left ?? right) : left && right,
          );
      case 'Pipeline': {
        const last = node.commands.at(-1);
        if (!last || node.prefixes.some(({ type }) => type === 'Negation')) return undefined;
        if (pipefail) return ofAll(node.commands.map(of));
        return node.commands.length > 1 && FILTERS.includes(programOf(last)) ? 'pipe' : of(last);
      }
      case 'Subshell':
      case 'BraceGroup':
        return ofList(node.body.commands);
      case 'Redirected':
        return of(node.command);
      default:
        return undefined;
    }
  };
  return ofList(script.commands);
}

function ofAll(parts: (Blindness | undefined)[]): Blindness | undefined {
  return parts.includes(undefined) ? undefined : parts.at(-1);
}

function isSet({ command }: Statement): boolean {
  return programOf(command) === 'set';
}

/** Each simple command in it, as its words, outside loops, conditions and substitutions. */
export function commandsIn(command: string): string[][] {
  const visit = (node: PipelineNode | AndOr): string[][] => {
    if (node.type === 'Command') return [[programOf(node), ...node.args.map(({ text }) => text)]];
    if (node.type === 'AndOr' || node.type === 'Pipeline') return node.commands.flatMap(visit);
    if (node.type === 'Redirected') return visit(node.command);
    if (node.type !== 'Subshell' && node.type !== 'BraceGroup') return [];
    return node.body.commands.flatMap((statement) => visit(statement.command));
  };
  return parse(command).commands.flatMap((statement) => visit(statement.command));
}

function programOf(node: PipelineNode | AndOr): string {
  return node.type === 'Command' ? posix.basename(node.name?.value ?? '') : '';
}
