"""Builds the package in build/, and leaves its wheel alone in the folder that is named."""

import shutil
import sys

from scikit_build_core.build import build_wheel

folder = sys.argv[1]
shutil.rmtree(folder, ignore_errors=True)
build_wheel(folder, {"build-dir": "build"})
