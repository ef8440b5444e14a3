/*
 * Groups that their leader samples (:S). The kernel puts the count of every member into each of
 * the leader's samples. umrec stores one ordinary sample for each member instead, whose period is
 * what the member has counted since the last, so nothing that reads a recording knows of groups.
 */
#pragma once

#include "base/map.h"
#include "events/event.h"
#include "events/open.h"
#include "events/sample.h"

/* Changes attributes that ask for counts in each sample to those of the samples that are stored. */
void group_reads_store_attr(struct perf_event_attr *attr);

/* Gives each follower the fields of its leader. Call it once the leaders' attributes are final. */
void group_reads_align(struct event_list *list);

/* Changes the stored attributes of a leader or a follower @e to those that it is opened with. */
void group_reads_open_attr(const struct event *e, struct perf_event_attr *attr);

/* Is event_read() for a leader that was opened so. */
int group_reads_read_leader(int fd, struct event_reading *reading);

/* A leader's sample, as the kernel wrote it. The pointers are borrowed. */
struct group_sample {
	const struct sample_layout *layout;
	const struct perf_event_header *record;
	bool by_thread; /* the events are inherited, so each thread has counts of its own */
	struct sample parsed;
	const record_word *counts;
	size_t members, words_each;
};

/* Set the first three members first. Returns false if the record is too short. */
bool group_sample_parse(struct group_sample *g);

/* Returns the kernel's id of member @index, or 0 if the sample has no ids. The leader is the first.
 */
uint64_t group_sample_id(const struct group_sample *g, size_t index);

/* Returns what that member has counted since its last sample. @last remembers the counts. */
uint64_t group_sample_advance(const struct group_sample *g, size_t index, struct map *last);

/* Returns whether the fields of @g can be stored as a sample of layout @to. */
bool group_sample_fits(const struct group_sample *g, const struct sample_layout *to);

/* Writes the sample of member @index, which is never longer than the leader's, to @out. */
const struct perf_event_header *group_sample_build(const struct group_sample *g, size_t index,
						   uint64_t period, const struct sample_layout *to,
						   record_word *out);
