"""Records the tests that pytest and unittest run. `records.rs` describes what is written.

Every Python process of a check loads this file, so it imports little and keeps to syntax that any version can parse.
"""
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
SHIMS = os.path.join(os.path.dirname(HERE), "bin")
VARIABLE = "RUNNER_TEST_RECORDS"
RECORDS = os.environ.get(VARIABLE)
# Tests replace these with mocks.
write, getpid = os.write, os.getpid


class Session(object):
    """One run of a test runner. While it lasts the hooks are off, since what a test starts is no test of the project."""

    is_running = False

    def __init__(self):
        import json
        import tempfile

        self.encode = json.JSONEncoder().encode
        self.pid = getpid()
        try:
            self.file = tempfile.mkstemp(dir=RECORDS)[0]
        except OSError:
            self.file = None
        Session.is_running = True
        self.environment = dict((name, os.environ.get(name)) for name in (VARIABLE, "PATH", "PYTHONPATH"))
        os.environ.pop(VARIABLE, None)
        remove_from("PATH", SHIMS)
        remove_from("PYTHONPATH", HERE)

    def write(self, record):
        try:
            if self.file is not None and getpid() == self.pid:
                write(self.file, (self.encode(record) + "\n").encode("ascii"))
        except OSError:
            self.file = None

    def add(self, file, name, result, thrown=None):
        name = "::".join(part for part in (file, name) if part)
        name = name.encode("utf-8", "backslashreplace").decode("utf-8")
        thrown = thrown and thrown[:500].encode("utf-8", "replace").decode("utf-8")
        self.write({"test": {"name": name, "file": file, "result": result, "thrown": thrown}})

    def end(self, is_complete):
        if is_complete:
            self.write("finished")
        os.environ.update((name, value) for name, value in self.environment.items() if value is not None)
        Session.is_running = False


def remove_from(variable, folder):
    rest = [entry for entry in os.environ.get(variable, folder).split(os.pathsep) if entry != folder]
    if rest:
        os.environ[variable] = os.pathsep.join(rest)
    else:
        os.environ.pop(variable, None)


def add_to(environment, variable, folder):
    value = environment.get(variable)
    if not value:
        environment[variable] = folder
    elif folder not in value.split(os.pathsep):
        environment[variable] = folder + os.pathsep + value


class PytestPlugin(object):
    def __init__(self):
        self.session = None
        self.running = {}
        self.ended = 0

    def pytest_configure(self, config):
        if not Session.is_running and not getattr(config.option, "collectonly", False):
            if not getattr(config.option, "help", False):
                self.root = str(getattr(config, "rootpath", None) or config.rootdir)
                self.session = Session()
        self.is_complete = False

    def add(self, node, result, thrown=None):
        file, _, name = node.partition("::")
        self.session.add(os.path.normpath(os.path.join(self.root, file)), name, result, thrown)

    def pytest_collectreport(self, report):
        if self.session and not report.passed:
            self.add(report.nodeid, "not_loaded" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report):
        if not self.session:
            return
        result, thrown = self.running.get(report.nodeid, ("skipped", None))
        if result not in ("failed", "crashed"):
            if report.failed:
                result = "failed" if report.when == "call" else "crashed"
                thrown = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
            elif report.when == "call":
                result = "passed" if report.passed else "skipped"
        self.running[report.nodeid] = result, thrown

    def pytest_runtest_logfinish(self, nodeid):
        if nodeid in self.running:
            self.ended += 1

    def pytest_sessionfinish(self, session):
        self.is_complete = self.ended >= session.testscollected
        for node, (result, thrown) in self.running.items():
            self.add(node, result, thrown)

    def pytest_unconfigure(self):
        if self.session:
            self.session.end(self.is_complete)


def patch_pytest(config):
    manager, failure = config.PytestPluginManager, config.ConftestImportFailure
    make_manager, make_failure = manager.__init__, failure.__init__

    def with_plugin(self, *args, **kwargs):
        make_manager(self, *args, **kwargs)
        if not Session.is_running:
            self.register(PytestPlugin(), "runner-test-names")

    # A broken `conftest.py` stops pytest before any plugin hears of it.
    def with_record(self, path, *args, **kwargs):
        make_failure(self, path, *args, **kwargs)
        if not Session.is_running:
            session = Session()
            session.add(str(path), "", "not_loaded")
            session.end(False)

    manager.__init__, failure.__init__ = with_plugin, with_record


