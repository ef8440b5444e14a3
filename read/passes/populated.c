#include "read/passes/populated.h"

#include "base/units.h"

/* The kernel's counters. The third is for swap, which is not resident. */
enum member {
	MEMBER_FILE = 0,
	MEMBER_ANON = 1,
	MEMBER_SHMEM = 3,
	MEMBERS,
};

/* One address space, under the id that the kernel gives it. Ids are soon used again. */
struct sizes {
	uint32_t owner;				 /* the first process to run in it, or 0 */
	uint64_t bytes[MEMBERS], times[MEMBERS]; /* a size may be UNKNOWN */
};

struct process {
	uint32_t mm_id;
	bool has_mm, newborn; /* its birth was seen, and no size since */
	uint64_t open_faults;
	uint64_t activity; /* counts its threads' faults and changes of size */
};

/* The fault that a thread is in. */
struct open_fault {
	uint32_t pid;
	bool overlapped;
	uint64_t activity; /* what the process's would be if no other thread did anything */
	uint64_t anon_bytes, file_bytes; /* growth; or UNKNOWN */
	bool raised_anon, changed_file;
};

struct populated_pass {
	const struct recording *r;
	const struct model *model;
	struct map spaces, processes, faults; /* by mm id, pid and tid */
	struct identity who;
	struct space_cache cache;
};

struct populated_pass *populated_new(const struct recording *r, const struct model *model)
{
	struct populated_pass *t = xcalloc(1, sizeof(*t));

	t->r = r;
	t->model = model;
	return t;
}

void populated_free(struct populated_pass *t)
{
	if (!t)
		return;
	map_free_values(&t->spaces);
	map_free_values(&t->processes);
	map_free_values(&t->faults);
	free(t);
}

void populated_forget(struct populated_pass *t)
{
	t->who = (struct identity){ 0 };
	t->cache = (struct space_cache){ 0 };
}

static struct process *process_of(struct populated_pass *t, uint32_t pid)
{
	return map_find_or_add(&t->processes, pid, sizeof(struct process));
}

static void take_sideband(struct populated_pass *t, const struct item *item)
{
	const struct sizes *sizes;
	struct sideband s;
	struct process *p;

	if (!sideband_parse(item->record, &s) || s.pid != s.tid ||
	    !(s.exec || s.type == PERF_RECORD_FORK || s.type == PERF_RECORD_EXIT))
		return;
	p = process_of(t, s.pid);
	sizes = p->has_mm ? map_get_ptr(&t->spaces, p->mm_id) : NULL;
	/* The child of a vfork only borrowed its space. */
	if (sizes && sizes->owner == s.pid)
		free(map_remove(&t->spaces, p->mm_id));
	p->has_mm = false;
	p->newborn = s.type != PERF_RECORD_EXIT;
	if (s.type == PERF_RECORD_EXIT && !p->open_faults)
		free(map_remove(&t->processes, s.pid));
}

static uint64_t raw_field(const struct sample *s, uint32_t at, size_t bytes)
{
	uint64_t value = 0;

	if (at < s->raw_len && bytes <= s->raw_len - at)
		memcpy(&value, s->raw + at, bytes);
	return value;
}

static struct sizes *sizes_of(struct populated_pass *t, uint32_t mm_id, struct process *own,
			      const struct item *item)
{
	bool is_new = !map_get(&t->spaces, mm_id);
	struct sizes *sizes = map_find_or_add(&t->spaces, mm_id, sizeof(*sizes));

	for (int i = 0; i < MEMBERS; i++) {
		/* A new space has no file pages but those that were reported. Its stack is older.
		 */
		bool starts_empty = own && own->newborn && !sizes->owner && i != MEMBER_ANON;

		if (is_new || (starts_empty && sizes->bytes[i] == UNKNOWN)) {
			sizes->bytes[i] = starts_empty ? 0 : UNKNOWN;
			sizes->times[i] = starts_empty ? t->who.from : 0;
		}
	}
	if (own) {
		sizes->owner = sizes->owner ? sizes->owner : item->sample.pid;
		*own = (struct process){ mm_id, true, false, own->open_faults, own->activity + 1 };
	}
	return sizes;
}

static void describe_size(struct item *item, const struct sizes *sizes)
{
	item->pid = item->tid = sizes->owner;
	item->populated.source = sizes->owner ? POPULATED_MEASURED : POPULATED_UNKNOWN;
	for (int i = 0; i < MEMBERS; i++)
		item->populated.bytes += sizes->bytes[i] == UNKNOWN ? 0 : sizes->bytes[i];
}

