"""The pytest plugin. It writes the lines that record.cjs does. sitecustomize.py runs it, and gives it FOLDER."""
import os
import sys
import time

RESULTS = os.path.join(FOLDER, "results")
MAX_MESSAGE_CHARS = 4000
NO_TESTS_COLLECTED = 5
# Tests replace these.
open_file, write, close = os.open, os.write, os.close


class Finder:
    """Waits for the module in which pytest makes its configuration."""

    def find_spec(self, name, path=None, target=None):
        if name != "_pytest.config" or self not in sys.meta_path:
            return None
        sys.meta_path.remove(self)
        import importlib.util

        spec = importlib.util.find_spec(name)
        execute = getattr(spec and spec.loader, "exec_module", None)

        def exec_module(module):
            execute(module)
            if module.__name__ == name:
                install(module)

        if execute:
            spec.loader.exec_module = exec_module
        return spec


def install(module):
    get_config = getattr(module, "get_config", None)

    def watched(*args, **kwargs):
        config = get_config(*args, **kwargs)
        # A test may run pytest in this same process.
        if not Watch.running:
            config.pluginmanager.register(Watch(), "pawl")
        return config

    if get_config:
        module.get_config = watched


def leave():
    """Gives the tests the user's own environment. A runner that one of them starts is then not watched."""
    preload = os.path.join(FOLDER, "preload.cjs").replace("\\", "\\\\").replace('"', '\\"')
    for name, part, separator in [
        ("NODE_OPTIONS", '--require "%s"' % preload, " "),
        ("PYTHONPATH", os.path.join(FOLDER, "python"), os.pathsep),
        ("PATH", os.path.join(FOLDER, "bin"), os.pathsep),
    ]:
        value = os.environ.get(name, "")
        if value == part:
            del os.environ[name]
        elif part in value:
            os.environ[name] = value.replace(part + separator, "").replace(separator + part, "")


def message_of(report):
    text = report.longreprtext
    errors = [line[1:].strip() for line in text.splitlines() if line.startswith("E  ")]
    return ("\n".join(errors) or text)[:MAX_MESSAGE_CHARS]


def holds_tests(path):
    """False for a folder, whose conftest.py failed, and for a helper."""
    try:
        with open(path, "rb") as source:
            text = source.read()
    except OSError:
        return False
    return b"def test" in text or b">>> " in text


class Watch:
    running = False

    def __init__(self):
        from json import dumps

        self.dumps = dumps
        self.path = None
        self.results = {}
        self.ended = 0

    def write(self, **line):
        try:
            handle = open_file(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            write(handle, (self.dumps(line) + "\n").encode())
            close(handle)
        except Exception:
            pass

    def place(self, nodeid):
        file, _, name = nodeid.partition("::")
        return {"file": os.path.join(self.root, file), "titles": [name] if name else []}

    def pytest_load_initial_conftests(self, early_config):
        # Before any conftest.py, which may import source that ends the process.
        options = vars(early_config.known_args_namespace)
        listings = "help version collectonly markers showfixtures show_fixtures_per_test setuponly setupplan cacheshow"
        if "PYTEST_XDIST_WORKER" in os.environ or any(options.get(name) for name in listings.split()):
            return
        Watch.running = True
        early_config.add_cleanup(lambda: setattr(Watch, "running", False))
        self.root = str(getattr(early_config, "rootpath", None) or early_config.rootdir)
        self.path = os.path.join(RESULTS, "%d-%d" % (os.getpid(), time.time() * 1e6))
        self.write(kind="begin", runner="pytest", cwd=os.getcwd())
        leave()

    def pytest_configure(self, config):
        if self.path and os.path.exists(os.path.join(RESULTS, "keep-going")):
            config.option.continue_on_collection_errors = True
            config.option.maxfail = 0

    def pytest_collectreport(self, report):
        if self.path and not report.passed:
            place = self.place(report.nodeid or ".")
            empty = not holds_tests(place["file"])
            self.write(kind="group", status=report.outcome, message=message_of(report), empty=empty, **place)

    def pytest_runtest_logreport(self, report):
        if not self.path:
            return
        result = self.results.setdefault(report.nodeid, {})
        if report.outcome == "rerun":
            result.clear()
        elif report.failed:
            result.setdefault("message", message_of(report))
            result["status"] = "failed"
        elif result.get("status") != "failed" and (report.skipped or report.when == "call"):
            result["status"] = "skipped" if report.skipped or hasattr(report, "wasxfail") else "passed"
        # xdist reports a worker that died in a phase of its own.
        if report.when not in ("setup", "call") and self.results.pop(report.nodeid):
            self.ended += 1
            self.write(kind="test", **result, **self.place(report.nodeid))

    def pytest_sessionfinish(self, session, exitstatus):
        if self.path and self.ended >= session.testscollected:
            self.write(kind="end", code=0 if exitstatus == NO_TESTS_COLLECTED else int(exitstatus))


sys.meta_path.insert(0, Finder())
