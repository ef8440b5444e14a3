#include "client/core/unwind.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/core/frame_rule.h"

/* Most programs need only the first table, which is made resident at once. */
#define SMALL_BITS 10
#define LARGE_BITS 15

/* The kernel leaves at least this much room for the first thread's stack. */
#define MAIN_STACK_BYTES (128 << 20)

/* No machine has smaller pages. */
#define PROBE_BYTES 4096

static uintptr_t main_stack_top;
THREAD_LOCAL struct stack_bounds unwind_thread_stack;

/* The check is the address XOR the rule, so a slot that two threads tore matches nothing. */
struct slot {
	_Atomic uint64_t check, rule;
};

struct table {
	unsigned int bits;
	atomic_uint misses;
	_Alignas(64) struct slot slots[];
};

static struct table *_Atomic cache;

static struct table *make_table(unsigned int bits)
{
	long memory =
		syscall(SYS_mmap, NULL, sizeof(struct table) + (sizeof(struct slot) << bits),
			PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0L);

	if (memory == -1)
		return NULL;
	((struct table *)memory)->bits = bits;
	return (struct table *)memory;
}

void unwind_prepare(void)
{
	main_stack_top = getauxval(AT_RANDOM);
	frame_rules_prepare();
	cache = make_table(SMALL_BITS);
}

void unwind_forget(void)
{
	struct table *t = cache;

	for (size_t i = 0; t && i < 1U << t->bits; i++)
		atomic_store_explicit(&t->slots[i].check, UINT64_MAX, memory_order_relaxed);
}

static __attribute__((noinline)) uint64_t learn(struct table *t, struct slot *slot, uintptr_t pc)
{
	struct frame_rule rule = frame_rule_find(pc);
	struct table *larger;
	uint64_t bits;

	memcpy(&bits, &rule, sizeof(bits));
	atomic_store_explicit(&slot->rule, bits, memory_order_relaxed);
	atomic_store_explicit(&slot->check, pc ^ bits, memory_order_relaxed);
	/* The old table stays mapped, because other threads may be reading it. */
	if (t->bits == SMALL_BITS && t->misses++ == 1U << SMALL_BITS && !link_is_sandboxed() &&
	    (larger = make_table(LARGE_BITS)))
		cache = larger;
	return bits;
}

static inline struct frame_rule rule_for(struct table *t, unsigned int shift, uintptr_t pc)
{
	struct slot *slot = &t->slots[pc * 0x9e3779b97f4a7c15ULL >> shift];
	uint64_t bits = atomic_load_explicit(&slot->rule, memory_order_relaxed);
	struct frame_rule rule;

	if ((atomic_load_explicit(&slot->check, memory_order_relaxed) ^ bits) != pc)
		bits = learn(t, slot, pc);
	memcpy(&rule, &bits, sizeof(rule));
	return rule;
}

/* Returns where the memory above @sp is no longer known to be readable. */
static uintptr_t known_top(uintptr_t sp)
{
	if (main_stack_top - sp < MAIN_STACK_BYTES)
		return main_stack_top;
	if (sp >= unwind_thread_stack.low && sp < unwind_thread_stack.high)
		return unwind_thread_stack.high;
	return (sp + PROBE_BYTES - 1) & -(uintptr_t)PROBE_BYTES;
}

/*
 * A coroutine's stack ends wherever its owner likes, and the tables of the code that switched to it
 * lead past that end. So the kernel is asked about each further page: rt_sigprocmask() reads its
 * second argument before it refuses the first.
 */
static __attribute__((noinline)) bool extend_top(uintptr_t *top, uintptr_t end)
{
	int saved = errno;

	while (*top < end && end - *top < 64 * (uintptr_t)PROBE_BYTES && !link_is_sandboxed() &&
	       syscall(SYS_rt_sigprocmask, -1L, *top & -(uintptr_t)PROBE_BYTES, NULL, 8L) &&
	       errno == EINVAL)
		*top = (*top | (PROBE_BYTES - 1)) + 1;
	errno = saved;
	return *top >= end;
}

static inline bool can_read_below(const uintptr_t *end, uintptr_t *top)
{
	return (uintptr_t)end <= *top || extend_top(top, (uintptr_t)end);
}

static inline uintptr_t without_signature(uintptr_t address)
{
#ifdef __aarch64__
	return address & ((1ULL << 48) - 1);
#else
	return address;
#endif
}

size_t unwind(const struct caller *from, uint64_t *frames, size_t most)
{
	struct table *t = atomic_load_explicit(&cache, memory_order_acquire);
	const uintptr_t *sp = (const uintptr_t *)from->sp, *fp = (const uintptr_t *)from->fp;
	unsigned int shift = t ? 64 - t->bits : 0;
	uintptr_t pc = from->pc, top = known_top(from->sp);
	size_t count = 0;

	for (frames[count++] = pc; t && count < most; frames[count++] = pc) {
		struct frame_rule rule = rule_for(t, shift, pc);
		const uintptr_t *base = (rule.from_fp ? fp : sp) + rule.base;

		if (rule.indirect) {
			if (fp - rule.base < sp || !can_read_below(fp + 1, &top))
				break;
			base = (const uintptr_t *)*(fp - rule.base);
			fp = (const uintptr_t *)*fp;
		}
		if (!rule.base || base - rule.link < sp || base - rule.fp < sp || base <= sp ||
		    !can_read_below(base, &top))
			break;
		pc = without_signature(*(base - rule.link));
		fp = rule.fp ? (const uintptr_t *)*(base - rule.fp) : fp;
		sp = base;
		if (!pc)
			break;
	}
	return count;
}
