import subprocess
import sys

from tests.deploy.dockerfile import ROOT

TESTS = {
    "test_call.py": "from tests.programs import program\ndef test(): program('nothing')",
    "test_module.py": "import pytest\npytest.importorskip('nothing')",
}


def test_a_missing_program_cannot_make_ci_pass_by_skipping(tmp_path):
    for name, text in TESTS.items():
        (tmp_path / name).write_text(text)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-ptests.programs",
        "--no-skips",
        "--continue-on-collection-errors",
    ]
    env = {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert "nothing is not installed. Run .ci/install-programs." in run.stdout
    assert "1 failed, 1 error" in run.stdout
