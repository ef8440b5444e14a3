/* The recorder's ids for the threads of a process that may be in another pid namespace. */
#pragma once

#include "base/map.h"

/* Set the first two members and zero the rest. */
struct thread_ids {
	uint32_t pid, inner_pid;
	struct map known;
	uint64_t searched_at;
};

uint32_t thread_ids_search(struct thread_ids *ids, uint32_t inner_tid);

/* 0 for a thread that had ended by the time that it was first asked about. */
static inline uint32_t thread_ids_translate(struct thread_ids *ids, uint32_t inner_tid)
{
	if (ids->pid == ids->inner_pid || !inner_tid)
		return inner_tid;
	return inner_tid == ids->inner_pid ? ids->pid : thread_ids_search(ids, inner_tid);
}

/* The id that thread @tid knows itself by; @tid if that cannot be told. */
uint32_t thread_inner_id(uint32_t tid);