class UnittestListener(object):
    """Hears what a `unittest` result object is told."""

    RESULTS = {
        "addSuccess": "passed",
        "addFailure": "failed",
        "addError": "failed",
        "addUnexpectedSuccess": "failed",
        "addSkip": "skipped",
        "addExpectedFailure": "skipped",
        "addSubTest": "failed",
    }

    def __init__(self, suite):
        self.session = Session()
        self.waiting = dict((id(test), self.describe(test)) for test in self.flatten(suite))
        self.results = {}

    def flatten(self, suite):
        if not hasattr(suite, "_tests"):
            return [suite] if hasattr(suite, "id") else []
        return [test for part in suite._tests for test in self.flatten(part)]

    def describe(self, test):
        """Its file, its name in that file, and the id that unittest knows it by."""
        module, full_name = type(test).__module__, test.id()
        if type(test).__name__ in ("_FailedTest", "ModuleSkipped"):
            relative = test._testMethodName.replace(".", os.sep) + ".py"
            found = [os.path.abspath(os.path.join(top, relative)) for top in sys.path]
            found = [file for file in found if os.path.isfile(file)]
            return (found[0], "", full_name) if found else (None, test._testMethodName, full_name)
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and full_name.startswith(module + "."):
            return os.path.abspath(file), full_name[len(module) + 1 :].replace(".", "::", 1), full_name
        return None, full_name, full_name

    def listen(self, result, method):
        original = getattr(result, method)

        def heard(test, *args, **kwargs):
            self.hear(method, test, args[-1] if args else None)
            return original(test, *args, **kwargs)

        setattr(result, method, heard)

    def hear(self, method, test, detail):
        kind = type(test).__name__
        if method == "stopTest":
            file, name, _ = self.waiting.pop(id(test), None) or self.describe(test)
            self.session.add(file, name, *self.results.pop(id(test), ("passed",)))
        elif kind == "_ErrorHolder":
            self.hear_fixture(test.id(), "skipped" if method == "addSkip" else "crashed")
        elif kind == "_FailedTest":
            self.results[id(test)] = ("not_loaded",)
        elif kind != "_SubTest" and (method != "addSubTest" or detail is not None):
            thrown = detail[0].__name__ + ": " if isinstance(detail, tuple) else None
            self.results.setdefault(id(test), (self.RESULTS[method], thrown))

    def hear_fixture(self, description, result):
        """A fixture such as `setUpClass (module.Class)` gives its result to the tests that it keeps from running."""
        prefix = description.partition("(")[2].rstrip(")") + "."
        held = [key for key, test in self.waiting.items() if test[2].startswith(prefix)]
        for key in held:
            file, name, _ = self.waiting.pop(key)
            self.session.add(file, name, result)
        if not held:
            self.session.add(None, description, result)


def patch_unittest(suite):
    run = suite.TestSuite.run

    def recorded(self, result, *args, **kwargs):
        if Session.is_running or not hasattr(result, "__dict__"):
            return run(self, result, *args, **kwargs)
        listener = UnittestListener(self)
        methods = [name for name in list(listener.RESULTS) + ["stopTest"] if hasattr(result, name)]
        own = dict((name, vars(result)[name]) for name in methods if name in vars(result))
        for method in methods:
            listener.listen(result, method)
        try:
            return run(self, result, *args, **kwargs)
        finally:
            for method in methods:
                vars(result).pop(method, None)
            vars(result).update(own)
            listener.session.end(not listener.waiting)

    suite.TestSuite.run = recorded


def patch_tox(api):
    """tox gives its commands only the variables that it knows."""
    make_request = api.ExecuteRequest.__init__

    def with_hook(self, *args, **kwargs):
        make_request(self, *args, **kwargs)
        self.env = dict(self.env, **{VARIABLE: RECORDS})
        add_to(self.env, "PYTHONPATH", HERE)

    api.ExecuteRequest.__init__ = with_hook


class PatchOnImport(object):
    """An import hook that patches a module once something else has loaded it."""

    PATCHES = {"_pytest.config": patch_pytest, "unittest.suite": patch_unittest, "tox.execute.request": patch_tox}

    def find_spec(self, name, path=None, target=None):
        if name not in self.PATCHES:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next((spec for spec in (finder.find_spec(name, path, target) for finder in others) if spec), None)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        load = spec.loader.exec_module

        def load_and_patch(module):
            load(module)
            if module.__name__ == name:
                try:
                    self.PATCHES[name](module)
                except AttributeError:
                    pass  # A version with other internals runs unheard.

        spec.loader.exec_module = load_and_patch
        return spec


def load_the_hidden_sitecustomize():
    """Python loads only the first module of this name, and the system or the project may have one too."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", this)


if RECORDS and sys.version_info >= (3, 5):
    sys.meta_path.insert(0, PatchOnImport())
    if os.environ.get("PATH"):
        add_to(os.environ, "PATH", SHIMS)
load_the_hidden_sitecustomize()
