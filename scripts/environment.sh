# shellcheck shell=bash
# Sourced by the other scripts, which set $root. Finds what they need and installs what is missing: with apt as
# root or through sudo, otherwise into a conda-forge environment in .env/, otherwise it prints the list.
: "${root:?}"

# purpose | Debian package | conda-forge package | a command that succeeds if it is there
# "extra" packages are installed along with "build" where that is possible; the build does without them.
readonly DEPENDENCIES='
build | build-essential  | c-compiler cxx-compiler | has_header omp.h && has_cxx
build | cmake            | cmake                   | has_cmake 3.24
build | ninja-build      | ninja                   | has_program ninja
build | pkg-config       | pkg-config              | has_program pkg-config
build | libhdf5-dev      | hdf5                    | has_program h5cc || has_program h5pcc
build | liblua5.4-dev    | lua=5.4                 | has_library lua5.4 || has_library "lua >= 5.4" "lua < 5.5"
build | libyaml-dev      | yaml                    | has_library yaml-0.1
build | libfftw3-dev     | fftw                    | has_library fftw3 fftw3f
build | libsleef-dev     | sleef                   | has_library "sleef >= 3.5"
build | libopenblas-dev  | openblas                | has_library openblas
build | libxxhash-dev    | xxhash                  | has_library libxxhash
build | libdeflate-dev   | libdeflate              | has_library libdeflate
build | zlib1g-dev       | zlib                    | has_library zlib
build | liblzf-dev       | liblzf                  | has_library liblzf
build | liblz4-dev       | lz4-c                   | has_library liblz4
build | libzstd-dev      | zstd                    | has_library libzstd
build | libblosc-dev     | blosc                   | has_library blosc
build | libzip-dev       | libzip                  | has_library libzip
build | libjansson-dev   | jansson                 | has_library jansson
build | libexpat1-dev    | expat                   | has_library expat
build | libicu-dev       | icu                     | has_library icu-uc
build | libnetcdf-dev    | libnetcdf               | has_library netcdf
build | libpng-dev       | libpng                  | has_library libpng
build | gemmi-dev        | gemmi>=0.7              | has_file include/gemmi/model.hpp
build | tao-pegtl-dev    | gemmi>=0.7              | has_file include/tao/pegtl.hpp || has_file lib/libgemmi_cpp.so
build | libtiff-dev      | libtiff                 | has_library "libtiff-4 >= 4.5"
extra | libopenmpi-dev   | openmpi                 | has_program mpicc
extra | openmpi-bin      | openmpi                 | has_program mpirun
extra | ccache           | ccache                  | has_program ccache
test  | libopenmpi-dev   | openmpi                 | has_program mpicc
test  | openmpi-bin      | openmpi                 | has_program mpirun
extra | libcmocka-dev    | cmocka                  | has_library cmocka
test  | libcmocka-dev    | cmocka                  | has_library cmocka
slurm | slurmctld        |                         | has_program slurmctld
slurm | slurmd           |                         | has_program slurmd
slurm | slurm-client     |                         | has_program sbatch
slurm | munge            |                         | has_program munged
web   | chromium         |                         | has_program chromium
web   | chromium-driver  |                         | has_program chromedriver
deb   | dpkg-dev         |                         | has_program dpkg-shlibdeps
deb   | file             |                         | has_program file
python| python3-venv     | python                  | python3 -c "import ensurepip, sys; sys.exit(sys.hexversion < 0x30a0000)"
fuzz  | clang            | clangxx                 | has_program clang++
fuzz  | libclang-rt-dev  | compiler-rt             | has_libfuzzer
fuzz  | libomp-dev       | llvm-openmp             | CC=clang has_header omp.h
lint  | clang-format     | clang-format=14         | has_program clang-format
lint  | clang-tidy       | clang-tools=14          | has_program clang-tidy
lint  | libomp-dev       | llvm-openmp             | has_clang_header omp.h
lint  | lua-check        | luacheck                | has_program luacheck
lint  | shellcheck       | shellcheck              | has_program shellcheck
'

PATH=$PATH:/usr/sbin # for Slurm's daemons

