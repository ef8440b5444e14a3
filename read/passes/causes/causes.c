#include "read/passes/causes/causes.h"

#include <sys/mman.h>

#include "read/sample/resolver.h"

#define RECENT_FAULTS 1024

/* The CPU raises a fault at most about this long before the kernel samples it. */
#define SAMPLING_DELAY_NS 5000

/* The kernel's balancing scans a page far less often than this. */
#define BETWEEN_SCANS_NS NS_PER_MS

/* A fault that another thread's fault on the same page may overlap. */
struct recent {
	const struct program *program;
	uint64_t page, end;
	uint32_t tid;
	enum cause cause;
};

struct causes {
	const struct recording *r;
	struct resolver resolver;
	struct history history;
	int full_event; /* that has every fault of a process and its address, or -1 */
	bool samples_all_cpus;
	uint64_t samples_lost_until, sideband_lost_until;
	uint64_t unseen_until; /* as in struct causes_past */
	uint64_t last_fault;
	uint64_t unremembered;
	struct recent recent[RECENT_FAULTS];
};

enum answer {
	NO,
	YES,
	MAYBE,
};

enum backing {
	BACKING_UNKNOWN,
	BACKING_ANONYMOUS,
	BACKING_SHARED, /* memory that has no disk */
	BACKING_FILE,
};

/* What is known about one fault. */
struct facts {
	const struct item *item;
	const struct mapping *mapping; /* may be NULL */
	struct memory *memory;	       /* NULL if the process's other faults are not all known */
	enum backing backing;
	enum answer was_mapped, is_major, grew_anonymous;
	uint64_t page_bytes;  /* once it has ended, or UNKNOWN */
	uint32_t state;	      /* of its page, before */
	bool follows_closely; /* there has only just been a fault on the same page */
	bool may_race;	      /* and that was another thread's */
};

static void take_past(struct causes *c, struct causes_past *past)
{
	if (c->r->meta.part != past->part + 1) {
		history_free(&past->history);
		past->unseen_until = c->r->meta.part > 1 ? c->r->meta.start.time : 0;
	}
	c->history = past->history;
	c->unseen_until = past->unseen_until;
	history_resume(&c->history, c->resolver.analysis->model, c->r->meta.start.time);
}

static void leave_past(struct causes *c, struct causes_past *past)
{
	uint64_t lost_until = MAX(c->samples_lost_until, c->sideband_lost_until);

	if (c->unremembered || c->r->damaged_chunks) {
		history_free(&c->history);
		lost_until = c->r->end_time;
	}
	history_suspend(&c->history);
	*past = (struct causes_past){ c->history, c->r->meta.part,
				      MAX(c->unseen_until, lost_until) };
}

struct causes *causes_new(const struct analysis *a)
{
	const struct event_list *events = &a->r->meta.events;
	bool has_faults = false, all_cpus = true;
	struct causes *c;
	int full = -1;

	array_for_each (cpu, &a->r->meta.cpus)
		all_cpus &= cpu->sampled;
	array_for_each (e, events) {
		has_faults |= event_is_fault(e);
		if (full < 0 && event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) &&
		    event_is_exact(e) && (e->attr.sample_type & PERF_SAMPLE_ADDR))
			full = (int)(e - events->items);
	}
	if (!has_faults)
		return NULL;
	c = xcalloc(1, sizeof(*c));
	c->r = a->r;
	c->resolver.analysis = a;
	if (a->past)
		take_past(c, a->past);
	c->history.page_shift = MIN(MAX(__builtin_ctzll(recording_page_bytes(a->r)), 12), 16);
	c->full_event = full;
	c->samples_all_cpus = all_cpus;
	return c;
}

void causes_free(struct causes *c)
{
	if (!c)
		return;
	if (c->unremembered)
		warning("the history of pages reached its limit of %s, so the cause of up to %s "
			"faults is unknown. Record fewer processes, or a shorter time.",
			format_memory(MAX_HISTORY_BYTES).text, format_count(c->unremembered).text);
	if (c->resolver.analysis->past)
		leave_past(c, c->resolver.analysis->past);
	else
		history_free(&c->history);
	resolver_free(&c->resolver);
	free(c);
}

