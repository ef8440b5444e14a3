/*
 * One check, as it runs. Its first verdict stands: from then on no command is run, and every
 * answer is NULL. So a check can be written as a straight line, and ends with check_pass().
 */
#pragma once

#include "base/units.h"
#include "selftest/runner.h"

enum result {
	RESULT_OPEN,
	RESULT_PASS,
	RESULT_FAIL,
	RESULT_SKIP,
	RESULTS,
};

struct check {
	const char *name;
	const char *capture; /* "perf" or "bpf", for a check that is made of each */
	bool allows_managed;
	struct runner *runner;
	uint64_t limit_ns, deadline;
	enum result result;
	char detail[1024];
};

#define CHECK_FORMAT(at) __attribute__((format(printf, (at), (at) + 1)))

CHECK_FORMAT(2) void check_pass(struct check *c, const char *format, ...);
CHECK_FORMAT(2) void check_fail(struct check *c, const char *format, ...);
CHECK_FORMAT(2) void check_skip(struct check *c, const char *format, ...);

/* Fails unless @found is @expected. The words name the figure: "faults on CPU 3". */
CHECK_FORMAT(4)
void check_equal(struct check *c, uint64_t found, uint64_t expected, const char *format, ...);

/* Runs `umrec WORDS`, and returns its JSON. It fails unless the command ends with @status. */
CHECK_FORMAT(3) const struct value *check_run(struct check *c, int status, const char *format, ...);

/* The same for a command that is to succeed. */
#define check_ask(c, ...) check_run(c, 0, __VA_ARGS__)

/* Records one of selftest/programs/ in @name.data. Returns the truth that the program printed. */
const struct value *check_record(struct check *c, const char *name, const char *flags,
				 const char *program);

/* Returns the stats of @name.data. It fails if the file is not whole. */
const struct value *check_stats(struct check *c, const char *name);

/* Returns the words of `umrec doctor` on why @flags cannot record here, or NULL if they can. */
const char *check_refusal(struct check *c, const char *flags);

/* Skips if @flags cannot record here. */
void check_needs_recording(struct check *c, const char *flags);

/* Returns the row of `umrec doctor` that has this @name. */
const struct value *check_doctor(struct check *c, const char *name);
