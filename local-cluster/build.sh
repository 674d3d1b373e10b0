# Sourced by the launcher in a checkout. Builds if the sources are newer than the build, and sets
# $classpath. The launcher gives $root, fail, and $options to add to.
# shellcheck shell=bash disable=SC2154

modules=(local-cluster job schemas)
target=$root/local-cluster/target
libraries=$target/classpath.txt # A build writes it once all is compiled.
lock=$target/launcher.lock

is_built() {
  local module first_library sources=("$root/pom.xml")
  [[ -s $libraries ]] || return 1
  IFS=: read -r first_library _ <"$libraries" || true
  [[ -e $first_library ]] || return 1
  for module in "${modules[@]}"; do
    [[ -d $root/$module/target/classes ]] || return 1
    sources+=("$root/$module/pom.xml" "$root/$module/src/main")
  done
  [[ -z $(find "${sources[@]}" -newer "$libraries" -print) ]]
}

# The lock is a symbolic link to its owner's process id, since creating one is atomic.
take_lock() {
  local owner
  until ln -s "$$" "$lock" 2>/dev/null; do
    if owner=$(readlink -- "$lock"); then
      kill -0 "$owner" 2>/dev/null || rm -f -- "$lock"
    fi
    sleep 0.2
  done
}

stop_build() {
  [[ -z ${maven:-} ]] || kill "$maven" 2>/dev/null || true
  rm -f -- "$lock"
}

run_maven() {
  local log=$target/build.log
  # A newer JDK's warnings are not the user's concern.
  local goals=(--batch-mode -Dquick -DskipTests -Dmaven.compiler.failOnWarning=false package)
  printf 'fedstream: building, which takes a minute or two the first time\n' >&2
  rm -f -- "$libraries"
  # Maven would keep the class of a message that has since been renamed or moved, and fail on it.
  rm -rf -- "$root"/{schemas,job,local-cluster}/target/{generated-sources/protobuf,protobuf-maven-plugin}
  # In the background, so that a signal ends the wait and reaches Maven through the trap.
  (cd -- "$root" && exec mvn "${goals[@]}") </dev/null >"$log" 2>&1 &
  maven=$!
  if ! wait "$maven"; then
    grep -m 5 '^\[ERROR\]' "$log" >&2 || true
    fail "the build failed, and $log says why"
  fi
}

build() {
  command -v mvn >/dev/null || fail 'building needs Maven, but mvn is not on the PATH'
  mkdir -p -- "$target" 2>/dev/null || true
  [[ -w $target ]] || fail "building needs to write to $target"
  take_lock
  trap stop_build EXIT
  is_built || run_maven
  trap - EXIT
  rm -f -- "$lock"
}

is_built || build

# The libraries come first, since Java uses their archive only so.
classpath=$(<"$libraries")
for module in "${modules[@]}"; do
  classpath+=:$root/$module/target/classes
done
[[ ! -f $target/libraries.jsa ]] || options+=("-XX:SharedArchiveFile=$target/libraries.jsa" -Xlog:cds=off)
