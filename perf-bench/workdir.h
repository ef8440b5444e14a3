/* Where the benchmark runs programs: a scratch directory, and the tools that are installed. */
#pragma once

#include "base/file.h"
#include "base/message.h"

struct workdir {
	char *dir;
	char *umrec;	    /* a copy of this program that any user can run */
	char *perf_version; /* NULL without a working perf */
	size_t cpus;
	size_t runs;
};

/* Makes the directory under @parent. From then on, Ctrl-C makes the next run fail. */
int workdir_open(struct workdir *workdir, const char *parent, size_t runs, struct error *err);
void workdir_close(struct workdir *workdir);

/* Returns -1, with the error set, once the user has asked to stop. */
int workdir_check_interrupt(struct error *err);

/* Returns the path of @name in the directory. The caller frees it. */
char *workdir_path(const struct workdir *workdir, const char *name);
void workdir_remove(const struct workdir *workdir, const char *name);
int workdir_write(const struct workdir *workdir, const char *name, const char *text,
		  struct error *err);

/* Splits @text at spaces and appends the words. "@NAME" becomes a path in the directory. */
void workdir_add_words(const struct workdir *workdir, struct names *argv, const char *text);
void names_extend(struct names *to, const struct names *from);

struct run_cost {
	uint64_t wall_ns;
	uint64_t cpu_ns;     /* of the process's own threads, without its children */
	uint64_t peak_bytes; /* resident; never less than the benchmark's own */
};

/*
 * Runs @argv with its output in the directory's file "log". With @unprivileged, root runs it as
 * nobody. Any exit status but 0 is an error that quotes the log.
 */
int workdir_run(const struct workdir *workdir, const struct names *argv, bool unprivileged,
		struct run_cost *cost, struct error *err);

/* These run the command @text, which workdir_add_words() splits. */
int workdir_run_text(const struct workdir *workdir, const char *text, struct run_cost *cost,
		     struct error *err);
bool workdir_can_run(const struct workdir *workdir, const char *text);
