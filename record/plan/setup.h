/* Everything about a recording that is decided before any file or ring is opened. */
#pragma once

#include "events/configure.h"
#include "record/plan/clock.h"
#include "record/plan/plan.h"
#include "record/target/environment.h"
#include "record/target/target.h"

/* A length of recording. At most one is not 0. */
struct length {
	uint64_t ns, bytes;
};

/* For recordings that are cut into parts. */
struct rotation_options {
	bool rotates, is_flight;
	struct length each; /* --switch-output; with neither, only a signal cuts */
	struct length kept; /* --flight-recorder */
	uint64_t max_files; /* or 0 */
	bool is_quiet;	    /* finished files are not announced */
};

static inline bool rotation_has_parts(const struct rotation_options *o)
{
	return o->rotates || o->is_flight;
}

/* A --filter, or without an expression an --exclude-perf. */
struct filter_option {
	const char *expression;
	size_t events; /* how many -e came before it */
};

struct record_options {
	const char *output;
	bool stamps_output;	    /* the time is added to its name */
	ARRAY(const char *) events; /* the arguments of -e */
	ARRAY(struct filter_option) filters;
	struct sampling sampling;
	struct target_options target;
	struct resource_options resources;
	struct client_options clients;
	bool memory;
	uint64_t least_latency;	   /* --ldlat, or 0 */
	uint64_t delay_ns;	   /* UINT64_MAX until --control enables the events */
	ARRAY(uint64_t) switch_ns; /* later times of -D, at which they go off and on in turn */
	uint64_t duration_ns, max_bytes; /* or 0 */
	bool keeps_command;		 /* when one of those two is reached */
	const char *control;
	struct rotation_options rotation;
	int zstd_level; /* 0 for lz4 */
	bool discard, no_symbols;
	char *const *argv; /* umrec's own */
};

/* The defaults of `umrec record`. */
void record_options_init(struct record_options *options);
void record_options_free(struct record_options *options);

struct setup {
	struct machine machine;
	struct topology topology;
	struct target target;
	struct cpumask bound; /* the affinity that a command inherits */
	bool has_escaped;     /* the command has run outside the cpuset that it started in */
	struct plan plan;
	bool lacks_perf; /* perf events were refused, so only the clients are recorded */
	struct record_clock clock;
	struct meta meta; /* owns the events */
	struct sample_layout *layouts;
};

/* Checks the events and their settings, and opens none of them. */
int setup_check_events(const struct record_options *options, struct error *err);

/* Raises this process's limits, so fork the command first. Free @s even after a failure. */
int setup_make(struct setup *s, const struct record_options *options, int command_pid,
	       struct error *err);
void setup_free(struct setup *s);

/* Completes the metadata, once the plan is final. The recording's time starts now. */
void setup_stamp(struct setup *s, const struct record_options *options, int command_pid);

/* Sets s->has_escaped, from the side-band event's totals over all CPUs. */
void setup_note_escape(struct setup *s, const struct ledger_entry *sideband);
