/** Which texts are a run's secrets, and how an input that holds one reaches the run without being stored. */
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parse } from 'dotenv';
import { PawlError, unlessThrown } from '../protocol/errors.ts';
import type { Environment, Home } from '../protocol/home.ts';
import { createMask, MASKED, type SecretMask } from '../protocol/secrets.ts';
import { decodeText } from '../spec/encoding.ts';
import { inputVariable } from '../spec/inputs.ts';
import type { Inputs, Plan } from '../spec/plan.ts';
import { readJson } from './files.ts';
import { IF_IT_WORKS, isSandboxOff } from './sandbox/bubblewrap.ts';

export function isEnvFile(path: string): boolean {
  return /(^|\.)env(\.|$)|^\.(envrc|dev\.vars)$/.test(basename(path));
}

/** A shell's may be for the project's own tests, but the worker's are Pawl's. */
const WORKER_SECRET = /^(TEMPORAL_|PGPASS|OTEL_.*HEADERS$)/;

interface Host {
  home: Home;
  workerEnv: Environment;
}

interface Run {
  id: string;
  workspace?: { checkout: string | null; copied?: string[] } | null;
}

/** `run` is null before it exists. Once it has ended its shell's environment is gone, and only `callerEnv` can stand in for it. */
export function maskOfRun(host: Host, run: Run | null, plan: Plan, callerEnv: Environment = {}): SecretMask {
  return createMask(...environmentsOfRun(host, run, plan, callerEnv));
}

/** Wherever the run's secrets may be. */
export function environmentsOfRun(
  host: Host,
  run: Run | null,
  plan: Plan,
  callerEnv: Environment = {},
): Environment[] {
  const { checkout } = run?.workspace ?? {};
  const copied = (run?.workspace?.copied ?? plan.workspace.copy).filter(isEnvFile);
  const files = [plan.envFile ?? [], checkout ? copied.map((path) => join(checkout, path)) : []].flat();
  const all = [
    host.workerEnv,
    run ? shellOf(host.home, run.id) : {},
    callerEnv,
    plan.env,
    ...files.map(variablesIn),
  ];
  // The spec says that these hold secrets, whatever they are called.
  const named = [
    plan.trigger?.webhook?.secretEnv,
    plan.memory.tokenEnv,
    ...plan.notify.map((each) => each.webhookEnv),
  ];
  const declared = all.flatMap((env) => named.map((name) => ({ SECRET: (name && env[name]) || '' })));
  return [...declared, ...all];
}

/** What a run that no shell started gets of the worker's environment. */
export function insteadOfShell({ workerEnv, hosting }: Host & { hosting: { shared: boolean } }): Environment {
  const env = Object.fromEntries(Object.entries(workerEnv).filter(([name]) => !WORKER_SECRET.test(name)));
  // Any command may have started the service, and what one `pawl run` was given must not unconfine the night's.
  return isSandboxOff(env) && !hosting.shared ? { ...env, PAWL_SANDBOX: IF_IT_WORKS } : env;
}

/** The inputs as they may be stored. The true value of each that had to be masked goes with the run's environment. */
export function sealInputs(
  host: Host & { hosting: { shared: boolean } },
  plan: Plan,
  given: Inputs,
  env: Environment | undefined,
) {
  const mask = maskOfRun(host, null, plan, env);
  const inputs = { ...given };
  const sealed: Environment = {};
  for (const [name, value] of Object.entries(given)) {
    if (typeof value !== 'string' || mask(value) === value) continue;
    // There the true value could reach the run's host only through the store.
    if (host.hosting.shared)
      throw new PawlError(
        'bad-request',
        `The input ${name} holds a secret, which a fleet would have to store. Set it in the workers' environment instead.`,
      );
    inputs[name] = mask(value);
    sealed[inputVariable(name)] = value;
  }
  return {
    inputs,
    env: Object.keys(sealed).length > 0 ? { ...(env ?? insteadOfShell(host)), ...sealed } : env,
  };
}

export function unsealInputs(home: Home, runId: string, inputs: Inputs): Inputs {
  const names = sealedNames(inputs);
  const shell = names.length > 0 ? shellOf(home, runId) : {};
  const known = names.flatMap((name) =>
    inputVariable(name) in shell ? [[name, shell[inputVariable(name)]]] : [],
  );
  return { ...inputs, ...Object.fromEntries(known) };
}

/** A rerun has only the stored inputs, so its caller must give the sealed ones again. An event's were masked from the start. */
export function checkSealedInputs(
  inputs: Inputs,
  fromEvent: readonly string[] = [],
  env: Environment = {},
): void {
  const name = sealedNames(inputs).find(
    (each) => !fromEvent.includes(each) && env[inputVariable(each)] === undefined,
  );
  if (name === undefined) return;
  throw new PawlError(
    'bad-request',
    `The input ${name} held a secret, so it was not stored. Set ${inputVariable(name)} to its value, and rerun.`,
  );
}

function sealedNames(inputs: Inputs): string[] {
  return Object.keys(inputs).filter((name) => String(inputs[name]).includes(MASKED));
}

function shellOf(home: Home, runId: string): Environment {
  return readJson<Environment>(home.environmentFile(runId)) ?? {};
}

/** A file that cannot be read gives a run no secret. Whoever needs the file says that it is missing. */
function variablesIn(file: string): Environment {
  return unlessThrown(() => parse(decodeText(readFileSync(file)))) ?? {};
}
