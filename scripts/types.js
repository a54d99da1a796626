/** Writes the library's type declarations to dist/types. Only a package needs them, so a plain build leaves them out. */
import { join } from 'node:path';
import ts from 'typescript';
import { root } from './sources.js';

const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile);
const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, root);
const { diagnostics } = ts
  .createProgram([join(root, 'src/library/index.ts')], {
    ...options,
    noEmit: false,
    noCheck: true,
    declaration: true,
    emitDeclarationOnly: true,
    rootDir: join(root, 'src'),
    outDir: join(root, 'dist/types'),
  })
  .emit();
if (diagnostics.length > 0)
  throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)));
