# shellcheck shell=bash
# Shared by `run` and `test`. Each step is skipped once it is done.
ROOT="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
VENV="$ROOT/.venv"
BIN="$VENV/bin"
[[ "$OSTYPE" == msys* || "$OSTYPE" == cygwin* ]] && BIN="$VENV/Scripts"

# The libraries that Qt needs and its wheels leave out, each with its Debian package.
QT_LIBRARIES=(
    libEGL.so.1:libegl1 libGL.so.1:libgl1 libdbus-1.so.3:libdbus-1-3 libfontconfig.so.1:libfontconfig1
    libglib-2.0.so.0:libglib2.0-0 libX11-xcb.so.1:libx11-xcb1 libxcb-cursor.so.0:libxcb-cursor0
    libxcb-icccm.so.4:libxcb-icccm4 libxcb-image.so.0:libxcb-image0 libxcb-keysyms.so.1:libxcb-keysyms1
    libxcb-randr.so.0:libxcb-randr0 libxcb-render-util.so.0:libxcb-render-util0 libxcb-shape.so.0:libxcb-shape0
    libxcb-xkb.so.1:libxcb-xkb1 libxkbcommon-x11.so.0:libxkbcommon-x11-0
)

install_qt_libraries() {
    local present entry files=() packages=() sudo=""
    present="$(PATH="$PATH:/sbin:/usr/sbin" ldconfig -p 2>/dev/null)" || return 0
    for entry in "${QT_LIBRARIES[@]}"; do
        [[ "$present" == *"${entry%:*}"* ]] || { files+=("${entry%:*}"); packages+=("${entry#*:}"); }
    done
    ((${#files[@]})) || return 0
    echo "Installing system libraries that Qt needs: ${files[*]}" >&2
    ((EUID == 0)) || sudo=sudo
    if command -v apt-get >/dev/null; then
        $sudo apt-get update -qq >&2 || true
        $sudo apt-get install -y -qq "${packages[@]}" >&2 && return 0
    elif command -v dnf >/dev/null; then
        $sudo dnf install -y "${files[@]/%/()(64bit)}" >&2 && return 0
    fi
    echo "Install them with your package manager if the window does not open." >&2
}

is_new_enough() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null
}

make_venv() {
    local python
    for python in ${PYTHON:-python3.15 python3 python}; do
        if is_new_enough "$python"; then
            "$python" -m venv --clear "$VENV" >&2
            return
        fi
    done
    echo "LM Inspector needs Python 3.15 or newer. Install it, or set PYTHON to its path." >&2
    return 1
}

# set_up EXTRAS
set_up() {
    local stamp="$VENV/installed$1.toml"
    [[ "$OSTYPE" != linux* ]] || install_qt_libraries
    { [[ -x "$BIN/pip" ]] && is_new_enough "$BIN/python"; } || make_venv  # also replaces one of an older Python
    cmp -s "$ROOT/pyproject.toml" "$stamp" && return 0
    echo "Installing into $VENV. The first time, this takes a few minutes." >&2
    (cd "$ROOT" && "$BIN/python" -m pip install --editable ".$1" >&2)
    cp "$ROOT/pyproject.toml" "$stamp"
}
