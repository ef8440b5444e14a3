#include "report/findings/rules.h"

#include <inttypes.h>

/* Touching this much once is ordinary, whatever share of a short run it takes. */
#define ORDINARY_BYTES (512 * MIB)

/* Beyond this, glibc unmaps what any thread but the main one frees, whatever its thresholds. */
#define THREAD_HEAP_BYTES (64 * MIB)

#define say(v, ...) buffer_printf(&(v)->summary, __VA_ARGS__)
#define advise(v, ...) buffer_printf(&(v)->remedy, __VA_ARGS__)

static void say_where(struct verdict *v, const struct program_evidence *p, enum cause cause)
{
	const struct function_key *top = evidence_top_function(p, cause);

	if (top && top->function)
		say(v, ", most often in %.80s", top->function);
	else if (top && top->dso)
		say(v, ", most often in %s", basename(top->dso));
	say(v, ".");
}

static void say_limit(struct verdict *v, const struct program_evidence *p)
{
	if (p->memory_limit_bytes)
		say(v, " Its cgroup's memory limit is %s.",
		    format_memory(p->memory_limit_bytes).text);
}

static void advise_glibc(struct verdict *v, const struct program_evidence *p)
{
	uint64_t each = p->most_refaulted_bytes, kept = 256 * MIB;
	bool outgrows_arena = each >= THREAD_HEAP_BYTES - THREAD_HEAP_BYTES / 8 &&
			      2 * p->refaults_in_threads > p->by_cause[CAUSE_REFAULT].faults;

	while (kept < 2 * each)
		kept *= 2;
	if (outgrows_arena)
		advise(v, " A thread's arena keeps only 64 MiB, so the setting below makes the "
			  "threads share one, which may slow their small allocations.");
	advise(v,
	       " glibc's malloc returns large blocks as they are freed; for those, set "
	       "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=%" PRIu64 "%s",
	       kept, outgrows_arena ? ":glibc.malloc.arena_max=1" : "");
}

static void refault(struct verdict *v, const struct program_evidence *p)
{
	uint64_t distinct = p->distinct_refaulted_bytes;

	if (!distinct || p->refaulted_bytes < 2 * distinct)
		return;
	v->cost = p->by_cause[CAUSE_REFAULT];
	v->cost.faults += p->zero_after_refault.faults;
	v->cost.time_ns += p->zero_after_refault.time_ns;
	say(v, "gave the same %s back to the kernel and faulted it in again, %s times over",
	    format_memory(distinct).text,
	    format_count((p->refaulted_bytes + distinct / 2) / distinct).text);
	say_where(v, p, CAUSE_REFAULT);
	if (2 * p->passing_threads > p->refaulted_bytes / distinct)
		advise(v, "Keep the threads in a pool: a thread that ends gives back its stack. ");
	advise(v, "Reuse the buffers, or stop the allocator from returning them.");
	if (p->runs_python)
		advise(v, " Python's small objects bypass malloc, unless you set "
			  "PYTHONMALLOC=malloc too.");
	if (p->allocator == ALLOCATOR_GLIBC)
		advise_glibc(v, p);
	else if (p->allocator == ALLOCATOR_JEMALLOC)
		advise(v, " For jemalloc, set MALLOC_CONF=dirty_decay_ms:-1");
	else if (p->allocator == ALLOCATOR_TCMALLOC)
		advise(v, " For tcmalloc, set TCMALLOC_RELEASE_RATE=0");
	else if (p->allocator == ALLOCATOR_MIMALLOC)
		advise(v, " For mimalloc, set MIMALLOC_PURGE_DELAY=-1");
}

static void copy_on_write(struct verdict *v, const struct program_evidence *p)
{
	const struct fork_point *first = &p->first_fork;

	v->cost = p->after_fork;
	v->costs_memory = p->copied_bytes / MAX(p->forks, 1) >= 32 * MIB;
	say(v, "wrote to pages that were shared since ");
	if (p->forks > 1)
		say(v, "%s forks, the first when", format_count(p->forks).text);
	else
		say(v, "a fork, when");
	say(v, " process %u forked %u at %.3f s. The kernel copied up to %s", first->parent_pid,
	    first->child_pid, (double)first->time / NS_PER_S, format_memory(p->copied_bytes).text);
	say_where(v, p, CAUSE_COPY_ON_WRITE);
	if (p->after_fork.faults / MAX(p->forks, 1) < 1000)
		advise(v,
		       "Fork less often: keep the child processes in a pool. If a child only runs "
		       "another program, start it with posix_spawn() or vfork().");
	else
		advise(v,
		       "Fork when little is being written, or take the snapshot from a replica, "
		       "and leave memory free for the copies. If the child does not need the data, "
		       "use posix_spawn(), or madvise(MADV_DONTFORK) on it.");
}

