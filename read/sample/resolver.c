#include "read/sample/resolver.h"

#include <sys/mman.h>

#include "base/units.h"
#include "events/chain.h"
#include "symbols/unwind.h"

/* The largest stack dump has room for no more return addresses. */
#define MAX_FRAMES 8192

/* Marks an offset that is known to have no rule. */
#define NO_RULE 1

struct code_cache {
	struct code *code;
	const char *dso;
	bool has_jit_dump;
	struct map places[DETAIL_SOURCE + 1], rules; /* by offset */
};

static void free_code_cache(void *cache)
{
	struct code_cache *c = cache;

	for (size_t detail = 0; detail < ARRAY_LEN(c->places); detail++)
		map_free(&c->places[detail]);
	map_free(&c->rules);
	free(c);
}

void resolver_free(struct resolver *r)
{
	map_free_with(&r->caches, free_code_cache);
	map_free(&r->codes);
	map_free(&r->wrappers);
	array_free(&r->stack);
}

void resolver_forget(struct resolver *r)
{
	map_free(&r->codes);
	r->stack.len = 0;
	r->who = r->kernel = (struct identity){ 0 };
	r->text_cache[0] = r->text_cache[1] = r->data_cache = r->module_cache =
		(struct space_cache){ 0 };
}

static struct code_cache *cache_of(struct resolver *r, const struct code *code)
{
	return map_find_or_add(&r->caches, (uintptr_t)code, sizeof(struct code_cache));
}

static bool is_jit(const struct mapping *m)
{
	return mapping_holds_jit(m->file->kind, &m->file->build_id);
}

static const char *jit_dump_path(const struct space *space)
{
	array_for_each (m, &space->mappings) {
		if ((m->prot & PROT_EXEC) && jit_is_dump(m->file->path))
			return m->file->path;
	}
	return NULL;
}

/* A recording without the time of day can be matched with a jitdump if its clock is the same. */
static uint64_t realtime_of(const struct analysis *a, uint64_t time)
{
	uint64_t known = analysis_realtime(a, time, 0);

	return known ? known : time + clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
}

struct hit_code resolver_describe_code(const struct resolver *r, const struct location *l)
{
	const struct analysis *a = r->analysis;
	const struct mapping *m = l->mapping;

	if (!m)
		return (struct hit_code){ .path = xstrdup(KERNEL_PATH) };
	if (is_jit(m))
		return (struct hit_code){
			.path = xasprintf(JIT_PATH_FORMAT, r->who.pid),
			.seen_realtime_ns = r->who.program->born
						    ? analysis_realtime(a, r->who.program->born, 0)
						    : 0,
			.jit_dump_path = jit_dump_path(&r->who.program->space),
			.is_jit = true,
		};
	return (struct hit_code){
		.path = xstrdup(m->file->path),
		.inode = m->file->inode,
		.build_id = m->file->build_id,
		.seen_realtime_ns = analysis_realtime(a, model_first_mapped(a->model, m->file),
						      a->r->modified_realtime_ns),
	};
}

static struct code_cache *open_code(struct resolver *r, const struct location *l)
{
	struct symbolizer *s = r->analysis->symbolizer;
	struct hit_code id = resolver_describe_code(r, l);
	struct code *code = symbolizer_code(s, &id);
	struct code_cache *k = cache_of(r, code);

	k->code = code;
	k->has_jit_dump = id.jit_dump_path;
	k->dso = symbolizer_intern(s, id.path, strlen(id.path));
	free(id.path);
	return k;
}

/* Stacks go back and forth between a program and its library, so two answers are kept. */
static const struct mapping *code_mapping(struct resolver *r, uint64_t ip)
{
	return space_find(identity_space(&r->who), ip, r->time, &r->text_cache[ip >> 45 & 1]);
}

/* Only perf.data maps the kernel's modules. It does so in a process that has no id. */
static const char *module_at(struct resolver *r, uint64_t ip)
{
	const struct mapping *m;
	const char *path;

	model_identify(r->analysis->model, UINT32_MAX, UINT32_MAX, r->time, &r->kernel);
	m = space_find(identity_space(&r->kernel), ip, r->time, &r->module_cache);
	path = m ? m->file->path : "";
	if (*path == '[' ? !strncmp(path, KERNEL_PATH, strlen(KERNEL_PATH)) : !strstr(path, ".ko"))
		return NULL;
	return path;
}

static struct location locate(struct resolver *r, uint64_t ip, bool kernel, bool is_return)
{
	struct location l = {
		.ip = ip, .offset = ip - is_return, .kernel = kernel, .is_return = is_return
	};
	const struct code_cache *known;
	const void *key = r; /* stands for the kernel */

