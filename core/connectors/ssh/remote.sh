# This runs on the other host, in bash 3 or later, and needs only coreutils and Linux's /proc.
# call.py sets $_action and its other inputs. Global names begin with _, so that they hide none of the user's.
#
# A task has a *wrapper*, which records its exit code, and a *copier*, which writes its output to the file
# ID.log. Neither needs the link. This process only follows them, and any later call can take its place.
#
# They all append lines to the file ID.state, and the order of those lines decides every race:
#   wrapper PID START SESSION BOOT   The task may start, if this is the first line.
#   blocked                          The task must never start, if this is the first line.
#   copier PID START, counter PID START
#   exit CODE                        The task has ended by itself, unless `stop` comes first.
#   stop                             A kill has begun.
#   member PID START                 The kill has found this process.
#   logged                           The log is complete.

say() {
  printf '\000%s%s\n' "$_token" "$*"
}

fail() {
  say error "$*"
  exit 1
}

# Read a line with a size, and then that many characters, into $_block. Bash has -N since version 4.1.
receive() {
  read -r -t 300 _size && { read -r -N "$_size" _block || read -r -d '' -n "$_size" _block; }
}

# Set $_path to the full path of a folder in the settings.
resolve() {
  case $1 in
    /*) _path=$1 ;;
    \~ | \~/*) _path=$HOME${1#\~} ;;
    *) _path=$HOME/$1 ;;
  esac
}

open_base_folder() {
  [ -r /proc/self/stat ] || fail "the host has no /proc; tasks need Linux"
  read -r _this_boot </proc/sys/kernel/random/boot_id
  resolve "$_temp_directory"
  _base=$_path/dawnline-$UID
  [ -d "$_base" ] || mkdir -m 700 "$_base"
  [ -d "$_base" ] || fail "cannot create $_base on the host; set temp_directory"
  if [ -L "$_base" ] || [ ! -O "$_base" ]; then
    fail "$_base on the host belongs to another user; set temp_directory"
  fi
  _files=$_base/$_id
  # It differs from the marker of the attempt's watcher, which may be on this same machine.
  _marker=ssh-$_id
}

enter_directory() {
  resolve "$_directory"
  cd "$_path" || fail "cannot enter the directory $_path on the host"
}

# Read the facts about the process $1. Fail if it has ended.
read_process() {
  _stat=
  read -r -d '' _stat <"/proc/$1/stat"
  _pid=${_stat%% *}
  set -- ${_stat##*) }
  _parent=$2 _group=$3 _session=$4 _start=${20}
  # A zombie with threads left is a process whose main thread alone has ended.
  [ -n "$_start" ] && { [ "$1" != Z ] || [ "${18}" -gt 1 ]; }
}

# $1 is a pid and $2 a start time, because a later process may get the same pid.
is_alive() {
  [ "$_boot" = "$_this_boot" ] && [ -n "$1" ] && read_process "$1" && [ "$_start" = "$2" ]
}

claim() {
  echo "$*" >>"$_files.state"
}

# The files may be gone, for example if a background process has outlived the task. Do not create them again.
record() {
  [ -e "$_files.state" ] && echo "$*" >>"$_files.state"
}

read_state() {
  local word first second third fourth
  _claim= _code= _stopped= _logged=
  while read -r word first second third fourth; do
    _claim=${_claim:-$word}
    case $word in
      wrapper) _wrapper="$first $second" _task_session=$third _boot=$fourth ;;
      copier) _copier="$first $second" ;;
      counter) _counter="$first $second" ;;
      exit) [ -n "$_stopped" ] || _code=$first ;;
      member) _marked[first]=$second ;;
      stop) _stopped=yes ;;
      logged) _logged=yes ;;
    esac
  done <"$_files.state"
}

# Copy one byte from the input to the output. Unlike `cat`, this finds the end without starting a process.
copy_byte() {
  local byte LC_ALL=C
  IFS= read -r -d '' -n 1 byte || return
  if [ -n "$byte" ]; then printf %s "$byte"; else printf '\000'; fi
  return 0
}

# Set $_room to how much may be added to the log. It leaves at least its own size free on the disk.
measure_room() {
  local size
  [ -e "$_files.log" ] || exec cat >/dev/null
  size=$(wc -c <"$_files.log")
  set -- $(df -Pk "$_base" | tail -n 1)
  _room=$((${4:-0} * 512 - size / 2))
  [ $_room -gt $_end_bytes ] || _room=0
  _cause="the disk of the host has too little room"
  if [ $((_start_bytes - size)) -le $_room ]; then
    _room=$((_start_bytes - size))
    _cause="the log has reached its size limit (max_log)"
  fi
}

# Copy the start of the output, in portions. Fail if there is more than the log may hold.
copy_start() {
  local size count
  while copy_byte; do
    if [ -n "$size" ]; then
      measure_room
    else
      _room=$((_start_bytes < 65536 ? _start_bytes - 1 : 65536))
    fi
    [ $_room -gt 0 ] || return 1
    size=$((_room < 32768 ? _room : 32768))
    count=$((_room / size))
    dd bs=$size count=$((count < 512 ? count : 512))
  done
  return 0
}

# Keep only the end of the remaining output, and count the rest.
copy_end() {
  local total word kept=$((_end_bytes / 2))
  { read_process self; record counter $_pid $_start; exec dd bs=32768 2>"$_files.count"; } |
    tail -c $_end_bytes >"$_files.end"
  while read -r word _line; do
    case $_line in byte*) total=$word ;; esac
  done <"$_files.count"
  # A part of the room stays free, so that the engine's machine keeps the note too.
  if [ -z "$total" ]; then
    printf '\ndawnline: output may be left out here, because %s.\n' "$_cause"
  elif [ "$total" -gt "$(wc -c <"$_files.end")" ]; then
    [ "$total" -gt $kept ] || kept=0
    printf '\ndawnline: %s bytes are left out here, because %s.\n' $((total - kept)) "$_cause"
  else
    kept=$total
  fi
  tail -c $kept "$_files.end"
}

run_copier() {
  export LC_ALL=C
  read_process self
  record copier $_pid $_start
  # With these sizes, the log stays within the limit that the engine's machine applies to it again.
  _end_bytes=$((_max_log / 4 < 1048576 ? _max_log / 4 : 1048576))
  _start_bytes=$((_max_log - _end_bytes - 256))
  _end_bytes=$((_end_bytes - 1))
  if copy_start; then
    record logged
  else
    copy_end
    record logged
    exec cat >/dev/null
  fi
}

# The script and the values reach the task's bash through its environment or a pipe, so `ps` shows none.
run_task() {
  if [ ${#_block} -lt 100000 ]; then
    (export DAWNLINE_SETUP=$_block; exec_bash 'eval "$DAWNLINE_SETUP"; unset DAWNLINE_SETUP')
  else
    printf %s "$_block" | exec_bash 'eval "$(</dev/stdin)"; exec </dev/null'
  fi
}

exec_bash() {
  exec >&3 2>&3 3>&- 6>&-
  export DAWNLINE_MARKER=$_marker DAWNLINE_RESULT=$_files.result
  # The task's variables may have any name, so read no variable after they are set.
  set -- "$BASH" --norc -c "$1"'; eval -- "$dawnline_script"' "$_name"
  eval "$_exports"
  exec "$@"
}

# The wrapper and the copier hold descriptor 6, so that the process which has started them sees their end at once.
run_wrapper() {
  exec 6>&1 >/dev/null </dev/null 4<&-
  read_process self
  # sshd gives each command a session of its own. Any other session may hold processes of other people.
  [ "$_session" = $$ ] || _session=none
  claim wrapper $_pid $_start $_session "${_this_boot:-unknown}"
  read_state
  if [ "$_claim" != wrapper ]; then
    echo refused >&6
    exit
  fi
  exec 3> >(run_copier >>"$_files.log")
  trap : HUP INT TERM
  # The task gets a process group of its own, so that its `kill 0` does not end the copier.
  set -m
  run_task
  record exit $?
}

# Read the processes that are not older than the wrapper. Mark those that show by themselves that they are the task's.
read_processes() {
  local path entry output=/dev/null/none oldest=${_wrapper#* }
  _parents=() _groups=() _sessions=() _starts=()
  [ "$_boot" = "$_this_boot" ] || return
  is_alive $_copier && output=/proc/$_pid/fd/0
  for path in /proc/[0-9]*; do
    read_process "${path#/proc/}" && [ "$_start" -ge "${oldest:-0}" ] && [ $_pid != $$ ] || continue
    _parents[_pid]=$_parent _groups[_pid]=$_group _sessions[_pid]=$_session _starts[_pid]=$_start
    case "$_pid $_start" in "$_wrapper" | "$_copier") mark $_pid ;; esac
    [ "$path/fd/2" -ef "$output" ] && mark $_pid
    while ! is_marked $_pid && IFS= read -r -d '' entry; do
      [ "$entry" = "DAWNLINE_MARKER=$_marker" ] && mark $_pid
    done <"$path/environ"
  done
}

mark() {
  _marked[$1]=${_starts[$1]}
}

is_marked() {
  [ "${_marked[$1]}" = "${_starts[$1]:-none}" ]
}

# List in $_members the living processes of the task, by the four rules of a kill.
find_members() {
  local pid has_changed=yes
  read_processes
  while [ -n "$has_changed" ]; do
    has_changed=
    for pid in "${!_starts[@]}"; do
      if is_marked $pid; then
        # The session's number may have been reused. It counts only after a marked process was seen in it.
        if [ "${_sessions[pid]}" = "$_task_session" ] && [ -z "$_marked_session" ]; then
          _marked_session=$_task_session has_changed=yes
        fi
      elif [ "${_sessions[pid]}" = "$_marked_session" ] || is_marked "${_parents[pid]}"; then
        mark $pid
        has_changed=yes
      fi
    done
  done
  _members=
  for pid in "${!_starts[@]}"; do
    if is_marked $pid && [ "$pid ${_starts[pid]}" != "$_wrapper" ] && ! descends_from $pid "$_copier"; then
      _members="$_members $pid"
    fi
  done
}

# Succeed if the process $1, or one of its ancestors, is in $2. That is a list of "PID START", with commas.
descends_from() {
  local pid=$1
  while [ -n "${_starts[pid]}" ]; do
    case ",$2," in *",$pid ${_starts[pid]},"*) return 0 ;; esac
    pid=${_parents[pid]}
  done
  return 1
}

# A child that a process starts after its TERM counts as cleanup, and is allowed to run.
terminate_members() {
  local pid new=
  for pid in $_members; do
    descends_from $pid "$_terminated" || new="$new $pid"
  done
  for pid in $new; do
    _terminated="$_terminated,$pid ${_starts[pid]}"
    record member $pid ${_starts[pid]}
  done
  # Stop them all first. Otherwise a script could see its command end, and start its next one.
  [ -z "$new" ] || { kill -STOP $new; kill -TERM $new; kill -CONT $new; }
}

kill_members() {
  local pid
  for pid in $_members; do
    # Killing its group also ends a process that keeps forking. The wrapper's group has the session's number.
    if [ "${_sessions[pid]}" = "$_marked_session" ] && [ "${_groups[pid]}" != "$_marked_session" ]; then
      kill -KILL -- "-${_groups[pid]}"
    fi
    kill -KILL $pid
  done
  # The wrapper ends with the task, unless it was stopped.
  [ -z "$_members" ] && is_alive $_wrapper && kill -KILL $_pid
}

# Set $_now to the time in hundredths of a second.
read_clock() {
  read -r _now _line </proc/uptime
  _now=$((10#${_now/./}))
}

# Send TERM to each process of the task, and KILL after five seconds. Return when none is left.
end_processes() {
  local deadline empty_rounds=0
  read_clock
  deadline=$((_now + 500))
  # Look twice, because a process shows no environment in the instant that it starts a program.
  while [ $empty_rounds -lt 2 ]; do
    read_state
    find_members
    read_clock
    if [ $_now -lt $deadline ]; then terminate_members; else kill_members; fi
    if [ -n "$_members" ] || is_alive $_wrapper; then
      empty_rounds=0
    else
      empty_rounds=$((empty_rounds + 1))
    fi
    send_output
    # A process that cannot be ended must not keep the host busy.
    if [ $_now -lt $((deadline + 500)) ]; then sleep 0.05; else sleep 1; fi
  done
}

# Send what the log has gained. A message now and then shows both ends that the link still works.
send_output() {
  _had_output=
  if copy_byte <&4; then
    cat <&4 || exit
    _had_output=yes
  fi
  if [ $SECONDS -ge "${_next_message:-0}" ] && [ "$_claim" != blocked ]; then
    say alive || exit
    _next_message=$((SECONDS + 2))
  fi
}

# Wait for a moment. The process that has started the task wakes as soon as the task has ended.
pause() {
  if [ -z "$_can_wake" ]; then
    sleep 0.25
  elif [ "${BASH_VERSINFO[0]}" -lt 4 ]; then
    # Bash 3 reports a timeout in the same way as the end of the input.
    local began=$SECONDS
    read -r -t 1 _answer <&5 || [ $SECONDS -gt $began ] || _can_wake=
  else
    read -r -t 0.25 _answer <&5
    [ $? -gt 128 ] || _can_wake=
  fi
}

# Send the rest of the log. A background process that holds the task's output must not delay the end for long.
complete_log() {
  local deadline=$((SECONDS + 30)) quiet_rounds=0 rounds=0
  while read_state; [ -z "$_logged" ] && is_alive $_copier && [ $SECONDS -lt $deadline ]; do
    pause
    send_output
    find_members
    [ -n "$_members" ] || continue
    rounds=$((rounds + 1)) quiet_rounds=$((quiet_rounds + 1))
    [ -z "$_had_output" ] || quiet_rounds=0
    [ $quiet_rounds -ge 2 ] || [ $rounds -ge 8 ] || continue
    [ -n "$_counter" ] || break
    is_alive $_counter && kill -TERM $_pid
  done
  send_output
}

remove_when_told() {
  receive || exit
  read_state
  # The claim of a blocked task stays, because its start may still be on its way.
  [ "$_claim" = blocked ] || rm -rf "$_files".*
  say removed
  exit
}

report_exit() {
  complete_log
  say exit "$_code"
  if [ ! -e "$_files.result" ]; then
    say results
  elif [ -f "$_files.result" ] && head -c "$_result_bytes" "$_files.result"; then
    say results
  else
    say unreadable
  fi
  remove_when_told
}

report_no_exit() {
  end_processes
  complete_log
  say gone "$1"
  remove_when_told
}

follow() {
  while is_alive $_wrapper && [ -z "$_code" ]; do
    send_output
    pause
    read_state
  done
  read_state
  [ -z "$_code" ] || report_exit
  [ "${_boot:=$_this_boot}" = "$_this_boot" ] || report_no_exit "the host restarted while it ran"
  report_no_exit "its process vanished without an exit code"
}

# Open the log at the offset. If the task has not started yet, make sure that it never does.
attach() {
  [ -s "$_files.state" ] || claim blocked
  read_state
  [ -n "$_claim" ] || fail "cannot write in $_base on the host"
  if [ "$_claim" = blocked ]; then
    # If somebody has deleted its files, its processes can still be found by their marker.
    _boot=$_this_boot
    end_processes
    say unknown "it never started, or its files there were deleted"
    remove_when_told
  fi
  exec 4<>"$_files.log"
  dd bs=1 skip="$_offset" count=0 <&4
}

start() {
  receive || exit
  _exports=$_block
  receive || exit
  enter_directory
  exec 4<>"$_files.log" || fail "cannot write in $_base on the host"
  exec 5< <(run_wrapper)
  _can_wake=yes
  until [ "$_claim" = wrapper ] || [ -z "$_can_wake" ]; do
    pause
    if [ "$_answer" = refused ]; then
      read_state
      [ "$_claim" != blocked ] || fail "it was stopped before it began"
      rm -rf "$_files".*
      fail "cannot write in $_base on the host; is its disk full?"
    fi
    read_state
  done
  follow
}

exec 2>/dev/null
say ready
open_base_folder
case $_action in
  start) start ;;
  follow) attach; follow ;;
  kill)
    attach
    record stop
    read_state
    [ -z "$_code" ] || report_exit
    report_no_exit "it was killed"
    ;;
  remove) remove_when_told ;;
  test)
    enter_directory
    [ -w "$_base" ] || fail "cannot write in $_base on the host; set temp_directory"
    say tested "bash ${BASH_VERSION%%(*} on $HOSTNAME, in $PWD"
    ;;
esac
