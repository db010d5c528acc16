// Each script hands the line to `davit complete`, so it never goes out of date. The reply's first line is the kind of
// offer, and each further line a candidate.

const bash = `# Completion for davit. Load it with: source <(davit completion bash)
_davit() {
  local kind line
  COMPREPLY=()
  {
    read -r kind
    while IFS= read -r line; do COMPREPLY+=("$line"); done
  } < <(command davit complete bash -- "\${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null </dev/null)
  [[ $kind == files ]] || compopt +o default 2>/dev/null
  [[ $kind != folders ]] || compopt -o dirnames 2>/dev/null
  return 0
}
complete -o default -F _davit davit
`;

const zsh = `#compdef davit
# Completion for davit. Load it after compinit with: source <(davit completion zsh)
_davit() {
  local -a lines candidates
  lines=("\${(@f)$(command davit complete zsh -- "\${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null </dev/null)}")
  candidates=("\${(@)lines[2,-1]}")
  compset -P 1 '-*='
  case $lines[1] in
    files) _files ;;
    folders) _files -/ ;;
    *) _describe davit candidates ;;
  esac
}
if [[ $funcstack[1] == _davit ]]; then _davit "$@"; else compdef _davit davit; fi
`;

const fish = `# Completion for davit. Load it with: davit completion fish | source
function __davit_ask
    set -g __davit_offer (command davit complete fish -- (commandline -cp | string collect) 2>/dev/null </dev/null)
    test "$__davit_offer[1]" != files
end
function __davit_candidates
    if test "$__davit_offer[1]" = folders
        __fish_complete_directories (commandline -ct | string replace -r -- '^-[^=]*=' '')
    else
        string join \\n -- $__davit_offer[2..-1]
    end
end
complete -c davit -e
complete -c davit -n __davit_ask -f -a '(__davit_candidates)'
`;

export const scripts = { bash, zsh, fish };

export type Shell = keyof typeof scripts;
