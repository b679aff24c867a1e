"""The sandbox, with the real Monty."""

import threading

import pytest

from collmbo_bot.core.ram_budget import Reservation
from collmbo_bot.sandbox import MEMORY, Abort, Execution, Limits, execute

STUBBORN = "while True:\n    try:\n        {}\n    except BaseException:\n        pass"


def test_code_gets_inputs_and_functions_and_gives_what_it_prints():
    ran = execute("print(twice(n), '円')\nn", inputs={"n": 21}, functions={"twice": lambda n: 2 * n})

    assert ran == Execution("42 円\n")


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("print('a')\nhelp_me(0)", "Line 2: help_me(0)\nZeroDivisionError: division by zero"),
        ("print('a')\nimport pandas", "Line 2: import pandas\nModuleNotFoundError: No module named 'pandas'"),
    ],
)
def test_an_error_names_its_line_and_keeps_what_was_printed(code, error):
    assert execute(code, prelude="def help_me(n):\n    return 1 / n") == Execution("a\n", error)


@pytest.mark.parametrize("code", ["x = 1\ny = (", "x = 1\nif x:", "x = 1\ny = 2 +"])
def test_unfinished_code_is_a_syntax_error_on_its_last_line(code):
    error = execute(code).error

    assert error.startswith("Line 2")
    assert "SyntaxError" in error


def test_code_has_no_disk_network_or_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "swordfish")
    (path := tmp_path / "word.txt").write_text("swordfish")
    attempts = [f"print(open({str(path)!r}).read())", f"open({str(path)!r}, 'w').write('x')", "import socket"]

    for code in (*attempts, "import os\nprint(os.environ['WORD'])", "import subprocess"):
        ran = execute(code)
        assert (ran.output, bool(ran.error)) == ("", True)
    assert path.read_text() == "swordfish"


@pytest.mark.parametrize(
    ("work", "limits", "error"),
    [
        ("pass", Limits(work_seconds=0.05), "TimeoutError"),
        ("pass", Limits(total_seconds=0.1), "more than 0.1 seconds in all"),
        ("print('x' * 100)", Limits(output_characters=1_000), "more than 1,000 characters"),
        ("ping()", Limits(host_calls=20), "RuntimeError"),
        ("leave()", Limits(), "Enough."),
    ],
)
def test_code_cannot_catch_a_limit(work, limits, error):
    def leave():
        raise Abort("Enough.")

    ran = execute(STUBBORN.format(work), functions={"ping": lambda: None, "leave": leave}, limits=limits)

    assert error in ran.error
    assert len(ran.output) <= limits.output_characters


def test_memory_is_bounded():
    assert execute("x = 'x' * 100_000_000").out_of_memory


def test_giving_up_ends_a_run():
    given_up = threading.Event()
    ran = execute("begun()\nwhile True: pass", functions={"begun": given_up.set}, given_up=given_up)

    assert ran.error == "The code was stopped."


def test_a_run_waits_for_the_memory_that_others_hold():
    with Reservation(MEMORY) as others:
        assert others.try_resize(MEMORY.size)
        assert "Too much other code" in execute("print(1)", limits=Limits(total_seconds=0.1)).error
    assert execute("print(1)").output == "1\n"
    assert MEMORY.used == 0
