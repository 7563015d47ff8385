# Shared by the scripts that run examples on real models. Source lib.sh first.
# shellcheck shell=bash disable=SC2154  # lib.sh sets root

# find_python <package>...
# Sets `python` to WEFT_PYTHON, or else to an environment that has the packages.
find_python() {
  python=${WEFT_PYTHON:-}
  [[ -z $python ]] || return 0
  local environment=$root/build/models-venv
  python=$environment/bin/python
  if [[ ! -x $environment/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || require_packages python3-venv
    python3 -m venv "$environment"
  fi
  say "Installing into $environment: $*"
  "$python" -m pip install --quiet --disable-pip-version-check "$@" >&2
}

# find_examples <example>...
# Sets `examples` to WEFT_EXAMPLES, or else to the folder in which it has built them.
find_examples() {
  examples=${WEFT_EXAMPLES:-}
  [[ -z $examples ]] || return 0
  local directory=${WEFT_BUILD_DIR:-$root/build/release}
  examples=$directory/examples
  require_build_packages
  configure release "$directory"
  build "$directory" --target "$@"
}