void causes_forget(struct causes *c, uint64_t time)
{
	ARRAY(uint32_t) pids = { 0 };

	resolver_forget(&c->resolver);
	map_for_each (slot, &c->history.memories)
		*array_push(&pids) = slot->key;
	array_for_each (pid, &pids)
		history_expire(&c->history, *pid, time);
	array_free(&pids);
}

static void take_sideband(struct causes *c, const struct item *item)
{
	const struct model *model = c->resolver.analysis->model;
	struct identity parent, child;
	struct sideband s;

	if (!sideband_parse(item->record, &s))
		return;
	if (s.type == PERF_RECORD_MMAP2 && mapping_kind_of(s.name) != MAPPING_ANONYMOUS)
		history_forget_files(&c->history, s.pid, s.start, s.start + s.len);
	history_expire(&c->history, s.pid, item->time);
	if (s.type != PERF_RECORD_FORK || s.pid != s.tid || s.pid == s.parent_pid)
		return;
	model_search(model, s.parent_pid, s.parent_tid, item->time, &parent);
	model_search(model, s.pid, s.tid, item->time, &child);
	if (parent.program && child.program)
		history_fork(&c->history, parent.program, child.program, s.parent_tid);
}

static bool is_private_and_writable(const struct mapping *m)
{
	return (m->prot & PROT_WRITE) && !(m->flags & MAP_SHARED);
}

static enum backing backing_of(const struct mapping *m, const struct item *item)
{
	bool is_shared = m && (m->flags & MAP_SHARED);

	if (!m)
		return item->populated.anonymous ? BACKING_ANONYMOUS : BACKING_UNKNOWN;
	switch (m->file->kind) {
	case MAPPING_ANONYMOUS:
		return is_shared ? BACKING_SHARED : BACKING_ANONYMOUS;
	case MAPPING_FILE:
		return BACKING_FILE;
	default:
		return !is_shared && !strcmp(m->file->path, "/dev/zero") ? BACKING_ANONYMOUS
									 : BACKING_SHARED;
	}
}

/* The size of the page at a fault's start is 0 exactly if none was mapped. */
static enum answer was_mapped(const struct causes *c, const struct facts *f)
{
	const struct event *e = &c->r->meta.events.items[f->item->event];

	if (event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) &&
	    (e->attr.sample_type & PERF_SAMPLE_DATA_PAGE_SIZE))
		return f->item->sample.data_page_size ? YES : NO;
	if (!f->memory || f->backing != BACKING_ANONYMOUS)
		return MAYBE;
	if (f->grew_anonymous == YES && (f->state || f->memory->program->from))
		return f->state & PAGE_ZERO ? MAYBE : NO;
	/* Since an exec, only a fault can have mapped anonymous memory. */
	return !f->state && f->memory->program->from && !f->memory->program->space.parent ? NO
											  : MAYBE;
}

static void gather(struct causes *c, const struct item *item, struct facts *f)
{
	const struct event *e = &c->r->meta.events.items[item->event];
	const struct program *program = c->resolver.who.program;
	const struct populated *populated = &item->populated;

	*f = (struct facts){ item, resolver_data(&c->resolver, item), .is_major = MAYBE };
	/* A record that was lost may have replaced the mapping. */
	if (f->mapping && f->mapping->from < c->sideband_lost_until &&
	    program->from < c->sideband_lost_until)
		f->mapping = NULL;
	f->backing = backing_of(f->mapping, item);
	if (item->completion.known || !event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS))
		f->is_major = item->completion.major ? YES : NO;
	f->grew_anonymous = populated->anonymous		      ? YES
			    : populated->source == POPULATED_MEASURED ? NO
								      : MAYBE;
	f->page_bytes =
		item->completion.known ? unknown_if_zero(item->completion.page_bytes) : UNKNOWN;
	if (program && (int)item->event == c->full_event && c->samples_all_cpus) {
		f->memory = history_memory(&c->history, program);
		f->state = history_page(&c->history, f->memory, item->sample.addr);
	}
	f->was_mapped = was_mapped(c, f);
}

