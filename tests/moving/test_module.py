import itertools
import sys
import threading
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from collmbo_bot.app import App
from collmbo_bot.core.tools import Outcome
from collmbo_bot.settings import SetupError, parse_settings
from tests.harness.toolbox import StubCaller
from tests.moving.page import FILES

SECRET = "hunter2-hunter2"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with ExitStack() as stack:

        def load(source, setting="TOOLS_MODULE_NAME", **variables):
            name = f"own_{uuid.uuid4().hex}"
            if source is not None:
                (tmp_path / f"{name}.py").write_text(source)
            return stack.enter_context(App(parse_settings({setting: name, "MY_TOKEN": SECRET} | variables)))

        yield load


def send(app, name, given_up=None, **arguments):
    caller = SimpleNamespace(given_up=given_up or threading.Event(), context=StubCaller.context)
    return app.toolbox.send(app.toolbox.catalogue().find(name), arguments, caller)


def test_a_function_spec_runs_the_function_of_its_name(load):
    assert send(load(FILES["units.py"]), "to_miles", km=10).text == "6.2"


def test_with_a_tools_list_no_other_function_is_offered(load):
    app = load(FILES["office.py"] + "\ntools = [free_desks]")

    assert [(s.server.name, [t.name for t in s.tools]) for s in app.toolbox.statuses(0)] == [
        ("local", ["free_desks"])
    ]


def test_a_channel_with_other_servers_has_no_local_tools(load):
    toolbox = load(FILES["office.py"]).toolbox

    assert toolbox.catalogue(servers=frozenset({"local"})).find("book_desk")
    assert not toolbox.catalogue(servers=frozenset()).find("book_desk")


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("error", ["ValueError", "SystemExit"])
def test_an_exception_comes_back_without_a_traceback_or_a_secret(load, kind, error):
    app = load(f"{kind} f():\n 'Fails.'\n raise {error}('no luck with {SECRET}')")

    for _ in range(2):
        result = send(app, "f")
        assert result.outcome is Outcome.FAILED
        assert "no luck with [secret]" in result.text
        assert ".py" not in result.text


HANGS = """
import asyncio, threading
begun, ended = threading.Event(), threading.Event()
def plain():
    'Hangs.'
    threading.Event().wait(30)
async def awaiting():
    'Hangs.'
    try:
        begun.set()
        await asyncio.Event().wait()
    finally:
        ended.set()
"""


def test_a_call_past_the_time_limit_is_in_doubt_and_an_async_one_is_cancelled(load, monkeypatch):
    app = load(HANGS)
    assert app.toolbox
    module, hours = sys.modules[app.settings.tools_module_name], itertools.count(step=3600)
    # Time passes only once the function has begun.
    clock = SimpleNamespace(monotonic=lambda: next(hours) if module.begun.is_set() else 0)
    monkeypatch.setattr("collmbo_bot.tools.local_functions.time", clock)

    assert [send(app, name).outcome for name in ("awaiting", "plain")] == [Outcome.UNKNOWN] * 2
    assert module.ended.wait(10)


def test_stop_ends_the_wait_for_a_function(load):
    app = load(
        "import threading\nstop = threading.Event()\ndef f():\n 'Hangs.'\n stop.set()\n threading.Event().wait(30)"
    )
    assert app.toolbox

    assert "cancelled" in send(app, "f", sys.modules[app.settings.tools_module_name].stop).text


def spec(name="f", **more):
    return f"\ntools = [{ {'type': 'function', 'function': {'name': name, **more}} }]"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, "there is no own_"),
        ("def f(:", "SyntaxError"),
        ("\nimport not_installed", "line 2: ModuleNotFoundError"),
        (f"raise SystemExit('bad\\n{SECRET}')", r"bad \[secret\]"),
        ("", "has 0 tools"),
        ("tools = 3", "must be a list"),
        ("tools = [{'name': 'f'}]", "entry 1"),
        (spec(), "no function of this name"),
        (spec("fetch-0"), "letters, digits"),
        ("def f(): pass" + spec(parameters={"type": "thing"}), "not a JSON Schema"),
        ("def f(): pass" + spec(parameters={"type": "string"}), 'the type "object"'),
        ("def f(): pass" + spec(description=["Does."]), "must be text"),
        ("".join(f"def f{n}():\n 'Does.'\n" for n in range(65)), "has 65 tools"),
        ("def f(a): pass" + spec(parameters={"properties": {"b": {}}}), "does not fit"),
        ("def f(a: int): pass", "no docstring"),
        ("def f(a):\n 'Does.'", "parameter a"),
        ("import io\ndef f(a: io.StringIO):\n 'Does.'", "must fit JSON"),
        ("def f(a: 'Missing'):\n 'Does.'", "must fit JSON"),
        ("def attach_file():\n 'Does.'", "another tool"),
        ("def load_tools():\n 'Does.'", "another tool"),
    ],
)
def test_a_mistake_in_the_tools_module_is_one_line(load, source, words):
    with pytest.raises(SetupError, match=rf"\ATOOLS_MODULE_NAME: .*{words}.*\Z"):
        load(source).toolbox.statuses(0)


@pytest.mark.parametrize("source", ["", "class CallbackHandler: pass"])
def test_a_handler_that_litellm_would_pass_over_stops_start_up(load, source):
    with pytest.raises(SetupError, match="CustomLogger"):
        load(source, "LITELLM_CALLBACK_MODULE_NAME").install_callbacks()


def test_a_call_that_was_stopped_before_it_began_never_runs(load):
    (stopped := threading.Event()).set()

    assert send(load(FILES["units.py"]), "to_miles", stopped, km=10).outcome is Outcome.UNSENT


def test_a_value_that_is_no_json_still_counts_as_a_call_that_ran(load):
    result = send(load("def f():\n 'Loops.'\n a = []\n a.append(a)\n return a"), "f")

    assert (result.outcome, "f ran, but" in result.text) == (Outcome.OK, True)
