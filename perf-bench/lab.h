/* Where the benchmark runs programs: a scratch directory, and the tools that are installed. */
#pragma once

#include "base/file.h"
#include "base/message.h"

struct lab {
	char *dir;
	char *umrec;	    /* a copy of this program that any user can run */
	char *perf_version; /* NULL without a working perf */
	size_t cpus;
	size_t runs;
};

/* Makes the directory under @parent. Until the lab is closed, Ctrl-C fails the next run. */
int lab_open(struct lab *lab, const char *parent, size_t runs, struct error *err);
void lab_close(struct lab *lab);

/* Returns -1, with the error set, once the user has asked to stop. */
int lab_check_interrupt(struct error *err);

/* The path of @name in the directory. The caller frees it. */
char *lab_path(const struct lab *lab, const char *name);
void lab_remove(const struct lab *lab, const char *name);
int lab_write(const struct lab *lab, const char *name, const char *text, struct error *err);

/* Appends the words of @text, split at spaces. A word that starts with @ names a lab file. */
void lab_add_words(const struct lab *lab, struct names *argv, const char *text);
void names_extend(struct names *to, const struct names *from);

struct run_cost {
	uint64_t wall_ns;
	uint64_t cpu_ns;     /* of the process's own threads, without its children */
	uint64_t peak_bytes; /* resident; never less than the benchmark's own */
};

/*
 * Runs @argv with its output in the lab's file "log". With @unprivileged, root runs it as nobody.
 * Any status but 0 is an error that quotes the log.
 */
int lab_run(const struct lab *lab, const struct names *argv, bool unprivileged,
	    struct run_cost *cost, struct error *err);

/* The same for the command @text, as for lab_add_words(). */
int lab_run_text(const struct lab *lab, const char *text, struct run_cost *cost, struct error *err);
bool lab_can_run(const struct lab *lab, const char *text);
