/* Turns a sample into names: its thread, code, callers and memory. Each thread needs its own. */
#pragma once

#include "read/model/analysis.h"
#include "read/sample/item.h"

/* An address in a program's code. Its pointers are NULL if nothing is known to be mapped there. */
struct location {
	uint64_t ip;
	uint64_t offset; /* of the instruction: a return address is taken one byte back */
	uint64_t mark;	 /* CHAIN_CUT or CHAIN_MISSING, for a last frame that only says so; or 0 */
	bool kernel, is_return;
	const char *dso; /* interned */
	struct code *code;
	const struct mapping *mapping; /* also NULL in the kernel */
};

/* Returns the offset to show for @l. Code that is in no file has only its address. */
static inline uint64_t location_offset(const struct location *l)
{
	return !l->code ? l->ip : l->offset < FIRST_LOAD_OFFSET ? l->offset : l->ip - l->is_return;
}

/* Set @analysis and zero the rest. */
struct resolver {
	const struct analysis *analysis;
	struct identity who; /* of the last sample */
	struct identity kernel;
	uint64_t time;
	struct space_cache text_cache[2], data_cache, module_cache;
	struct map caches;   /* by code: what is known about its offsets */
	struct map codes;    /* the same caches by mapped file, or by program for a JIT */
	struct map wrappers; /* by frame: whether it is an allocator's */
	ARRAY(struct location) stack;
};

void resolver_free(struct resolver *r);

/* Drops every pointer into the model. Call it after model_forget(). */
void resolver_forget(struct resolver *r);

static inline void resolver_enter_thread(struct resolver *r, uint32_t pid, uint32_t tid,
					 uint64_t time)
{
	r->time = time;
	model_identify(r->analysis->model, pid, tid, time, &r->who);
}

/* Sets r->who to the item's thread. The functions below answer for that thread and that time. */
static inline void resolver_enter(struct resolver *r, const struct item *item)
{
	resolver_enter_thread(r, item->pid, item->tid, item->time);
}

/* Locates an instruction in user space. */
struct location resolver_locate(struct resolver *r, uint64_t ip);

/* Locates one end of a branch, which may be in either mode. */
struct location resolver_locate_branch(struct resolver *r, uint64_t ip);

/* Fills r->stack from a client's record. The stack may be empty. */
void resolver_take_frames(struct resolver *r, const struct client_record *record);

struct location resolver_locate_sample(struct resolver *r, const struct item *item);

/* Returns the mapping of the sample's code, if that and the ip alone decide its names; or NULL. */
const struct mapping *resolver_fixed_code(struct resolver *r, const struct item *item);

/* Fills r->stack, leaf first, from the call chain and any dump or LBR. It is never left empty. */
void resolver_unwind(struct resolver *r, const struct item *item);

/* Returns the functions and lines at a location. It never returns NULL. */
const struct place *resolver_place(struct resolver *r, const struct location *l,
				   enum detail detail);

/* Returns how stored symbols identify the location's code. The caller frees the path. */
struct hit_code resolver_describe_code(const struct resolver *r, const struct location *l);

/* Returns the mapping of the sample's data address, or NULL. */
const struct mapping *resolver_data(struct resolver *r, const struct item *item);

/* Returns where in its file the sample's data address is, or UNKNOWN if it is in no file. */
uint64_t resolver_file_offset(struct resolver *r, const struct item *item);

/* Returns anonymous, file, shared, huge, special or unknown; or NULL if the sample is no fault. */
const char *resolver_kind(struct resolver *r, const struct item *item);

static inline const char *place_function(const struct place *place)
{
	return place->frames[place->depth - 1].function;
}
