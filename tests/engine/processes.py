"""Runs code in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap


def run(command, timeout=120, **environment):
    """The command's output; the test fails, showing it, unless the command succeeds."""
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=timeout
    )
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout.strip()


def run_python(code, **options):
    return run([sys.executable, "-c", textwrap.dedent(code)], **options)
