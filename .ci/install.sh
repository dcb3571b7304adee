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

# need_conda NAME PACKAGE... puts the packages in $TOOLS/NAME, and their programs first on the path.
need_conda() {
  local prefix="$TOOLS/$1"
  shift
  # The list is written last, so an interrupted or changed install is made again.
  if [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ]; then
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@"
    echo "$*" >"$prefix/.packages"
  fi
  export PATH="$prefix/bin:$PATH"
}