/* Returns whether a fault on this page may be missing from its history. */
static bool history_has_holes(const struct causes *c, const struct facts *f)
{
	const struct program *program = f->memory->program;

	if (c->r->damaged_chunks || c->unremembered || f->memory->from < c->unseen_until)
		return true;
	return program->from < c->samples_lost_until &&
	       (!f->mapping || space_search(&program->space, f->item->sample.addr,
					    c->samples_lost_until, &(struct space_cache){ 0 }));
}

static enum cause explain_absent_anonymous(const struct causes *c, const struct facts *f)
{
	bool was_seen = f->state & PAGE_ANONYMOUS, is_from_exec;

	if (!f->memory)
		return CAUSE_NOT_KNOWN;
	is_from_exec = f->memory->program->from && !f->memory->program->space.parent;
	/* A page that was read from swap along with another comes back by a minor fault. */
	if ((f->is_major == MAYBE || f->memory->has_swapped) && (was_seen || !is_from_exec))
		return CAUSE_NOT_KNOWN;
	if (was_seen)
		return CAUSE_REFAULT;
	return history_has_holes(c, f) ? CAUSE_NOT_KNOWN : CAUSE_FIRST_TOUCH;
}

/*
 * Anonymous mappings are reported again whenever they grow, so their own time proves nothing. The
 * first fault on a page can find it mapped, if it is sampled just as another thread maps the page.
 */
static bool is_newer_than(const struct facts *f, bool is_of_file, uint64_t fork_time)
{
	if (is_of_file)
		return f->mapping->from > fork_time;
	return f->memory && !f->state && fork_time &&
	       !space_search(&f->memory->program->space, f->item->sample.addr, fork_time,
			     &(struct space_cache){ 0 });
}

/* A private page that is mapped and faults was write-protected, or else hidden for balancing. */
static enum cause explain_mapped_private(struct causes *c, const struct facts *f,
					 struct explanation *why)
{
	bool balancing = c->r->meta.numa_balancing, is_written = f->state & PAGE_WRITTEN;
	bool is_of_file = f->backing != BACKING_ANONYMOUS && !is_written;
	enum sharing sharing = SHARING_NONE;

	/* A copy of anonymous memory replaces a page, and so does not add to the resident size. */
	if ((f->state & PAGE_ZERO) || (f->backing == BACKING_ANONYMOUS && f->grew_anonymous == YES))
		return CAUSE_ZERO_PAGE_WRITE;
	if (f->memory)
		sharing = history_sharing(&c->history, f->memory, f->item->sample.addr, f->state,
					  &why->fork);
	if (is_newer_than(f, is_of_file, why->fork.time)) {
		sharing = SHARING_NONE;
		why->fork = (struct fork_point){ 0 };
	}
	/* Balancing leaves alone the pages that are shared for copying. */
	if (sharing == SHARING_LASTS || (is_of_file && sharing == SHARING_NONE) ||
	    f->grew_anonymous == YES) {
		why->amounts[AMOUNT_COPIED_BYTES] = f->page_bytes;
		return CAUSE_COPY_ON_WRITE;
	}
	if (sharing != SHARING_NONE) {
		if (sharing == SHARING_UNKNOWN || (is_of_file && f->grew_anonymous == MAYBE))
			why->amounts[AMOUNT_COPIED_BYTES] = UNKNOWN;
		return balancing ? CAUSE_NOT_KNOWN : CAUSE_COPY_ON_WRITE;
	}
	if (is_written)
		return balancing ? CAUSE_NUMA_HINT : CAUSE_NOT_KNOWN;
	if (f->may_race)
		return CAUSE_NOT_KNOWN;
	return f->state && (!balancing || f->follows_closely) ? CAUSE_ZERO_PAGE_WRITE
							      : CAUSE_NOT_KNOWN;
}

static enum cause explain_uncopied(const struct causes *c, const struct facts *f)
{
	bool tracks_writes = f->backing == BACKING_FILE && (f->mapping->prot & PROT_WRITE);