static void take_size(struct populated_pass *t, struct item *item)
{
	const struct resident_fields *at = &t->r->meta.resident;
	const struct sample *s = &item->sample;
	uint64_t member = raw_field(s, at->member, 4), bytes = raw_field(s, at->size, 8), before;
	struct process *own = raw_field(s, at->is_own, 4) ? process_of(t, s->pid) : NULL;
	struct open_fault *b = own ? map_get_ptr(&t->faults, s->tid) : NULL;
	struct sizes *sizes;

	model_identify(t->model, s->pid, s->tid, item->time, &t->who);
	sizes = sizes_of(t, raw_field(s, at->mm_id, 4), own, item);
	if (b)
		b->activity++;
	if (member != MEMBER_FILE && member != MEMBER_ANON && member != MEMBER_SHMEM)
		return;
	before = recording_has_any_gap(t->r, sizes->times[member], item->time) ||
				 recording_was_disabled(t->r, sizes->times[member], item->time)
			 ? UNKNOWN
			 : sizes->bytes[member];
	sizes->bytes[member] = bytes;
	sizes->times[member] = item->time;
	describe_size(item, sizes);
	if (b && member == MEMBER_ANON) {
		b->raised_anon = true;
		b->anon_bytes = before < bytes ? sum_known(b->anon_bytes, bytes - before) : UNKNOWN;
	} else if (b) {
		/* A write to a private file page takes it out of this counter. */
		b->changed_file = true;
		b->file_bytes = before == UNKNOWN
					? UNKNOWN
					: sum_known(b->file_bytes, bytes - MIN(before, bytes));
	}
}

void populated_take(struct populated_pass *t, struct item *item)
{
	struct process *p;

	if (item->type == ITEM_SIDEBAND) {
		take_sideband(t, item);
	} else if (item->type == ITEM_RESIDENT) {
		take_size(t, item);
	} else if (item->awaits_completion) {
		p = process_of(t, item->sample.pid);
		*(struct open_fault *)map_find_or_add(&t->faults, item->sample.tid,
						      sizeof(struct open_fault)) =
			(struct open_fault){ item->sample.pid, p->open_faults++ > 0,
					     ++p->activity };
	}
}

/* Without the kernel's reports: an anonymous fault maps one page, and a file fault any number. */
static struct populated by_page_size(struct populated_pass *t, const struct item *fault)
{
	const struct mapping *m;

	model_identify(t->model, fault->sample.pid, fault->sample.tid, fault->time, &t->who);
	m = space_find(identity_space(&t->who), fault->sample.addr,
		       fault->time + fault->completion.latency_ns, &t->cache);
	if (m && m->file->kind == MAPPING_ANONYMOUS && fault->completion.page_bytes)
		return (struct populated){ fault->completion.page_bytes, POPULATED_PAGE_SIZE };
	return (struct populated){ 0 };
}

/* The sizes are the whole process's, so a difference may include what another thread mapped. */
static struct populated by_difference(const struct open_fault *b, uint64_t page_bytes)
{
	bool anon_is_doubtful = b->raised_anon && (b->overlapped || b->anon_bytes == UNKNOWN);
	struct populated p = { sum_known(anon_is_doubtful ? page_bytes : b->anon_bytes,
					 b->file_bytes) };

	if (p.bytes == UNKNOWN || (anon_is_doubtful && !page_bytes))
		return (struct populated){ 0 };
	if (b->changed_file && (b->overlapped || !p.bytes))
		p.source = POPULATED_APPROXIMATE;
	else
		p.source = anon_is_doubtful ? POPULATED_PAGE_SIZE : POPULATED_MEASURED;
	return p;
}

void populated_settle(struct populated_pass *t, struct item *fault)
{
	struct open_fault *b = map_get_ptr(&t->faults, fault->sample.tid);
	struct process *p = b ? process_of(t, b->pid) : NULL;

	if (!b)
		return;
	p->open_faults -= p->open_faults > 0;
	b->overlapped |= b->activity != p->activity;
	if (fault->completion.known)
		fault->populated = t->r->meta.resident.size
					   ? by_difference(b, fault->completion.page_bytes)
					   : by_page_size(t, fault);
	fault->populated.anonymous = b->raised_anon;
	free(map_remove(&t->faults, fault->sample.tid));
}
