# This is process 1 of a task's container. It needs only sh, and uses bash and cat if the image has them.
# folder.py describes the files in $dawnline_folder.
#
# It appends lines to the file `state`, as Dawnline does from outside. Their order decides every race:
#   started     The task may start, if this is the first line.
#   blocked     The task must never start, if this is the first line.
#   exit CODE   The task has ended by itself, unless `stop` comes first.
#   stop        The container was told to stop.
#   memory      The kernel has killed a process, because the container was out of memory.
#   no_bash     The task ran in sh.
#   gap         Some of its output could not be written.

# `kill -1` below means every process that this one can see, so it must see only those of its container.
if [ $$ != 1 ]; then
  echo "the container must have its own process ids, and no init program"
  exit 1
fi

# Unlike sh, bash can start a background task without making it ignore SIGINT.
if [ -z "$BASH_VERSION" ] && command -v bash >/dev/null; then
  exec bash --posix "$0" "$@"
fi

dawnline_folder=${0%/*}

record() {
  echo "$*" >>"$dawnline_folder/state"
}

# The output goes through a pipe, so that `> /dev/stderr` does not empty the log.
copy_output() {
  trap '' HUP INT QUIT TERM
  if command -v cat >/dev/null; then
    cat && return
    record gap
    until cat; do :; done # On a full disk the task goes on, and its output is dropped until there is room.
    return
  fi
  while IFS= read -r line; do
    printf '%s\n' "$line"
  done
  printf %s "$line"
}

record_memory_kills() {
  for file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    while read -r word count; do
      [ "$word" = oom_kill ] && [ "$count" != 0 ] && record memory
    done <"$file"
  done
}

# The task reads its script and its values from a pipe, so that no file and no command line holds them.
dawnline_start='. "$1/input" || exit; eval "$dawnline_script"'
dawnline_shell=$(command -v bash || command -v sh || echo /bin/sh)

exec 2>/dev/null
[ -s "$dawnline_folder/state" ] && exit 1
exec 3<>"$dawnline_folder/alive"
trap 'dawnline_stopped=yes; record stop; kill -TERM -1; kill -CONT -1' USR1

copy_output <"$dawnline_folder/output" >>"$dawnline_folder/log" 3>&- &
dawnline_copier=$!
[ -z "$BASH_VERSION" ] || set -m
"$dawnline_shell" -c "$dawnline_start" "$1" "$dawnline_folder" </dev/null >"$dawnline_folder/output" 2>&1 3>&- &
wait $!
dawnline_code=$?
set +m
record_memory_kills
[ -n "$BASH_VERSION" ] || record no_bash
record exit $dawnline_code

# The end of this process kills all others. So the log must be complete, and a stop must leave time to clean up.
wait $dawnline_copier
while [ -n "$dawnline_stopped" ] && kill -0 -1; do
  sleep 0.05 || (:) # Waiting for any child also collects the processes that have ended.
done
exit $dawnline_code