has_program() { command -v "$1"; }
has_library() { pkg-config --exists "$@"; }
has_cxx() { command -v "${CXX:-c++}"; }
has_header() { echo "#include <$1>" | "${CC:-cc}" -E -x c -; }
has_file() { [[ -e ${CMAKE_PREFIX_PATH:-/usr}/$1 || -e ${CONDA_PREFIX:-/usr/local}/$1 || -e /usr/$1 ]]; }
has_cmake() { printf '%s\n' "$1" "$(cmake --version | awk '{print $3; exit}')" | sort -V -C; }
has_libfuzzer() { compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.fuzzer*"; }
has_clang_header() { compgen -G "$(dirname "$(realpath "$(command -v clang-tidy)")")/../lib/clang/*/include/$1"; }

# packages apt|conda all|missing PURPOSE...
packages() {
    local manager=$1 which=$2 purpose apt conda probe
    shift 2
    while IFS='|' read -r purpose apt conda probe; do
        [[ -n $probe && " $* " == *" ${purpose// /} "* ]] || continue
        if [[ $which == all ]] || ! eval "$probe" &>/dev/null </dev/null; then
            if [[ $manager == apt ]]; then echo "$apt"; else echo "$conda"; fi
        fi
    done <<<"$DEPENDENCIES" | xargs
}

install_with_apt() {
    local wanted as_root=()
    has_program apt-get >/dev/null || return 1
    if ((EUID != 0)); then
        has_program sudo >/dev/null && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; } || return 1
        as_root=(sudo)
    fi
    read -ra wanted <<<"$(packages apt missing "$@")"
    echo "Installing with apt: ${wanted[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 || true # one unreachable source need not stop the rest
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${wanted[@]}" >/dev/null
}

conda_program() { type -P micromamba || type -P mamba || type -P conda || type -P "${CONDA_EXE:-}"; }

# Libraries from conda-forge need its compilers, so the environment gets everything, not only what is missing.
install_with_conda() {
    local tool wanted action=create
    tool=$(conda_program) || return 1
    [[ ! -d $root/.env/conda-meta ]] || action=install
    read -ra wanted <<<"$(packages conda all "$@")"
    echo "Installing into $root/.env from conda-forge: ${wanted[*]}" >&2
    "$tool" "$action" -y -q -p "$root/.env" --override-channels -c conda-forge "${wanted[@]}" >&2
}

use_conda_environment() {
    [[ -d $root/.env/conda-meta ]] || return 0
    export PATH=$root/.env/bin:$PATH CMAKE_PREFIX_PATH=$root/.env PKG_CONFIG_PATH=$root/.env/lib/pkgconfig
    hash -r
}

# none_missing PURPOSE...
none_missing() {
    [[ -n $(packages apt missing "$@") ]] || return 0
    echo "Some packages are missing, and could not be installed. Install one of these lists, then try again:
  Debian or Ubuntu: $(packages apt missing "$@")
  conda-forge:      $(packages conda missing "$@")" >&2
    return 1
}

# require PURPOSE...
require() {
    local purposes=("$@")
    [[ -n $(packages apt missing "$@") ]] || return 0
    [[ " $* " != *" build "* ]] || purposes+=(extra)
    if [[ ! -d $root/.env/conda-meta ]] && install_with_apt "${purposes[@]}" && [[ -z $(packages apt missing "$@") ]]; then
        return 0
    fi
    install_with_conda "${purposes[@]}" && use_conda_environment
    none_missing "$@"
}

# require_python REQUIREMENTS_FILE...: sets $python to an environment in .venv/ that has them. It also sees the
# machine's own packages, so that PyTorch is found where there is one. With CI=true it gets a CPU build of that.
require_python() {
    local file tool
    python=$root/.venv/bin/python
    if [[ ! -x $python && ${CI:-} == true ]] && tool=$(conda_program); then # PyPI's PyTorch brings 3 GB of CUDA
        "$tool" create -y -q -p "$root/.venv" --override-channels -c conda-forge python=3.12 pip pytorch-cpu >&2
    elif [[ ! -x $python ]]; then
        require python
        python3 -m venv --system-site-packages "$root/.venv"
    fi
    for file; do
        local installed=$root/.venv/${file//\//-}
        cmp -s "$root/$file" "$installed" && continue
        "$python" -m pip install -q --disable-pip-version-check -r "$root/$file" >&2
        cp "$root/$file" "$installed"
    done
}

use_conda_environment