static void huge_pages(struct verdict *v, const struct program_evidence *p,
		       const struct memory_evidence *m)
{
	uint64_t faults = m->small.faults, saved = faults - MIN(m->regions, faults);
	bool is_remade = m->segments > 2 * p->processes;

	/* Huge pages would bloat private memory that is touched sparsely. */
	if (m->path ? faults < 4 * m->regions || faults * p->page_bytes < m->mapping_bytes / 8
		    : p->most_new_small_bytes < ORDINARY_BYTES ||
			      faults * p->page_bytes < m->regions * SMALLEST_HUGE_PAGE / 2)
		return;
	v->cost = m->small;
	if (is_remade)
		say(v, "made %s anew %s times, with up to %s, and mapped it in small pages.",
		    mapping_title(m->path), format_count(m->segments).text,
		    format_memory(m->mapping_bytes).text);
	else if (m->path)
		say(v, "mapped %s of %s in small pages, and each process has to do so for itself.",
		    mapping_title(m->path), format_memory(m->mapping_bytes).text);
	else
		say(v, "touched %s of new memory in small pages.",
		    format_memory(faults * p->page_bytes).text);
	say(v, " Huge pages would need about %s faults, and save up to %s%s.",
	    format_count(m->regions).text,
	    format_duration((uint64_t)((double)m->small.time_ns / (double)faults * (double)saved))
		    .text,
	    m->path ? "" : ", less the time to clear them");
	if (m->path)
		advise(v,
		       "Put the segment in huge pages: reserve them with sysctl "
		       "vm.nr_hugepages=%" PRIu64
		       " and map it with MAP_HUGETLB (in PostgreSQL, huge_pages=on). Or keep %s.",
		       m->mapping_bytes / SMALLEST_HUGE_PAGE + 2,
		       is_remade ? "one segment, and reuse it"
				 : "the processes alive, as a connection pool does");
	else
		advise(v,
		       "Call madvise(MADV_HUGEPAGE) on the large buffers. For glibc's malloc, set "
		       "GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
}

/* Reading around a page does harm only where what was read is evicted before it is used. */
static bool wastes_reads(const struct program_evidence *p, const struct memory_evidence *m)
{
	return 2 * m->scattered_reads > m->reads.faults &&
	       m->read_bytes >= 4 * m->reads.faults * p->page_bytes &&
	       m->read_bytes > m->mapping_bytes + m->mapping_bytes / 4;
}

static void read_around(struct verdict *v, const struct program_evidence *p,
			const struct memory_evidence *m)
{
	if (!wastes_reads(p, m))
		return;
	v->cost = m->reads;
	say(v,
	    "asked for %s at scattered places in %s, and the kernel read %s around them: %s for "
	    "each fault.",
	    format_memory(m->reads.faults * p->page_bytes).text, m->path,
	    format_memory(m->read_bytes).text, format_memory(m->read_bytes / m->reads.faults).text);
	advise(v, "Call madvise(MADV_RANDOM) on the mapping, or use read() in place of mmap() (in "
		  "SQLite, PRAGMA mmap_size=0), or lower the disk's read_ahead_kb.");
}

static bool lacks_memory(const struct program_evidence *p)
{
	return 20 * p->rereads.faults > p->by_cause[CAUSE_DISK_READ].faults ||
	       (p->memory_limit_bytes && p->rereads.faults);
}

static void disk_read(struct verdict *v, const struct program_evidence *p,
		      const struct memory_evidence *m)
{
	if (!m->path || wastes_reads(p, m) || lacks_memory(p))
		return;
	v->cost = (struct cost){ m->reads.faults + m->reads_ahead.faults,
				 m->reads.time_ns + m->reads_ahead.time_ns };
	say(v, "waited for the disk to read %s, which was not in the page cache.", m->path);
	advise(v, "Have the file read ahead of its use, with madvise(MADV_WILLNEED) or "
		  "MAP_POPULATE, or warm the cache before the program starts.");
}

static void reclaim(struct verdict *v, const struct program_evidence *p)
{
	v->cost.faults = MAX(p->rereads.faults, p->in_reclaim.faults);
	v->cost.time_ns = p->rereads.time_ns + p->in_reclaim.time_ns - p->reclaim_in_rereads_ns;
	say(v, "is short of memory.");
	if (p->rereads.faults)
		say(v,
		    " At least %s of its %s reads from disk were of pages that had been evicted.",
		    format_count(p->rereads.faults).text,
		    format_count(p->by_cause[CAUSE_DISK_READ].faults).text);
	if (p->in_reclaim.faults)
		say(v, " Its faults spent %s making room.",
		    format_duration(p->in_reclaim.time_ns).text);
	say_limit(v, p);
	advise(v, "%s, or shrink the data that it works on.%s",
	       p->memory_limit_bytes ? "Raise the cgroup's limit" : "Give it more memory",
	       p->knows_work ? ""
			     : " To see the bytes read and the time in reclaim, record with "
			       "--populated, as root.");
}

static void swap(struct verdict *v, const struct program_evidence *p)
{
	v->cost = p->by_cause[CAUSE_SWAP];
	say(v, "waited for its memory to come back from swap");
	say_where(v, p, CAUSE_SWAP);
	say_limit(v, p);
	advise(v, "Give it more memory, or keep it out of swap with mlock() or the cgroup's "
		  "memory.swap.max.");
}

static void compaction(struct verdict *v, const struct program_evidence *p)
{
	v->cost = p->in_compaction;
	say(v, "waited while the kernel compacted memory to make huge pages.");
	advise(v,
	       "Write defer to /sys/kernel/mm/transparent_hugepage/defrag, or reserve huge pages "
	       "with vm.nr_hugepages.");
}

static void zero_page(struct verdict *v, const struct program_evidence *p)
{
	v->cost = p->by_cause[CAUSE_ZERO_PAGE_WRITE];
	v->cost.faults -= p->zero_after_refault.faults;
	v->cost.time_ns -= p->zero_after_refault.time_ns;
	say(v, "read new memory before writing it, so each page faulted twice");
	say_where(v, p, CAUSE_ZERO_PAGE_WRITE);
	advise(v, "Write the memory first, or map it with MAP_POPULATE.");
}

static void numa_hints(struct verdict *v, const struct program_evidence *p)
{
	v->cost = p->by_cause[CAUSE_NUMA_HINT];
	say(v, "took faults that the kernel provokes to learn which node uses each page.");
	advise(v, "Bind its threads and memory with numactl --cpunodebind and --membind, or set "
		  "sysctl kernel.numa_balancing=0.");
}

static void waiting_for_cpu(struct verdict *v, const struct program_evidence *p)
{
	const uint64_t *ns = p->thread_ns;

	if (ns[THREAD_WAITING] < 50 * NS_PER_MS ||
	    4 * ns[THREAD_WAITING] < ns[THREAD_RUNNING] + ns[THREAD_IN_FAULT])
		return;
	v->cost.time_ns = ns[THREAD_WAITING];
	say(v,
	    "was ready to run and had no CPU. Beside that, its threads ran for %s and spent %s in "
	    "faults.",
	    format_duration(ns[THREAD_RUNNING]).text, format_duration(ns[THREAD_IN_FAULT]).text);
	if (p->unseen_wakeups)
		say(v, " The wait may be longer: %s wake-up%s not recorded.",
		    format_count(p->unseen_wakeups).text,
		    p->unseen_wakeups > 1 ? "s were" : " was");
	advise(v, "Give it more CPUs or a higher priority, move other work off its CPUs, or check "
		  "the quota in its cgroup's cpu.max. For each thread: umrec report --off-cpu");
}

const struct rule rules[] = {
	{ "refault", 5000, refault },
	{ "copy-on-write", 5000, copy_on_write },
	{ "huge-pages", 5000, NULL, huge_pages },
	{ "read-around", 100, NULL, read_around },
	{ "disk-read", 500, NULL, disk_read },
	{ "reclaim", 20, reclaim },
	{ "swap", 100, swap },
	{ "compaction", 3, compaction },
	{ "zero-page", 20000, zero_page },
	{ "numa-hints", 5000, numa_hints },
	{ "waiting-for-cpu", 0, waiting_for_cpu },
	{ 0 },
};
