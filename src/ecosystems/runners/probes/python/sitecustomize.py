"""Every Python program of a watched command loads this first. If pytest is imported, it gains a plugin.

PYTEST_PLUGINS and PYTEST_ADDOPTS would stop a pytest whose command sets PYTHONPATH anew.
"""
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


class Finder(object):
    def find_spec(self, name, path=None, target=None):
        if name != "_pytest.config" or self not in sys.meta_path:
            return None
        sys.meta_path.remove(self)
        try:
            import importlib.util

            own = importlib.util.spec_from_file_location("pawl_pytest", os.path.join(HERE, "pawl_pytest.py"))
            plugin = importlib.util.module_from_spec(own)
            own.loader.exec_module(plugin)
            spec = importlib.util.find_spec(name)
            execute = spec.loader.exec_module
        except Exception:
            return None

        def exec_module(module):
            execute(module)
            if module.__name__ == name:
                plugin.install(module)

        spec.loader.exec_module = exec_module
        return spec


def start():
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    if sys.version_info >= (3, 6):
        sys.meta_path.insert(0, Finder())
    # This file hides the user's own, or the system's.
    own = sys.modules.pop("sitecustomize")
    start.module = own
    try:
        import sitecustomize  # noqa: F401
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", own)


start()
