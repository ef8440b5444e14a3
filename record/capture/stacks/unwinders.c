#include "record/capture/stacks/unwinders.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "events/chain.h"
#include "record/capture/priority.h"
#include "symbols/symbolizer.h"

#define MAX_FRAMES 1024

/* With no dumps to unwind, the changes of mappings are still taken in this often. */
#define IDLE_MS 2000

static const union bpf_rule by_frame_pointer = { { 16, -16, BPF_RULE_FROM_BP } };

struct known_file {
	struct code *code;
	struct map compact, full; /* rules, by offset */
};

struct unwinder {
	struct unwinders *all;
	pthread_t thread;
	int wake_fd;
	_Atomic uint64_t done_until; /* it has unwound all that was queued before this time */
	ARRAY(struct stack_queue *) queues;
	struct map files;     /* by struct mapped_code */
	struct map expanded;  /* for each compact rule, the same as a full one */
	struct map confirmed; /* mappings that /proc has shown since the last loss of side-band */
	uint64_t confirmed_since;
	unsigned int next_victim;

	/* For the job in hand. */
	const struct stack_job *job;
	const struct space *space;
	struct space_cache mappings[2];
	bool uses_full_rules, needs_full_rules;
	size_t words;
	uint64_t chain[2 * MAX_FRAMES + 1];
};

void unwinders_init(struct unwinders *u, size_t threads, const struct record_clock *clock,
		    const struct sample_layout *sideband)
{
	programs_init(&u->programs, clock, sideband);
	u->symbolizer = symbolizer_new(&(struct symbolizer_options){
		.pool = &u->pool, .same_kernel = true, .same_host = true });
	u->count = threads;
	u->threads = xcalloc(u->count, sizeof(*u->threads));
	for (size_t i = 0; i < u->count; i++) {
		u->threads[i].all = u;
		u->threads[i].wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	}
}

void unwinders_serve(struct unwinders *u, struct stack_queue *queue, size_t bytes)
{
	struct unwinder *thread = &u->threads[u->queues++ % u->count];

	stack_queue_init(queue, bytes, thread->wake_fd);
	*array_push(&thread->queues) = queue;
}

static char *link_to_mapping(const struct unwinder *u, const struct mapping *m)
{
	return xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, u->job->pid, m->start, m->end);
}

static bool is_confirmed(struct unwinder *u, const struct mapping *m, uint64_t lost_until)
{
	uint64_t key = m->start ^ m->from ^ (uint64_t)u->job->pid << 40;
	char target[PATH_MAX] = "", *link;

	if (u->confirmed_since != lost_until)
		map_free(&u->confirmed);
	u->confirmed_since = lost_until;
	if (map_get(&u->confirmed, key))
		return true;
	link = link_to_mapping(u, m);
	if (readlink(link, target, sizeof(target) - 1) > 0 && !strcmp(target, m->file->path))
		map_put(&u->confirmed, key, 1);
	free(link);
	return map_get(&u->confirmed, key);
}

/* The record that replaced @m may have been lost. Then only /proc can tell that it still holds. */
static bool still_holds(struct unwinder *u, const struct mapping *m)
{
	const struct programs *p = &u->all->programs;
	uint64_t until = p->lost_until;

	return m->from >= until || u->job->time < p->lost_from || m->file->kind != MAPPING_FILE ||
	       is_confirmed(u, m, until);
}

/* The process's own view finds a file of another mount namespace; root's finds a deleted one. */
static struct code *open_code(const struct unwinder *u, const struct mapping *m)
{
	const struct mapped_code *mapped = (const struct mapped_code *)m->file;
	struct hit_code id = { .path = (char *)m->file->path,
			       .inode = m->file->inode,
			       .build_id = m->file->build_id,
			       .seen_realtime_ns = mapped->seen_realtime_ns };
	struct buffer path = { 0 };
	struct code *code;

	/* The symbolizer knows a file by its path, so each rewrite gets another spelling of it. */
	for (unsigned int i = 0; i < mapped->rewrites && *id.path == '/'; i++)
		buffer_printf(&path, "/.");
	buffer_printf(&path, "%s", id.path);
	id.path = buffer_string(&path);
	id.reachable_path = link_to_mapping(u, m);
	if (access(id.reachable_path, R_OK)) {
		free(id.reachable_path);
		id.reachable_path = xasprintf("/proc/%u/root%s", u->job->pid, id.path);
	}
	code = symbolizer_code(u->all->symbolizer, &id);
	free(id.reachable_path);
	buffer_free(&path);
	return code;
}

static union bpf_rule compact(const struct cfi_rule *rule)
{
	struct simple_rule simple;

	if (!rule)
		return (union bpf_rule){ .kind = BPF_RULE_NONE };
	if (!cfi_rule_simplify(rule, &simple) || simple.bp_offset != (int16_t)simple.bp_offset)
		return (union bpf_rule){ .kind = BPF_RULE_COMPLEX };
	if (simple.is_outermost)
		return (union bpf_rule){ .kind = BPF_RULE_OUTERMOST };
	return (union bpf_rule){ { simple.base_offset, simple.bp_offset,
				   simple.base_is_bp ? BPF_RULE_FROM_BP : BPF_RULE_FROM_SP } };
}

