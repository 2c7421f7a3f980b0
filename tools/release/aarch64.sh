#!/usr/bin/env bash
# Cross-compiles the package for AArch64 on Debian, and runs the kernels' tests under QEMU.
# usage: aarch64.sh [PYTEST ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$RELEASE_BUILD/aarch64
root=$build/root
# The build reads this Python's headers, so the emulated one must be the same version.
version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')

# Unpacks Debian's arm64 Python into a folder. It needs no root and leaves the system as it is.
unpack_python() {
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State=$build/apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$build/apt"
    -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$build"/apt/{lists,archives}/partial "$root" "$build/debs"
  "${apt[@]}" update
  (cd "$build/debs" && "${apt[@]}" download $("${apt[@]}" install --simulate \
    --no-install-recommends "python$version" libgomp1 libstdc++6 | awk '/^Inst/ {print $2}'))
  for package in "$build"/debs/*.deb; do dpkg-deb --extract "$package" "$root"; done
  python -m pip install --quiet --no-warn-conflicts --target "$root/packages" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 numpy --group test
  python -m compileall -q "$root/usr/lib/python$version" # far quicker than under emulation
  touch "$root/.complete"
}
[ -e "$root/.complete" ] || unpack_python

CMAKE_CXX_COMPILER_LAUNCHER=ccache tools/build_package.sh "$build" neon \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
  -DPython_INCLUDE_DIR="$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')"

# This script is the emulated Python's sys.executable, so that it can start others.
cat > "$build/python" <<END
#!/bin/sh
unset OPENBLAS_CORETYPE TG_CPU_ISA
export PYTHONHOME="$root/usr" PYTHONPATH="$build/site:$root/packages"
exec qemu-aarch64 -cpu cortex-a72 -L "$root" -0 "\$0" "$root/usr/bin/python$version" "\$@"
END
chmod +x "$build/python"

"$build/python" -c 'from tinygrad_like import _C; assert _C.cpu_isa() == "neon"'
# How work is split among threads, and the scalar loops, are the same on every processor.
[ $# -gt 0 ] || set -- tests/ops/test_op_kernels.py tests/ops/test_op_accuracy.py tests/jit/passes \
  tests/ops/test_op_layout_paths.py \
  tests/engine/test_edge_values.py tests/engine/test_random_numbers.py \
  tests/engine/test_threads_and_processes.py::test_subnormal_results_are_flushed_but_pythons_own_still_work \
  -k "not any_number_of_threads and not other_dtypes and not expanded and not million"
"$build/python" -m pytest -q -n "$(nproc)" "$@"
