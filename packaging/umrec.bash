# shellcheck shell=bash
# Completion for umrec. Subcommands, flags, events and sort keys come from the program itself.

_umrec_values() {
	case $2 in
	-e | --event) "$1" list --json 2>/dev/null | grep -o '"name":"[^"]*' | cut -d'"' -f4 ;;
	--sort | -s) "$1" report --help | sed -n 's/.*--sort KEYS *//p' ;;
	--cause) echo first-touch refault copy-on-write zero-page-write page-cache dirty-tracking \
		disk-read swap numa-hint protection unknown ;;
	--tree) echo top-down bottom-up ;;
	--by) [[ ${COMP_WORDS[1]} == top ]] && echo faults time major || echo samples time bytes ;;
	--view) echo processes programs code causes ;;
	--format) echo perfetto sqlite html perf folded ;;
	--call-graph) echo fp dwarf lbr ;;
	-j | --branch-filter) echo any any_call any_ret call ind_call ind_jmp cond u k save_type ;;
	-u | --uid) compgen -u ;;
	--capture) echo auto bpf perf ;;
	--threads) echo cpu core package numa ;;
	-k | --clockid) echo monotonic_raw monotonic realtime boottime tai perf ;;
	esac
}

_umrec() {
	local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]}
	local choices='' listed='' i

	# Bash splits --sort=pid at the equals sign.
	if [[ $word == = ]]; then
		word=
	elif [[ $flag == = ]]; then
		flag=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
		elif ((i + 1 == COMP_CWORD)); then
			mapfile -t COMPREPLY < <(compgen -c -- "$word")
		fi
		return
	done
	if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
		choices="help --version $("$program" --help | awk '/^  [a-z]/ { print $1 }')"
	elif [[ $word == -* ]]; then
		choices="--help $("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
			grep -oE '^ +(-., )?--[a-z-]+' | grep -oE -- '--[a-z-]+')"
	else
		choices=$(_umrec_values "$program" "$flag")
		[[ $word != *,* ]] || listed=${word%,*},
	fi
	mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$choices" -- "${word#"$listed"}")
}

complete -o default -F _umrec umrec umrec-perf
