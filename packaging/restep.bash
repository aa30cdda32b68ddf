# Bash completion for restep. It reads the program's own help, so the two cannot disagree.

_restep() {
  local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]}
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local choices index

  # What follows "exec --" is another program's command line.
  for ((index = 2; index < COMP_CWORD; ++index)); do
    [[ ${COMP_WORDS[index]} == -- ]] || continue
    if [[ $command == exec ]] && declare -F _command_offset >/dev/null; then
      _command_offset $((index + 1))
    elif [[ $command == exec && $previous == -- ]]; then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
    return
  done

  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$program" --help | sed -n '/^Subcommands:/,$s/^  \([a-z]\+\) .*/\1/p')"
  elif [[ $word == -* ]]; then
    choices=$("$program" "$command" --help 2>/dev/null | grep -oE '^  (-.,)?--[a-z0-9-]+' | tr , ' ')
  elif [[ $previous == --enable || $previous == --rule ]]; then
    choices=$("$program" rules | sed -n '2,$s/^\([a-z0-9-]\+\) .*/\1/p')
  elif [[ $previous == --* ]]; then
    choices=$("$program" "$command" --help 2>/dev/null |
      sed -n "s/^  $previous \([a-z0-9]*|[a-z0-9|]*\).*/\1/p" | tr '|' ' ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

# Where nothing above matches, file names do.
complete -o default -F _restep restep