	if (f->was_mapped != YES)
		return f->is_major == NO ? CAUSE_PAGE_CACHE : CAUSE_NOT_KNOWN;
	if (c->r->meta.numa_balancing)
		return !tracks_writes	    ? CAUSE_NUMA_HINT
		       : f->follows_closely ? CAUSE_DIRTY_TRACKING
					    : CAUSE_NOT_KNOWN;
	/* Otherwise another thread's fault on a neighbouring page has just mapped this one too. */
	return tracks_writes ? CAUSE_DIRTY_TRACKING : CAUSE_PAGE_CACHE;
}

static bool has_failed(const struct causes *c, const struct facts *f)
{
	const struct completion *end = &f->item->completion;

	if (!f->item->awaits_completion || end->known)
		return false;
	return (end->failed && c->samples_all_cpus) || (f->mapping && !f->mapping->prot);
}

/* Any signal ends a user's wait for the disk, and the instruction then faults afresh. */
static bool may_have_been_interrupted(const struct facts *f)
{
	const struct sample *s = &f->item->sample;

	if (!f->mapping || !f->mapping->prot || f->was_mapped == YES || address_is_kernels(s->ip) ||
	    (s->addr == s->ip && !(f->mapping->prot & PROT_EXEC)))
		return false;
	return f->backing != BACKING_ANONYMOUS || (f->memory && f->memory->has_swapped);
}

static enum cause explain(struct causes *c, const struct facts *f, struct explanation *why)
{
	if (has_failed(c, f))
		return may_have_been_interrupted(f) ? CAUSE_NOT_KNOWN : CAUSE_PROTECTION;
	if (f->backing == BACKING_UNKNOWN)
		return CAUSE_NOT_KNOWN;
	if (f->is_major == YES)
		return f->backing == BACKING_FILE ? CAUSE_DISK_READ : CAUSE_SWAP;
	if (f->backing != BACKING_ANONYMOUS && !is_private_and_writable(f->mapping))
		return explain_uncopied(c, f);
	if (f->was_mapped == YES ||
	    (f->was_mapped == MAYBE && (f->state & PAGE_ZERO) && f->grew_anonymous == YES))
		return explain_mapped_private(c, f, why);
	if (f->backing == BACKING_ANONYMOUS)
		return f->was_mapped == NO ? explain_absent_anonymous(c, f) : CAUSE_NOT_KNOWN;
	/* Only the resident size tells whether the first access to a private page copied it. */
	why->amounts[AMOUNT_COPIED_BYTES] = f->grew_anonymous == YES  ? f->page_bytes
					    : f->grew_anonymous == NO ? 0
								      : UNKNOWN;
	if (f->grew_anonymous == YES)
		return CAUSE_COPY_ON_WRITE;
	return f->is_major == NO && (f->was_mapped == NO || f->grew_anonymous == NO)
		       ? CAUSE_PAGE_CACHE
		       : CAUSE_NOT_KNOWN;
}

static enum fault_access access_of(const struct causes *c, const struct facts *f, enum cause cause)
{
	const struct sample *s = &f->item->sample;
	bool allocates = cause == CAUSE_FIRST_TOUCH || cause == CAUSE_REFAULT;

	if (cause == CAUSE_COPY_ON_WRITE || cause == CAUSE_ZERO_PAGE_WRITE ||
	    cause == CAUSE_DIRTY_TRACKING)
		return FAULT_WRITE;
	/* An instruction can reach into the next page, by up to 14 bytes. */
	if (s->addr == s->ip ||
	    (s->addr - s->ip < 15 && !(s->addr & (recording_page_bytes(c->r) - 1))))
		return FAULT_EXECUTE;
	if (cause == CAUSE_PROTECTION || cause == CAUSE_NOT_KNOWN)
		return FAULT_ACCESS_UNKNOWN;
	if (f->mapping && !(f->mapping->prot & PROT_WRITE))
		return FAULT_READ;
	if (f->grew_anonymous == MAYBE || cause == CAUSE_SWAP || cause == CAUSE_NUMA_HINT ||
	    (!allocates && !(f->mapping && is_private_and_writable(f->mapping))))
		return FAULT_ACCESS_UNKNOWN;
	return f->grew_anonymous == YES ? FAULT_WRITE : FAULT_READ;
}