static struct known_file *file_of(struct unwinder *u, const struct mapping *m)
{
	struct known_file *file = map_find_or_add(&u->files, (uintptr_t)m->file, sizeof(*file));

	if (!file->code)
		file->code = open_code(u, m);
	return file;
}

static union bpf_rule compact_rule_at(struct unwinder *u, struct known_file *file, uint64_t offset)
{
	union bpf_rule rule = { .word = map_get(&file->compact, offset) };

	if (!rule.word) {
		rule = compact(symbolizer_rule(u->all->symbolizer, file->code, offset));
		map_put(&file->compact, offset, rule.word);
	}
	return rule;
}

/*
 * A program has few distinct compact rules, so they stay in the cache, and each restores just two
 * registers. A complex rule may need the others, and the stack is then unwound again in full.
 */
static const struct cfi_rule *rule_to_apply(struct unwinder *u, struct known_file *file,
					    uint64_t offset, union bpf_rule rule)
{
	struct map *known = u->uses_full_rules ? &file->full : &u->expanded;
	uint64_t key = u->uses_full_rules ? offset : rule.word;
	const struct cfi_rule *found;

	u->needs_full_rules |= rule.kind == BPF_RULE_COMPLEX;
	if (rule.kind == BPF_RULE_NONE || u->needs_full_rules != u->uses_full_rules)
		return NULL;
	if (!u->uses_full_rules && rule.word == by_frame_pointer.word)
		return &frame_pointer_rule;
	found = map_get_ptr(known, key);
	if (found)
		return found;
	if (u->uses_full_rules)
		found = symbolizer_rule(u->all->symbolizer, file->code, offset);
	else
		found = cfi_rule_expand(
			&(struct simple_rule){ .is_outermost = rule.kind == BPF_RULE_OUTERMOST,
					       .base_is_bp = rule.kind == BPF_RULE_FROM_BP,
					       .base_offset = rule.offset,
					       .bp_offset = rule.saved_bp });
	map_put_ptr(known, key, (void *)found);
	return found;
}

static void cache_rule(struct unwinder *u, uint64_t key, union bpf_rule rule)
{
	struct bpf_rule_entry *ways = u->all->cache[key >> (64 - BPF_RULE_BITS)].ways, *way = ways;

	for (; way < ways + BPF_RULE_WAYS; way++) {
		uint64_t word = __atomic_load_n(&way->rule.word, __ATOMIC_RELAXED);

		if ((__atomic_load_n(&way->check, __ATOMIC_RELAXED) ^ word) == key)
			return;
		if (!word)
			break;
	}
	if (way == ways + BPF_RULE_WAYS)
		way = &ways[u->next_victim++ % BPF_RULE_WAYS];
	__atomic_store_n(&way->check, key ^ rule.word, __ATOMIC_RELAXED);
	__atomic_store_n(&way->rule.word, rule.word, __ATOMIC_RELAXED);
}

static const struct cfi_rule *take_frame(void *context, uint64_t ip, bool is_return)
{
	struct unwinder *u = context;
	uint64_t address = ip - is_return, offset, key;
	/* Stacks go back and forth between a program and its libraries, so two answers are kept. */
	const struct mapping *m =
		space_find(u->space, address, u->job->time, &u->mappings[address >> 45 & 1]);
	union bpf_rule rule = by_frame_pointer; /* for a JIT's code */
	struct known_file *known = NULL;
	struct mapped_code *file;

	if (!m || !still_holds(u, m))
		return NULL;
	if (!is_return)
		u->chain[u->words++] = PERF_CONTEXT_USER;
	u->chain[u->words++] = ip;
	if (mapping_holds_jit(m->file->kind, &m->file->build_id) && m->file->kind != MAPPING_SHARED)
		return &frame_pointer_rule;
	offset = address - m->start + m->offset;
	file = (struct mapped_code *)m->file;
	if (!mapping_holds_jit(m->file->kind, &m->file->build_id)) {
		known = file_of(u, m);
		rule = compact_rule_at(u, known, offset);
	}
	if (u->job->salt && address == u->job->missed)
		file->key = u->job->salt + (address - offset) * BPF_KEY_FACTOR;
	key = atomic_load_explicit(&file->key, memory_order_relaxed);
	if (key)
		cache_rule(u, key + offset * BPF_KEY_FACTOR, rule);
	return known ? rule_to_apply(u, known, offset, rule) : &frame_pointer_rule;
}

/* The dump may end before the frame that had no rule. With that rule, the kernel gets further. */
static void learn_missed_rule(struct unwinder *u)
{
	u->words = 0;
	if (u->job->salt)
		take_frame(u, u->job->missed, false);
}

/*
 * Within exec, the registers are the old program's and the memory is the new one's, so there is no
 * user stack. On x86, ax holds -ENOSYS throughout a system call.
 */
