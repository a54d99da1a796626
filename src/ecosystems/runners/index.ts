/** The test runners that Pawl knows. A new one is a file here, a probe, and its name in an ecosystem. */
import { cargoTest } from './cargo-test.ts';
import { goTest } from './go-test.ts';
import { jest } from './jest.ts';
import { mocha } from './mocha.ts';
import { nodeTest } from './node-test.ts';
import { pytest } from './pytest.ts';
import { vitest } from './vitest.ts';

export const RUNNERS = [nodeTest, vitest, jest, mocha, pytest, goTest, cargoTest];
