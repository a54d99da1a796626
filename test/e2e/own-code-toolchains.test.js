/** A gate checks the run's workspace, whatever pip or Go knows of the user's checkout. */
import { describe, expect, test } from 'vitest';
import { systemProgram } from '../support/environment.js';
import { expectOwnCode } from '../support/own-code.js';
import { Project } from '../support/project.js';

describe.skipIf(!systemProgram('pip3'))('in a Python project', () => {
  const PIP = '-m pip install -q --no-index --no-build-isolation --no-deps --disable-pip-version-check';
  const manifest = (name, layout) => `[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "${name}"
version = "1"
scripts = { ${name} = "${name}:main" }
${layout}`;
  const MODULE = 'def main():\n    print("theirs")\n';
  const imports = (name, python = 'python3') => `cd /; ${python} -c 'import ${name}; ${name}.main()'`;

  /** setuptools installs `calc` with a .pth file, and `flat` with a finder. */
  function installed(name = 'repo') {
    const project = new Project(
      {
        '.gitignore': '.venv\n*.egg-info\n__pycache__\nbuild\n',
        'pyproject.toml': manifest('calc', ''),
        'src/calc/__init__.py': MODULE,
        'flat/pyproject.toml': manifest('flat', '[tool.setuptools]\npackages = ["flat"]'),
        'flat/flat/__init__.py': MODULE,
      },
      { name },
    );
    project.sh(`python3 -m venv --without-pip --system-site-packages .venv && .venv/bin/python ${PIP} -e . -e flat
      echo 'def main(): import calc; calc.main()' > "$(echo .venv/lib/*/site-packages)/dependency.py"`);
    return project;
  }

  test("a venv with editable installs works when active or copied, stops the run when named, and stays the user's", async () => {
    const project = installed('my repo');
    const { repo, env } = project;
    const probes = {
      pth: imports('calc'),
      finder: imports('flat'),
      dependency: imports('dependency'),
      script: 'calc',
    };

    const named = await project.run({ agent: 'true', gate: `'${repo}/.venv/bin/flat'` });
    expect(named).toMatchObject({ state: 'failed', turns: 0 });
    expect(named.reason).toMatch(
      /would check your checkout.*has an editable install.*setup: python3 -m venv/,
    );

    const copied = {
      pth: imports('calc', '"$PAWL_WORKTREE/.venv/bin/python"'),
      script: '.venv/bin/flat',
      activated: `. .venv/bin/activate; ${imports('flat')}`,
    };
    await expectOwnCode(project, copied, { workspace: { copy: ['.venv'] } });

    project.sh('rm "$OUT"/*');
    Object.assign(env, { VIRTUAL_ENV: `${repo}/.venv`, PATH: `${repo}/.venv/bin:${env.PATH}` });
    await expectOwnCode(project, probes, { agent: `python ${PIP} -e .` });
    expect(project.sh('calc; flat')).toBe('theirs\ntheirs');
  });

  test("setup's own editable install stays in its checkout, and out of the user's Python", async () => {
    const project = new Project({
      '.gitignore': '*.egg-info\n__pycache__\n',
      'pyproject.toml': manifest('calc', ''),
      'src/calc/__init__.py': MODULE,
    });
    await expectOwnCode(project, { script: 'calc' }, { workspace: { setup: `python3 ${PIP} -e .` } });
    expect(() => project.sh(imports('calc'))).toThrow("No module named 'calc'");
  });

  test("the user's site leads to the workspace, also where it has a copy of the package", async () => {
    const project = new Project({
      '.gitignore': '*.egg-info\n__pycache__\nbuild\n',
      'pyproject.toml': manifest('calc', ''),
      'src/calc/__init__.py': MODULE,
      'old/developed.py': MODULE,
      'more/onpath.py': MODULE,
    });
    const { repo, env } = project;
    Object.assign(env, { PATH: `${env.HOME}/.local/bin:${env.PATH}`, PIP_BREAK_SYSTEM_PACKAGES: '1' });
    project.sh(
      `python3 ${PIP} --user . && echo "$PWD/old" > "$(python3 -m site --user-site)/easy-install.pth"`,
    );
    env.PYTHONPATH = `${repo}/more`;
    await expectOwnCode(project, {
      copy: imports('calc'),
      script: 'calc',
      developed: imports('developed'),
      pythonPath: imports('onpath'),
    });
  });
});

test.skipIf(!systemProgram('go'))("GOWORK names the workspace's modules", async () => {
  const project = new Project({
    '.gitignore': 'go.work\n',
    'app/go.mod': 'module app\n\ngo 1.18\n',
    'app/main.go': 'package main\n\nimport "fmt"\n\nfunc main() { fmt.Println("theirs") }\n',
  });
  project.write({ 'go.work': 'go 1.18\n\nuse ./app\n' });
  Object.assign(project.env, { GOWORK: `${project.repo}/go.work`, GOPROXY: 'off' });
  await expectOwnCode(project, {
    module: 'cat "$(go list -m -f "{{.Dir}}" app)/main.go" | grep -oE "theirs|ours"',
  });
});
