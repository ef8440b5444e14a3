#include "cli/perf_flags.h"

enum {
	NEEDLESS = FLAG_LONG_ONLY,
	ALL_CGROUPS,
	AUX_SAMPLE,
	CLANG_OPT,
	CLANG_PATH,
	DEBUGINFOD,
	GROUP,
	KCORE,
	NAMESPACES,
	OFF_CPU,
	OVERWRITE,
	SWITCH_OUTPUT_EVENT,
	TRANSACTION,
	VMLINUX,
	IDS,
};

static const struct flag flags[] = {
	{ NEEDLESS, "affinity", "WHERE" },
	{ NEEDLESS, "buildid-all" },
	{ NEEDLESS, "buildid-mmap" },
	{ NEEDLESS, "mmap-flush", "BYTES" },
	{ NEEDLESS, "no-buffering" },
	{ NEEDLESS, "num-thread-synthesize", "N" },
	{ NEEDLESS, "proc-map-timeout", "MS" },
	{ NEEDLESS, "running-time" },
	{ NEEDLESS, "sample-identifier" },
	{ NEEDLESS, "synth", "WHAT" },
	{ NEEDLESS, "tail-synthesize" },
	{ NEEDLESS, "timestamp-boundary" },

	/* Their values are optional here, so that a refusal comes before any other complaint. */
	{ 'I', "intr-regs", "[=LIST]" },
	{ 'n', "no-samples" },
	{ 's', "stat" },
	{ 'S', "snapshot", "[=HOW]" },
	{ ALL_CGROUPS, "all-cgroups" },
	{ AUX_SAMPLE, "aux-sample", "[=SIZE]" },
	{ CLANG_OPT, "clang-opt", "[=FLAGS]" },
	{ CLANG_PATH, "clang-path", "[=FILE]" },
	{ DEBUGINFOD, "debuginfod", "[=URLS]" },
	{ GROUP, "group" },
	{ KCORE, "kcore" },
	{ NAMESPACES, "namespaces" },
	{ OFF_CPU, "off-cpu" },
	{ OVERWRITE, "overwrite" },
	{ SWITCH_OUTPUT_EVENT, "switch-output-event", "[=EVENT]" },
	{ TRANSACTION, "transaction" },
	{ VMLINUX, "vmlinux", "[=FILE]" },
	{ 0 },
};

static const char *const remedies[IDS] = {
	['I'] = "Use --user-regs for the registers of user mode.",
	['n'] = "Use --discard to count without keeping samples, and `umrec stats` for the counts.",
	['s'] = "Use `umrec report --sort tid` for each thread's share.",
	['S'] = "There are no AUX traces. Use --flight-recorder to keep the last samples.",
	[ALL_CGROUPS] = "Use -G NAME to record one control group.",
	[AUX_SAMPLE] = "There are no AUX traces. Use -b for each sample's last branches.",
	[CLANG_OPT] = "Use --filter, in place of a BPF program, to choose among events.",
	[CLANG_PATH] = "Use --filter, in place of a BPF program, to choose among events.",
	[DEBUGINFOD] = "Use DEBUGINFOD_URLS in the environment of the command that reads the file.",
	[GROUP] = "Use braces to make a group: -e '{cycles,instructions}'.",
	[KCORE] = "Kernel names are stored. Use `umrec pack` to take a file elsewhere.",
	[NAMESPACES] = "Use -G NAME to record one container.",
	[OFF_CPU] = "Use --sched with --stacks, and then `umrec report --off-cpu`.",
	[OVERWRITE] = "Use --flight-recorder=SIZE to keep only the last samples.",
	[SWITCH_OUTPUT_EVENT] = "Use --switch-output, and send SIGUSR2 or --control's snapshot.",
	[TRANSACTION] = "Use -j abort_tx for the branches that aborted a transaction.",
	[VMLINUX] = "Kernel names are stored. Use --symfs to read with other binaries.",
};

static int take(void *context, int id, const char *value, struct error *err)
{
	const struct flag *f = flags;

	(void)context;
	(void)value;
	if (id == NEEDLESS)
		return 0;
	while (f->id != id)
		f++;
	return fail_usage(err, "perf's --%s is not supported. %s", f->name, remedies[id]);
}

struct flag_group perf_flag_group(void)
{
	return (struct flag_group){ flags, take };
}