static bool is_within_exec(const struct unwinder *u, const struct stack_job *job)
{
	const struct perf_event_header *sample = (const void *)(job + 1);

	return (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
	       programs_is_starting(u->space, job->time) && job->regs[0] == (uint64_t)-ENOSYS &&
	       (!job->stack_bytes || !u->words);
}

/* Replaces the job's dump with the end of its call chain. */
static void unwind(struct unwinder *u, const struct arch_regs *arch, struct stack_job *job)
{
	struct stack_dump dump = { .arch = arch,
				   .reg_mask = job->reg_mask,
				   .regs = job->regs,
				   .stack = stack_job_stack(job),
				   .stack_len = job->stack_bytes };
	size_t room = stack_job_room_words(job);
	bool is_whole, has_no_stack;

	u->job = job;
	memset(u->mappings, 0, sizeof(u->mappings));
	pthread_rwlock_rdlock(&u->all->programs.lock);
	u->space = programs_find(&u->all->programs, job->pid, job->time);
	learn_missed_rule(u);
	u->needs_full_rules = arch->link; /* compact rules describe x86-64 alone */
	do {
		u->words = 0;
		u->uses_full_rules = u->needs_full_rules;
		is_whole = unwind_stack(&dump, MAX_FRAMES, take_frame, u) == UNWIND_WHOLE;
	} while (u->uses_full_rules != u->needs_full_rules);
	has_no_stack = is_within_exec(u, job);
	pthread_rwlock_unlock(&u->all->programs.lock);
	if (has_no_stack) {
		u->words = 0;
	} else if (!is_whole || u->words > room) {
		u->words = MIN(u->words, room - 1);
		u->chain[u->words] = u->words ? CHAIN_CUT : CHAIN_MISSING;
		u->words++;
	}
	job->frame_words = u->words;
	memcpy(stack_job_stack(job), u->chain, 8 * u->words);
}

static uint64_t all_done_until(const struct unwinders *all)
{
	uint64_t time = UINT64_MAX;

	for (size_t i = 0; i < all->count; i++)
		time = MIN(time, atomic_load(&all->threads[i].done_until));
	return time;
}

static void *unwinder_main(void *arg)
{
	struct unwinder *u = arg;
	const struct arch_regs *arch = arch_regs_native();
	uint64_t *ends = xcalloc(u->queues.len + 1, sizeof(*ends));
	eventfd_t count;

	pthread_setname_np(pthread_self(), "umrec-unwind");
	/* The sooner dumps are unwound, the fewer go missing, and the sooner rules are learned. */
	priority_raise_fair(u->all->is_eager);
	while (!u->all->stop) {
		uint64_t began = record_clock_now(u->all->programs.clock);

		/* The jobs are chosen first, so that the update covers all that came before them.
		 */
		for (size_t i = 0; i < u->queues.len; i++)
			ends[i] = atomic_load_explicit(&u->queues.items[i]->added,
						       memory_order_acquire); /* B */
		programs_update(&u->all->programs, all_done_until(u->all));
		for (size_t i = 0; i < u->queues.len; i++) {
			struct stack_queue *q = u->queues.items[i];

			for (uint64_t at = q->done; at < ends[i];) {
				struct stack_job *job = stack_queue_next(q, &at);

				if (job->has_dump)
					unwind(u, arch, job);
				atomic_store_explicit(&q->done, at, memory_order_release); /* C */
			}
		}
		u->done_until = began;
		poll(&(struct pollfd){ u->wake_fd, POLLIN, 0 }, 1, IDLE_MS);
		eventfd_read(u->wake_fd, &count);
	}
	free(ends);
	return NULL;
}

int unwinders_start(struct unwinders *u, struct error *err)
{
	for (; u->started < u->count; u->started++) {
		struct unwinder *thread = &u->threads[u->started];
		int rc = pthread_create(&thread->thread, NULL, unwinder_main, thread);

		if (rc)
			return fail(err,
				    "cannot start a thread for --stacks: %s. Raise `ulimit -u`.",
				    strerror(rc));
	}
	return 0;
}

static void free_known_file(void *file)
{
	map_free(&((struct known_file *)file)->compact);
	map_free(&((struct known_file *)file)->full);
	free(file);
}

void unwinders_stop(struct unwinders *u)
{
	u->stop = true;
	for (size_t i = 0; i < u->started; i++) {
		eventfd_write(u->threads[i].wake_fd, 1);
		pthread_join(u->threads[i].thread, NULL);
	}
}

void unwinders_close(struct unwinders *u)
{
	if (!u->threads)
		return;
	for (size_t i = 0; i < u->count; i++) {
		struct unwinder *thread = &u->threads[i];

		close(thread->wake_fd);
		array_free(&thread->queues);
		map_free(&thread->confirmed);
		map_free_values(&thread->expanded);
		map_free_with(&thread->files, free_known_file);
	}
	free(u->threads);
	u->threads = NULL;
	symbolizer_free(u->symbolizer);
	intern_free(&u->pool);
	programs_fini(&u->programs);
}
