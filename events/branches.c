#include "events/branches.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

/* These are by number where the headers of older kernels lack the name. */
static const struct {
	const char *name;
	uint64_t bit;
	bool is_kind; /* it chooses branches, and not their mode or their details */
} filters[] = {
	{ "any", PERF_SAMPLE_BRANCH_ANY, true },
	{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL, true },
	{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN, true },
	{ "call", PERF_SAMPLE_BRANCH_CALL, true },
	{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL, true },
	{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP, true },
	{ "cond", PERF_SAMPLE_BRANCH_COND, true },
	{ "stack", PERF_SAMPLE_BRANCH_CALL_STACK, true },
	{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX, true },
	{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX, true },
	{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX, true },
	{ "u", PERF_SAMPLE_BRANCH_USER },
	{ "k", PERF_SAMPLE_BRANCH_KERNEL },
	{ "hv", PERF_SAMPLE_BRANCH_HV },
	{ "no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS },
	{ "no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES },
	{ "save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE },
	{ "hw_index", 1U << 17 },
	{ "priv", 1U << 18 },
};

static int unknown_filter(const char *name, struct error *err)
{
	struct buffer known = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(filters); i++)
		buffer_printf(&known, "%s%s", i ? "," : "", filters[i].name);
	error_format(err, true, "unknown branch filter '%s'. Give some of %s.", name,
		     buffer_string(&known));
	buffer_free(&known);
	return -1;
}

int branch_filter_parse(const char *list, uint64_t *bits, struct error *err)
{
	char *copy = xstrdup(list), *rest = copy;
	bool has_kind = false;
	int rc = 0;

	*bits = 0;
	for (const char *name; !rc && (name = text_next_item(&rest));) {
		size_t i = 0;

		while (i < ARRAY_LEN(filters) && strcasecmp(name, filters[i].name) != 0)
			i++;
		if (i == ARRAY_LEN(filters)) {
			rc = unknown_filter(name, err);
		} else {
			*bits |= filters[i].bit;
			has_kind |= filters[i].is_kind;
		}
	}
	free(copy);
	if (!has_kind)
		*bits |= PERF_SAMPLE_BRANCH_ANY;
	return rc;
}

const char *branch_type_name(unsigned int type)
{
	static const char *const names[] = { NULL,	 "COND", "UNCOND",  "IND",    "CALL",
					     "IND_CALL", "RET",	 "SYSCALL", "SYSRET", "COND_CALL",
					     "COND_RET", "ERET", "IRQ",	    "SERROR", "NO_TX" };

	return type < ARRAY_LEN(names) ? names[type] : NULL;
}
