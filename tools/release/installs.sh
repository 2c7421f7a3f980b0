#!/usr/bin/env bash
# Installs the last commit as a user would, in fresh environments outside the checkout, and runs it.
# usage: installs.sh wheel|git|without-avx PYTHON_VERSION...
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
way=$1
shift

TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
git clone --quiet "$(git -C "$tools" rev-parse --show-toplevel)" "$TMPDIR/source"
cd "$TMPDIR"
unset PYTHONPATH TG_CPU_ISA TG_ONE_ISA

# With these, the builds differ only in the files that include Python's headers.
export CMAKE_CXX_COMPILER_LAUNCHER=$tools/cached.py CMAKE_CXX_LINKER_LAUNCHER=$tools/cached.py
export CCACHE_BASEDIR=$TMPDIR SKBUILD_BUILD_DIR=build
export CMAKE_ARGS=-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON # which ccache would not share
export CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) PIP_COMPILE=0

pip() { python -m pip --quiet --disable-pip-version-check --python "$environment/bin/python" "$@"; }

for version in "$@"; do
  echo "== $way, Python $version"
  environment=$TMPDIR/environment-$version wheels=$RELEASE_BUILD/wheels/$version emulator=()
  PYENV_VERSION=$version "python$version" -m venv --without-pip "$environment"
  case $way in
    wheel)
      (cd source && python -c 'import scikit_build_core.build as b; b.build_sdist("../archive")')
      rm -rf "$wheels"
      pip wheel --no-deps --wheel-dir "$wheels" archive/*.tar.gz
      pip install "$wheels"/*.whl
      ;;
    git) pip install "git+file://$TMPDIR/source" ;;
    without-avx)
      pip install "$wheels"/*.whl
      # The oldest processor that NumPy's wheels run on.
      emulator=(qemu-x86_64 -cpu Nehalem -U OPENBLAS_CORETYPE -E EXPECTED_ISA=baseline)
      ;;
  esac
  "${emulator[@]}" "$environment/bin/python" -I "$tools/check_install.py" source
done
