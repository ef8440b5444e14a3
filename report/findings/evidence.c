#include "report/findings/evidence.h"

#include <sys/mman.h>
#include <xxhash.h>

/* A read counts as scattered if it is farther than this from the one before it. */
#define NEARBY_BYTES (2 * MIB)

/* Bounds the memory for programs and files that are made on the fly. */
#define MAX_FUNCTIONS 4096

static void cost_add(struct cost *c, uint64_t time_ns)
{
	c->faults++;
	c->time_ns += time_ns;
}

enum sighting {
	SIGHTING_FORK,
	SIGHTING_THREAD,
	SIGHTING_SEGMENT,
	SIGHTING_REGION,
};

/* Returns whether the thing that @a, @b and @c identify has not been seen before. */
static bool is_new(struct evidence *e, enum sighting what, uint64_t a, uint64_t b, uint64_t c)
{
	uint64_t identity[] = { what, a, b, c }, key = XXH3_64bits(identity, sizeof(identity));

	if (map_get(&e->seen, key))
		return false;
	map_put(&e->seen, key, 1);
	return true;
}

static void find_allocators(struct program_evidence *p, const struct space *space)
{
	static const char *const libraries[] = {
		[ALLOCATOR_GLIBC] = "/libc.so.6",
		[ALLOCATOR_JEMALLOC] = "/libjemalloc",
		[ALLOCATOR_TCMALLOC] = "/libtcmalloc",
		[ALLOCATOR_MIMALLOC] = "/libmimalloc",
	};
	size_t found = ALLOCATOR_UNKNOWN;

	while (space->parent)
		space = space->parent;
	array_for_each (m, &space->mappings) {
		for (size_t i = found + 1; (m->prot & PROT_EXEC) && i < ARRAY_LEN(libraries); i++)
			found = strstr(m->file->path, libraries[i]) ? i : found;
		p->runs_python |=
			(m->prot & PROT_EXEC) && strstr(basename(m->file->path), "python3");
	}
	p->allocator = found;
}

static struct program_evidence *program_named(struct evidence *e, const char *name)
{
	struct program_evidence *p = map_find_or_add(&e->programs, (uintptr_t)name, sizeof(*p));

	p->name = name ? name : "[unknown]";
	return p;
}

static struct program_evidence *program_of(struct evidence *e, struct key_reader *k,
					   const struct item *fault)
{
	const struct program *program = k->resolver.who.program;
	const struct recording *r = k->resolver.analysis->r;
	struct program_evidence *p;

	if (program == e->last_program)
		return e->last;
	p = program_named(e, (const char *)key_value(k, KEY_PROGRAM, fault));
	if (!p->processes) {
		p->page_bytes = recording_page_bytes(r);
		p->memory_limit_bytes = r->meta.memory_limit_bytes;
		find_allocators(p, &program->space);
	}
	p->processes += !map_get(&e->processes, (uintptr_t)program);
	e->process = map_find_or_add(&e->processes, (uintptr_t)program, sizeof(*e->process));
	e->last_program = program;
	return e->last = p;
}

static void add_copy(struct evidence *e, struct program_evidence *p, const struct recording *r,
		     const struct item *fault)
{
	const struct explanation *why = &fault->why;

	cost_add(&p->after_fork, fault->completion.latency_ns);
	if (why->amounts[AMOUNT_COPIED_BYTES] != UNKNOWN)
		p->copied_bytes += why->amounts[AMOUNT_COPIED_BYTES];
	if (is_new(e, SIGHTING_FORK, why->fork.time, why->fork.child_pid, 0) && !p->forks++) {
		p->first_fork = why->fork;
		p->first_fork.time = recording_offset(r, why->fork.time);
	}
}

static void add_refault(struct evidence *e, struct program_evidence *p, const struct identity *who,
			const struct item *fault)
{
	uint64_t distinct = fault->why.is_first_repeat * fault->completion.page_bytes;

	if (!e->process->first_refault)
		e->process->first_refault = fault->time;
	p->refaults_in_threads += fault->tid != fault->pid;
	if (fault->tid != fault->pid && who->from > e->process->first_refault)
		p->passing_threads += is_new(e, SIGHTING_THREAD, fault->tid, 0, 0);
	p->refaulted_bytes += fault->completion.page_bytes;
	p->distinct_refaulted_bytes += distinct;
	e->process->distinct_refaulted_bytes += distinct;
	p->most_refaulted_bytes =
		MAX(p->most_refaulted_bytes, e->process->distinct_refaulted_bytes);
}

static void add_small_page(struct evidence *e, struct memory_evidence *memory,
			   const struct mapping *m, const struct item *fault)
{
	struct program_evidence *p = e->last;

	cost_add(&memory->small, fault->completion.latency_ns);
	if (!memory->path) {
		memory->regions += fault->why.opens_region;
		e->process->new_small_bytes += p->page_bytes;
		p->most_new_small_bytes = MAX(p->most_new_small_bytes, e->process->new_small_bytes);
	} else if (is_new(e, SIGHTING_REGION, (uintptr_t)e->process, (uintptr_t)m->file,
			  fault->sample.addr / SMALLEST_HUGE_PAGE)) {
		memory->regions++;
		memory->segments +=
			is_new(e, SIGHTING_SEGMENT, (uintptr_t)p, (uintptr_t)m->file, 0);
	}
}

