# Sourced by the other scripts, from the repository's root. Each function installs only what is missing.

need_debian_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}"
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_python() {
    python=python$(<.python-version)
    command -v "$python" >/dev/null || { echo "Install $python, and put it on the PATH." >&2; return 1; }
}

need_r() {
    need_debian_packages r-base-dev r-bioc-basilisk r-bioc-bioccheck r-bioc-biocstyle r-bioc-hdf5array r-bioc-scater \
        r-bioc-singlecellexperiment r-cran-ggplot2 r-cran-igraph r-cran-knitr r-cran-lintr r-cran-patchwork \
        r-cran-reticulate r-cran-rmarkdown r-cran-seurat r-cran-testthat r-cran-uwot libtirpc-dev pandoc
}

# The reticulate of Debian 12 cannot start our Python, so that of Debian 13 is built from its source.
need_reticulate() (
    ! Rscript -e 'quit(status = packageVersion("reticulate") < "1.41")' || exit 0
    echo "Building reticulate"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    mkdir -p lists/partial
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
    own=(-qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch")
    {
        apt-get "${own[@]}" update && apt-get "${own[@]}" source r-cran-reticulate &&
            MAKEFLAGS=-j2 R CMD INSTALL --library="$R_LIBS" r-cran-reticulate-*/
    } >log 2>&1 || { cat log; exit 1; }
)

# need_venv FOLDER PIP_ARGUMENT...: a stamp named after the inputs spares later runs the install.
need_venv() {
    local folder=$1 stamp
    shift
    stamp=$folder/installed-$({ echo "$@"; cat pyproject.toml R/convert-*.R benchmarks/peers.txt; } | cksum | cut -d' ' -f1)
    [ ! -e "$stamp" ] || return 0
    echo "Installing Python packages in $folder"
    [ -x "$folder/bin/pip" -a -x "$folder/bin/$python" ] || "$python" -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --no-compile --disable-pip-version-check "$@"
    touch "$stamp"
}

need_full_venv() {
    need_venv .venv --editable '.[dask,docs,r,test]'
}

need_peers_venv() {
    need_venv .venv-peers --editable . --requirement benchmarks/peers.txt hypothesis pytest
}

# R CMD build would copy the venvs before it left them out.
copy_sources() {
    mkdir -p "$1"
    tar --create --exclude-vcs --exclude='./.venv*' --exclude=./.r-library --exclude=./benchmarks/output \
        --exclude='*.o' --exclude='*.so' . | tar --extract --directory "$1"
}

need_r_package() {
    export R_LIBS=$PWD/.r-library RETICULATE_PYTHON=$PWD/.venv/bin/python
    mkdir -p "$R_LIBS"
    need_reticulate
    R CMD INSTALL --clean --library="$R_LIBS" . >"$R_LIBS/install.log" 2>&1 || { cat "$R_LIBS/install.log"; return 1; }
}
