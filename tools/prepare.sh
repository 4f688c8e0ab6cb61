# shellcheck shell=sh
# Sourced by tools/test and tools/demo. Gets what is missing into .deps/, configures, and sets $build and $driver.
#
#     GPUC_BUILD_DIR   the build folder (default: build)
#     GPUC_DRIVER      gpu or sim (default: gpu if this machine has one)
#     GPUC_SETUP_ARGS  more arguments for the first `meson setup`

cd "$(dirname "$0")/.." || exit
build=${GPUC_BUILD_DIR:-build}
deps=$PWD/.deps
PATH=$deps/python/bin:$PATH
export PYTHONPATH="$deps/python${PYTHONPATH:+:$PYTHONPATH}"

has() {
    command -v "$1" >/dev/null
}

can_install() {
    has apt-get && { [ "$(id -u)" = 0 ] || has sudo; }
}

install_packages() {
    can_install || { echo "Please install these with your package manager, and run this again: $*" >&2; exit 1; }
    echo "Installing with apt-get: $*"
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

install_wheels() {
    folder=$1
    shift
    python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip
    echo "Installing into .deps/$folder with pip: $*"
    python3 -m pip install --quiet --disable-pip-version-check --target "$deps/$folder" --upgrade "$@"
}

{ has cc && has c++; } || install_packages build-essential
has pkg-config || install_packages pkg-config

# Ninja's wheel has a folder to itself, because pip replaces a target's bin/ at each install.
PATH=$deps/ninja/bin:$PATH
has ninja || install_wheels ninja ninja
case $(meson --version 2>/dev/null) in
'' | 0.*) install_wheels python meson; hash -r ;;
esac

{ has git && has make && has cmake; } || install_packages git make cmake

pkg-config --exists liblz4 libzstd || install_packages liblz4-dev libzstd-dev
pkg-config --exists jansson || ! can_install || install_packages libjansson-dev # for one example
has doxygen || ! can_install || install_packages --no-install-recommends doxygen # for the man pages

if ! pkg-config --exists cmocka; then
    if can_install; then
        install_packages libcmocka-dev
    else
        echo "cmocka is not installed, so Meson will download it into subprojects/"
    fi
fi

toolkit=
if ! has nvcc; then
    toolkit=$deps/cuda/nvidia/cu13
    [ -x /usr/local/cuda/bin/nvcc ] && toolkit=/usr/local/cuda
    [ -x "$toolkit/bin/nvcc" ] || install_wheels cuda 'nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-runtime==13.0.*' \
        'nvidia-cuda-crt==13.0.*' 'nvidia-nvvm==13.0.*' 'nvidia-nvtx==13.0.*' 'nvidia-cuda-cccl==13.0.*' \
        'nvidia-cublas==13.1.0.*'
fi

# shellcheck disable=SC2086 # the arguments are a list
[ -f "$build/build.ninja" ] || meson setup "$build" -Dtoolkit_root="$toolkit" -Dtests=enabled ${GPUC_SETUP_ARGS:-}


driver=sim
if [ -e /dev/nvidiactl ] || [ -e /dev/dxg ]; then
    driver=gpu
fi
driver=${GPUC_DRIVER:-$driver}
case $driver in
gpu) echo "Running on the GPU." ;;
sim) echo "Running on the simulator, not on a GPU." ;;
*) echo "GPUC_DRIVER is $driver, and must be gpu or sim." >&2; exit 2 ;;
esac