static void add_to_memory(struct evidence *e, struct program_evidence *p, const struct mapping *m,
			  const struct item *fault)
{
	const struct explanation *why = &fault->why;
	bool is_anonymous = why->cause == CAUSE_FIRST_TOUCH;
	struct memory_evidence *memory = map_find_or_add(
		&p->memories, is_anonymous ? 0 : (uintptr_t)m->file->path, sizeof(*memory));
	uint64_t offset = fault->sample.addr - m->start + m->offset,
		 last = memory->last_read_offset;

	memory->path = is_anonymous ? NULL : m->file->path;
	memory->mapping_bytes = MAX(memory->mapping_bytes, m->end - m->start);
	memory->read_bytes += fault->work.read_bytes;
	if (why->cause == CAUSE_DISK_READ) {
		cost_add(&memory->reads, fault->completion.latency_ns);
		memory->scattered_reads += MAX(offset, last) - MIN(offset, last) > NEARBY_BYTES;
		memory->last_read_offset = offset;
	} else if (fault->work.read_bytes && m->file->kind == MAPPING_FILE) {
		cost_add(&memory->reads_ahead, fault->completion.latency_ns);
	} else if ((is_anonymous || m->file->kind == MAPPING_SHARED) &&
		   fault->completion.page_bytes < SMALLEST_HUGE_PAGE &&
		   m->end - m->start >= 2 * SMALLEST_HUGE_PAGE) {
		add_small_page(e, memory, m, fault);
	}
}

void evidence_add(struct evidence *e, struct key_reader *k, const struct item *fault)
{
	const struct explanation *why = &fault->why;
	const struct fault_work *work = &fault->work;
	uint64_t latency = fault->completion.latency_ns, function, faults;
	struct program_evidence *p;
	const struct mapping *m;

	if (!fault->completion.known || !k->resolver.who.program)
		return;
	p = program_of(e, k, fault);
	cost_add(&p->by_cause[why->cause], latency);
	function = key_value(k, KEY_SYM, fault);
	faults = map_get(&p->functions[why->cause], function);
	if (faults || p->functions[why->cause].len < MAX_FUNCTIONS)
		map_put(&p->functions[why->cause], function, faults + 1);
	p->knows_work |= work->known;
	if (work->reclaim_ns)
		cost_add(&p->in_reclaim, work->reclaim_ns);
	if (work->compaction_ns)
		cost_add(&p->in_compaction, work->compaction_ns);
	if (why->cause == CAUSE_REFAULT) {
		add_refault(e, p, &k->resolver.who, fault);
	} else if (why->cause == CAUSE_ZERO_PAGE_WRITE && why->is_repeat) {
		cost_add(&p->zero_after_refault, latency);
	} else if (why->cause == CAUSE_COPY_ON_WRITE && why->fork.child_pid) {
		add_copy(e, p, k->resolver.analysis->r, fault);
	} else if (why->cause == CAUSE_DISK_READ && why->is_repeat) {
		cost_add(&p->rereads, latency);
		p->reclaim_in_rereads_ns += work->reclaim_ns;
	}
	if (why->cause != CAUSE_FIRST_TOUCH && why->cause != CAUSE_PAGE_CACHE &&
	    why->cause != CAUSE_DISK_READ)
		return;
	m = resolver_data(&k->resolver, fault);
	if (m)
		add_to_memory(e, p, m, fault);
}

void evidence_end_recording(struct evidence *e, const struct thread_times *times,
			    uint64_t elapsed_ns)
{
	for (; e->threads < times->threads.len; e->threads++) {
		const struct thread_time *t = &times->threads.items[e->threads];
		struct program_evidence *p = program_named(e, t->program);

		for (int i = 0; i < THREAD_STATES; i++)
			p->thread_ns[i] += t->ns[i];
		p->unseen_wakeups += t->unseen_wakeups;
	}
	e->elapsed_ns += elapsed_ns;
	e->last_program = NULL;
	map_free_values(&e->processes);
	map_free(&e->seen);
}

static void program_free(void *program)
{
	struct program_evidence *p = program;

	for (int i = 0; i < CAUSES; i++)
		map_free(&p->functions[i]);
	map_free_values(&p->memories);
	free(p);
}

void evidence_free(struct evidence *e)
{
	map_free_values(&e->processes);
	map_free(&e->seen);
	map_free_with(&e->programs, program_free);
}

const struct function_key *evidence_top_function(const struct program_evidence *p, enum cause cause)
{
	const struct map_slot *top = NULL;

	map_for_each (slot, &p->functions[cause]) {
		if (!top || slot->value > top->value ||
		    (slot->value == top->value && key_compare(KEY_SYM, slot->key, top->key) < 0))
			top = slot;
	}
	return top ? (const struct function_key *)top->key : NULL;
}
