/* The subcommands. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

#include "base/message.h"

enum {
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2,
};

int command_record(int argc, char **argv);
int command_stats(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_top(int argc, char **argv);
int command_export(int argc, char **argv);
int command_pack(int argc, char **argv);
int command_script(int argc, char **argv);
int command_bench(int argc, char **argv);
int command_list(int argc, char **argv);
int command_mark(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_selftest(int argc, char **argv);
int command_workload(int argc, char **argv);

/* Returns 0 unless @rc is negative. If it is, prints @err and returns the status that suits it. */
int command_status(int rc, const struct error *err);
