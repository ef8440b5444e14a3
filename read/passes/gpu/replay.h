/*
 * A replay takes the unified-memory records of one process, puts them in their true order, and
 * works out each fault's size, copies and kernel.
 */
#pragma once

#include "base/intern.h"
#include "read/passes/gpu/fault.h"

/* A link holds what is known of one CLIENT_UM record. */
struct um_link {
	uint64_t fault_id; /* of the fault that it is, or that caused it; or 0 */
	size_t shares;	   /* the index of its first share */
	const char *kernel;
	uint64_t cpu_time;	     /* its time without the skew of its GPU's clock */
	const struct object *object; /* the allocation at that time, if there is skew; or NULL */
	bool is_fault;
};

/* This is the largest skew of any GPU's clock, with that clock's drift. */
struct um_skew {
	uint64_t ns;
	double drift_ppm; /* NAN if unknown */
};

/* The replays of a recording add to one result. Its first share must be one of 0 bytes. */
struct um_result {
	struct um_faults faults;     /* in the order of their records */
	ARRAY(struct um_link) links; /* likewise */
	struct um_shares shares;
	struct intern_pool page_sets;
	struct um_skew skew;
};

/* A place says what the process had mapped at the address of a fault. */
enum um_place {
	PLACE_UNKNOWN,
	PLACE_DRIVER,
	PLACE_OTHER,
};

struct replay;

struct replay *replay_new(struct um_result *result, uint64_t page_bytes);

/* These take the process's records in the order of their stamps. */
void replay_add_work(struct replay *p, const struct client_record *r, const char *kernel);
void replay_add_um(struct replay *p, const struct client_record *r, enum um_place place);
void replay_add_call(struct replay *p, const struct client_record *r);

/* Borrows @allocation for the shares. One that @predates the recording has unseen copies. */
void replay_add_allocation(struct replay *p, const struct client_record *r,
			   struct um_allocation *allocation, bool predates);

/* Completes the process's part of the result, and frees @replay. */
void replay_finish(void *replay);