	if (!kernel) {
		const struct mapping *m = l.mapping = code_mapping(r, l.offset);

		/* The vDSO of a 32-bit process is another one than ours. */
		if (!m || (m->end <= UINT32_MAX && !strcmp(m->file->path, "[vdso]")))
			return (struct location){ .ip = ip, .is_return = is_return };
		if (is_jit(m)) {
			key = r->who.program;
		} else if (is_return && !(m->prot & PROT_EXEC)) {
			/* Code without frame pointers has led the kernel's walk to a data file. */
			return (struct location){ ip, .is_return = true, .dso = m->file->path };
		} else {
			key = m->file;
			l.offset += m->offset - m->start;
		}
	}
	known = map_get_ptr(&r->codes, (uintptr_t)key);
	if (!known) {
		known = open_code(r, &l);
		map_put_ptr(&r->codes, (uintptr_t)key, known);
	}
	l.code = known->code;
	l.dso = kernel && r->analysis->r->meta.imported ? module_at(r, l.offset) : NULL;
	l.dso = l.dso ? l.dso : known->dso;
	if (known->has_jit_dump)
		l.offset = symbolizer_jit_offset(r->analysis->symbolizer, l.code, l.offset,
						 realtime_of(r->analysis, r->time));
	return l;
}

struct location resolver_locate(struct resolver *r, uint64_t ip)
{
	return locate(r, ip, false, false);
}

struct location resolver_locate_branch(struct resolver *r, uint64_t ip)
{
	return locate(r, ip, address_is_kernels(ip), false);
}

void resolver_take_frames(struct resolver *r, const struct client_record *record)
{
	r->stack.len = 0;
	for (size_t i = 0; i < record->frame_count; i++)
		*array_push(&r->stack) = locate(r, record->frames[i], false, true);
}

const struct mapping *resolver_fixed_code(struct resolver *r, const struct item *item)
{
	bool is_user =
		(item->record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	const struct mapping *m = is_user ? code_mapping(r, item->sample.ip) : NULL;

	return m && !is_jit(m) ? m : NULL;
}

struct location resolver_locate_sample(struct resolver *r, const struct item *item)
{
	unsigned int mode = item->record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode > PERF_RECORD_MISC_USER) /* a hypervisor or a guest */
		return (struct location){ .ip = item->sample.ip };
	return locate(r, item->sample.ip, mode == PERF_RECORD_MISC_KERNEL, false);
}

const struct place *resolver_place(struct resolver *r, const struct location *l, enum detail detail)
{
	static const struct place nowhere = { 1, { { NULL } } }, cut = { 1, { { "[cut]" } } },
				  missing = { 1, { { "[no stack]" } } };
	struct map *places = l->code ? &cache_of(r, l->code)->places[detail] : NULL;
	const struct place *place = places ? map_get_ptr(places, l->offset) : &nowhere;

	if (l->mark)
		return l->mark == CHAIN_CUT ? &cut : &missing;
	if (!place) {
		place = symbolizer_place(r->analysis->symbolizer, l->code, l->offset, detail);
		map_put_ptr(places, l->offset, place);
	}
	return place;
}

static const struct cfi_rule *rule_at(struct resolver *r, const struct location *l)
{
	struct map *rules = &cache_of(r, l->code)->rules;
	uintptr_t rule = map_get(rules, l->offset);

	if (!rule) {
		rule = (uintptr_t)symbolizer_rule(r->analysis->symbolizer, l->code, l->offset);
		map_put(rules, l->offset, rule ? rule : NO_RULE);
	}
	return rule == NO_RULE ? NULL : (const struct cfi_rule *)rule;
}

static const struct cfi_rule *take_frame(void *resolver, uint64_t ip, bool is_return)
{
	struct resolver *r = resolver;
	struct location l = locate(r, ip, false, is_return);

	if (l.code || !is_return)
		*array_push(&r->stack) = l;
	return !l.code ? NULL : is_jit(l.mapping) ? &frame_pointer_rule : rule_at(r, &l);
}

static void unwind_dump(struct resolver *r, const struct item *item)
{
	struct stack_dump dump = {
		.arch = arch_regs_find(r->analysis->r->meta.machine),
		.reg_mask = r->analysis->r->layouts[item->event].user_regs,
		.regs = item->sample.regs,
		.stack = item->sample.stack,
		.stack_len = item->sample.stack_used,
	};

	if (dump.arch && dump.reg_mask && item->sample.regs_abi == PERF_SAMPLE_REGS_ABI_64)
		unwind_stack(&dump, MAX_FRAMES - MIN(r->stack.len, MAX_FRAMES), take_frame, r);
}