/*
 * A read of fresh memory maps the zero page and allocates nothing. Where the access is unknown, the
 * page is charged to that first fault, and so must not be charged again when it is written.
 */
static uint64_t new_bytes(const struct facts *f, enum cause cause)
{
	const struct populated *populated = &f->item->populated;

	if (cause != CAUSE_FIRST_TOUCH && cause != CAUSE_REFAULT && cause != CAUSE_ZERO_PAGE_WRITE)
		return 0;
	if (populated->source == POPULATED_MEASURED)
		return populated->bytes;
	return cause == CAUSE_ZERO_PAGE_WRITE && f->grew_anonymous != YES ? 0 : f->page_bytes;
}

static void set_amounts(const struct facts *f, struct explanation *why)
{
	const struct item *item = f->item;
	const struct fault_work *work = &item->work;
	uint64_t *amounts = why->amounts, stalled = work->reclaim_ns + work->compaction_ns;
	bool maps = why->cause == CAUSE_PAGE_CACHE || why->cause == CAUSE_DISK_READ;

	if (why->cause == CAUSE_DISK_READ && is_private_and_writable(f->mapping))
		amounts[AMOUNT_COPIED_BYTES] = f->grew_anonymous == MAYBE ? UNKNOWN
					       : f->grew_anonymous == YES ? f->page_bytes
									  : 0;
	amounts[AMOUNT_NEW_BYTES] = new_bytes(f, why->cause);
	if (maps && f->grew_anonymous != YES)
		amounts[AMOUNT_MAPPED_BYTES] =
			item->populated.source ? item->populated.bytes : UNKNOWN;
	if (why->cause == CAUSE_NOT_KNOWN)
		amounts[AMOUNT_NEW_BYTES] = amounts[AMOUNT_COPIED_BYTES] =
			amounts[AMOUNT_MAPPED_BYTES] = UNKNOWN;
	amounts[AMOUNT_READ_BYTES] =
		work->known && why->cause != CAUSE_SWAP ? work->read_bytes : UNKNOWN;
	amounts[AMOUNT_RECLAIM_NS] = work->known ? work->reclaim_ns : UNKNOWN;
	amounts[AMOUNT_COMPACTION_NS] = work->known ? work->compaction_ns : UNKNOWN;
	if (!work->known)
		amounts[AMOUNT_IO_NS] = UNKNOWN;
	else if (f->is_major == YES)
		amounts[AMOUNT_IO_NS] = MAX(item->completion.latency_ns, stalled) - stalled;
}

static void remember(struct causes *c, const struct facts *f, struct explanation *why)
{
	uint64_t bytes = f->page_bytes == UNKNOWN ? 1 : f->page_bytes;
	unsigned int flags = PAGE_SEEN | (f->state & (PAGE_ANONYMOUS | PAGE_REPEATED));
	bool is_anonymous = f->backing == BACKING_ANONYMOUS;

	why->opens_region = !f->state && !history_has_region(f->memory, f->item->sample.addr);
	why->is_repeat = f->was_mapped == YES
				 ? f->state & PAGE_REPEATED
				 : f->state && is_anonymous == !!(f->state & PAGE_ANONYMOUS);
	if (why->is_repeat && f->was_mapped != YES) {
		why->is_first_repeat = !(f->state & PAGE_REPEATED);
		flags |= PAGE_REPEATED;
	}
	flags = is_anonymous ? flags | PAGE_ANONYMOUS : flags & ~PAGE_ANONYMOUS;
	/* Whatever a fault on a mapped page was for, it does not leave the zero page there. */
	if (why->access == FAULT_WRITE || (is_anonymous && f->was_mapped == YES) ||
	    why->cause == CAUSE_SWAP)
		flags |= PAGE_WRITTEN;
	else if (is_anonymous && why->access == FAULT_READ)
		flags |= PAGE_ZERO;
	f->memory->has_swapped |= why->cause == CAUSE_SWAP;
	c->unremembered += !history_set_page(&c->history, f->memory, f->item->sample.addr & -bytes,
					     bytes, flags) ||
			   (c->unremembered && why->cause == CAUSE_NOT_KNOWN);
}

