#include "symbols/problems.h"

#include <string.h>

#include "base/message.h"
#include "base/units.h"

/* Each text is followed by the name of a file, and then by the remedy. */
static const struct {
	const char *text, *remedy;
} explanations[PROBLEM_COUNT] = {
	[PROBLEM_UNREADABLE_DWARF] = { "source lines are missing, because this libdw cannot read "
				       "the debug sections of",
				       "They are damaged, or compressed with zstd, which needs "
				       "elfutils 0.189. Build with -gz=zlib, or run objcopy "
				       "--decompress-debug-sections." },
	[PROBLEM_NO_SUPPLEMENT] = { "inlined functions are missing, because dwz moved them to a "
				    "file that was not found, from",
				    "Install the whole debug package, or give that file with "
				    "--symfs DIR." },
	[PROBLEM_NO_DWO] = { "inlined functions are missing, because .dwo files were not found for",
			     "Keep them where they were built or beside the binary, or build "
			     "without -gsplit-dwarf. A .dwp file needs elfutils 0.191." },
	[PROBLEM_JIT_OVERLAP] = { "some names are marked uncertain, because addresses were reused "
				  "and have several names in",
				  "A jitdump has the times that tell them apart: run Node with "
				  "--perf-prof, or Java with -agentpath:libperf-jvmti.so." },
	[PROBLEM_JIT_MAP_TOO_LARGE] = { "a JIT's names are missing, because more than 1 GiB of "
					"them are in",
					"Record a shorter run, or have the JIT write a jitdump." },
	[PROBLEM_JIT_DUMP_GONE] = { "a JIT's names are missing, because none were stored and none "
				    "can be read from",
				    "A JIT may write that file late. Keep it until you have run "
				    "`umrec pack`, or give its root with --symfs DIR." },
	[PROBLEM_JAVA_UNNAMED] = { "Java code has no names, because there are none in",
				   "Run java with -XX:+UnlockDiagnosticVMOptions "
				   "-XX:+DumpPerfMapAtExit, and for callers "
				   "-XX:+PreserveFramePointer. If it goes on running, use jcmd PID "
				   "Compiler.perfmap." },
	[PROBLEM_NODE_UNNAMED] = { "JavaScript code has no names, because there are none in",
				   "Run node with --perf-prof or --perf-basic-prof, and with "
				   "--interpreted-frames-native-stack." },
	[PROBLEM_PYTHON_UNNAMED] = { "Python functions have no names, and show only as the "
				     "interpreter in",
				     "Run Python 3.12 or later with -X perf, or set "
				     "PYTHONPERFSUPPORT=1, and record stacks." },
};

void problems_add(struct problems *p, unsigned int mask, const char *path)
{
	for (int i = 0; i < PROBLEM_COUNT; i++) {
		if (mask >> i & 1 && (!p->files[i]++ || strcmp(path, p->example[i]) < 0))
			p->example[i] = path;
	}
}

void problems_warn(const struct problems *p)
{
	for (int i = 0; i < PROBLEM_COUNT; i++) {
		size_t count = p->files[i];
		const char *others = count == 1 ? "" : " and others";

		if (count && i == PROBLEM_FILE_GONE)
			warning("%zu file%s changed or gone since the recording, so some names or "
				"callers are missing: %s%s. Give the original%s with --symfs DIR.",
				count, count == 1 ? " has" : "s have", p->example[i], others,
				plural(count));
		else if (count)
			(i < PROBLEM_JAVA_UNNAMED ? warning : notice)(
				"%s %s%s. %s", explanations[i].text, p->example[i], others,
				explanations[i].remedy);
	}
}
