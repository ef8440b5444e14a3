/* A track event that is being put together: a slice's begin or end, an instant or a value. */
#pragma once

#include "export/perfetto/sequence.h"
#include "export/perfetto/trace.h"

/* Set @trace, and the id of @sequence to MAIN_SEQUENCE. */
struct draft {
	struct trace *trace;
	struct sequence sequence;
	struct buffer body;
};

/* Names the event. An empty @category is left out. */
void draft_name(struct draft *d, const char *category, const char *name);

/* These add an argument. UNKNOWN, NULL and false are left out. */
void draft_count(struct draft *d, const char *key, uint64_t value);
void draft_text(struct draft *d, const char *key, const char *value);
void draft_flag(struct draft *d, const char *key, bool value);
void draft_signed(struct draft *d, const char *key, int64_t value);
void draft_real(struct draft *d, const char *key, double value);
void draft_address(struct draft *d, const char *key, uint64_t value);

/* Arrows join, in time order, the events that have both @owner and @id in common. */
void draft_flow(struct draft *d, uint64_t owner, uint64_t id, bool is_last);

/* These write the draft, and leave it empty. */
void draft_put(struct draft *d, enum track_event_type type, uint64_t track, uint64_t time);
void draft_put_value(struct draft *d, uint64_t track, uint64_t time, double value);

void draft_free(struct draft *d);