static struct recent *recent_slot(struct causes *c, const struct facts *f, uint64_t *page)
{
	uint64_t bytes = f->page_bytes == UNKNOWN ? recording_page_bytes(c->r) : f->page_bytes;

	*page = f->item->sample.addr & -bytes;
	return &c->recent[((*page + f->item->pid) * 0x9e3779b97f4a7c15ULL >> 40) % RECENT_FAULTS];
}

static void take_fault(struct causes *c, struct item *item)
{
	struct explanation *why = &item->why;
	struct recent *recent;
	bool is_same, races;
	struct facts f;
	uint64_t page;

	gather(c, item, &f);
	recent = recent_slot(c, &f, &page);
	is_same = f.memory && recent->program == f.memory->program && recent->page == page;
	f.follows_closely = is_same && item->time < recent->end + BETWEEN_SCANS_NS;
	/* Of two threads that fault on one page at once, the second finds the work done. */
	f.may_race = f.follows_closely && recent->tid != item->tid;
	races = f.may_race && f.is_major == NO &&
		item->time < recent->end + (f.was_mapped == YES ? SAMPLING_DELAY_NS : 0);
	if (f.memory)
		history_confirm_forks(f.memory, item->tid, f.was_mapped == YES);
	why->cause = races ? recent->cause : explain(c, &f, why);
	why->access = access_of(c, &f, races ? CAUSE_NOT_KNOWN : why->cause);
	set_amounts(&f, why);
	if (races) {
		/* The one that began later may be the one that allocates. */
		if (f.grew_anonymous == YES)
			c->unremembered +=
				!history_set_page(&c->history, f.memory, page, 1,
						  PAGE_SEEN | PAGE_ANONYMOUS | PAGE_WRITTEN);
		else if (why->cause != CAUSE_NOT_KNOWN)
			why->amounts[AMOUNT_NEW_BYTES] = 0;
		recent->end = MAX(recent->end, item->time + item->completion.latency_ns);
	} else if (f.memory && !has_failed(c, &f)) {
		remember(c, &f, why);
		*recent = (struct recent){ f.memory->program, page,
					   item->time + item->completion.latency_ns, item->tid,
					   why->cause };
	}
}

/* Compilers would zero the whole with an instruction that is slow to start. */
static void explanation_init(struct explanation *why)
{
	why->cause = CAUSE_NOT_KNOWN;
	why->access = FAULT_ACCESS_UNKNOWN;
	why->is_repeat = why->is_first_repeat = why->opens_region = false;
	memset(why->amounts, 0, sizeof(why->amounts));
	why->fork = (struct fork_point){ 0 };
}

void causes_take(struct causes *c, struct item *item)
{
	if (item->type == ITEM_GAP && item->gap->kind == GAP_SIDEBAND)
		c->sideband_lost_until = item->time;
	else if (item->type == ITEM_GAP && item->gap->kind == GAP_SAMPLES)
		c->samples_lost_until = item->time;
	else if (item->type == ITEM_SIDEBAND && !item->from_proc)
		take_sideband(c, item);
	if (item->type != ITEM_SAMPLE || !event_is_fault(&c->r->meta.events.items[item->event]))
		return;
	explanation_init(&item->why);
	/* A gap comes as an item only when it ends. */
	if (c->r->lossy.len && recording_has_any_gap(c->r, item->time - 1, item->time + 1))
		c->samples_lost_until = item->time;
	/* A pause before the first fault is only a later start. */
	if (c->r->any_disabled.len && c->last_fault &&
	    recording_was_disabled(c->r, c->last_fault, item->time))
		c->samples_lost_until = item->time;
	c->last_fault = item->time;
	if (!item_has_data_address(item, c->r)) {
		memset(item->why.amounts, 0xff, sizeof(item->why.amounts));
		return;
	}
	resolver_enter(&c->resolver, item);
	take_fault(c, item);
}