/* Frame pointers skip the caller of the frame just pushed, if that has not saved its link. */
static void add_leaf_caller(struct resolver *r, const struct item *item, uint64_t next_in_chain)
{
	const struct arch_regs *arch = arch_regs_find(r->analysis->r->meta.machine);
	uint64_t mask = r->analysis->r->layouts[item->event].user_regs, caller;
	const struct location *leaf = &r->stack.items[r->stack.len - 1];
	const struct cfi_rule *rule;

	if (!arch || !arch->link || !(mask >> arch->link & 1) || !leaf->code ||
	    is_jit(leaf->mapping) || item->sample.regs_abi != PERF_SAMPLE_REGS_ABI_64)
		return;
	rule = rule_at(r, leaf);
	if (!rule || rule->is_outermost || rule->follows_frame_pointer)
		return;
	for (size_t i = 0; i < rule->count; i++) {
		if (rule->restores[i].reg == rule->return_reg)
			return;
	}
	caller = item->sample.regs[__builtin_popcountll(mask & ((1ULL << arch->link) - 1))] &
		 arch->address_mask;
	if (caller && caller != next_in_chain)
		*array_push(&r->stack) = locate(r, caller, false, true);
}

void resolver_unwind(struct resolver *r, const struct item *item)
{
	uint64_t context = PERF_CONTEXT_USER, mark = 0;
	bool first = true, has_user = false;
	/* The hardware's record of open calls replaces the callers that frame pointers gave. */
	size_t calls = r->analysis->r->layouts[item->event].branches_are_calls
			       ? item->sample.branch_count
			       : 0;

	r->stack.len = 0;
	for (uint32_t i = 0; i < item->sample.chain_len; i++) {
		uint64_t ip = item->sample.chain[i];

		if (ip >= PERF_CONTEXT_MAX) {
			mark = ip == CHAIN_CUT || ip == CHAIN_MISSING ? ip : 0;
			context = ip;
			first = true;
			continue;
		}
		if (calls && has_user)
			break;
		has_user |= context == PERF_CONTEXT_USER;
		if (context == PERF_CONTEXT_USER || context == PERF_CONTEXT_KERNEL)
			*array_push(&r->stack) =
				locate(r, ip, context == PERF_CONTEXT_KERNEL, !first);
		else
			*array_push(&r->stack) = (struct location){ .ip = ip };
		if (first && context == PERF_CONTEXT_USER && item->sample.regs)
			add_leaf_caller(r, item,
					i + 1 < item->sample.chain_len ? item->sample.chain[i + 1]
								       : 0);
		first = false;
	}
	for (size_t i = 0; has_user && i < calls; i++)
		*array_push(&r->stack) = resolver_locate(r, item->sample.branches[i].from);
	if (!has_user && item->sample.stack && item->sample.regs)
		unwind_dump(r, item);
	if (!r->stack.len)
		*array_push(&r->stack) = resolver_locate_sample(r, item);
	if (mark)
		*array_push(&r->stack) = (struct location){ .mark = mark, .is_return = true };
}

const struct mapping *resolver_data(struct resolver *r, const struct item *item)
{
	/* A stack's new pages are reported during the fault that needs them. */
	const struct mapping *m =
		space_find(identity_space(&r->who), item->sample.addr,
			   item->time + item->completion.latency_ns, &r->data_cache);

	/* Memory that mremap() has moved here is not reported, so this mapping may be long gone. */
	if (m && item->populated.anonymous && m->file->kind == MAPPING_FILE &&
	    !(m->prot & PROT_WRITE))
		return NULL;
	return m;
}

uint64_t resolver_file_offset(struct resolver *r, const struct item *item)
{
	const struct mapping *m = resolver_data(r, item);

	if (!m || (m->file->kind != MAPPING_FILE && m->file->kind != MAPPING_SHARED))
		return UNKNOWN;
	return item->sample.addr - m->start + m->offset;
}

const char *resolver_kind(struct resolver *r, const struct item *item)
{
	const struct mapping *m;

	if (!event_is_fault(&r->analysis->r->meta.events.items[item->event]))
		return NULL;
	if (item_page_bytes(item) >= SMALLEST_HUGE_PAGE)
		return "huge";
	m = resolver_data(r, item);
	if (!m)
		return item->populated.anonymous ? mapping_kind_name(MAPPING_ANONYMOUS) : "unknown";
	return mapping_kind_name(m->file->kind);
}
