# Sourced. Each function installs what is missing, and does nothing otherwise.

TOOLS="${XDG_CACHE_HOME:-$HOME/.cache}/touba-otel-tools"

# need_debian PACKAGE...
need_debian() {
  local package missing=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# cached NAME CONTENTS COMMAND... has COMMAND make $TOOLS/NAME, unless that holds CONTENTS already.
cached() {
  local prefix="$TOOLS/$1" contents="$2"
  shift 2
  # The record is written last, so an interrupted or changed install is made again.
  [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$contents" ] || return 0
  rm -rf "$prefix"
  "$@"
  echo "$contents" >"$prefix/.packages"
}

# need_conda NAME PACKAGE... puts the packages in $TOOLS/NAME, and their programs first on the path.
need_conda() {
  local name="$1"
  shift
  cached "$name" "$*" micromamba create -y -q -p "$TOOLS/$name" --override-channels -c conda-forge "$@"
  export PATH="$TOOLS/$name/bin:$PATH"
}

# need_go NAME FOLDER PACKAGE builds a package of the module in FOLDER as $TOOLS/NAME/bin/NAME.
need_go() {
  # Without debug information, the build takes less time and disk.
  CGO_ENABLED=0 cached "$1" "$(cat "$2"/* | sha256sum)" \
    go build -C "$2" -trimpath -gcflags=all=-dwarf=false -ldflags='-s -w' -o "$TOOLS/$1/bin/$1" "$3"
}

# need_pip NAME REQUIREMENTS makes $TOOLS/NAME a virtual environment with just those packages, so list them all.
need_pip() {
  cached "$1" "$(sha256sum <"$2")" pip_install "$TOOLS/$1" "$2"
}

pip_install() {
  python3 -m venv "$1"
  "$1/bin/pip" install -q --disable-pip-version-check --no-deps -r "$2"
}
