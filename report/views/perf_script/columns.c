#include "report/views/perf_script/columns.h"

#include "base/buffer.h"
#include "base/text.h"

#define WEIGHTS (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)
#define CODE_COLUMNS (COLUMN_BIT(IP) | COLUMN_BIT(SYM) | COLUMN_BIT(SYMOFF) | COLUMN_BIT(DSO))
#define MEMORY_COLUMNS                                                                             \
	(COLUMN_BIT(ADDR) | COLUMN_BIT(DATA_SRC) | COLUMN_BIT(WEIGHT) | COLUMN_BIT(INS_LAT) |      \
	 COLUMN_BIT(PHYS_ADDR) | COLUMN_BIT(DATA_PAGE_SIZE) | COLUMN_BIT(CODE_PAGE_SIZE))

enum event_class {
	CLASS_HARDWARE,
	CLASS_SOFTWARE,
	CLASS_TRACEPOINT,
	CLASS_RAW,
	CLASS_BREAKPOINT,
};

static const char *const class_names[EVENT_CLASSES] = { "hw", "sw", "trace", "raw", "break" };

static const struct {
	const char *name;
	uint64_t needs; /* one of these PERF_SAMPLE_* bits, unless it is 0 */
} columns[PERF_COLUMNS] = {
	[COLUMN_COMM] = { "comm" },
	[COLUMN_PID] = { "pid" },
	[COLUMN_TID] = { "tid" },
	[COLUMN_CPU] = { "cpu", PERF_SAMPLE_CPU },
	[COLUMN_TIME] = { "time", PERF_SAMPLE_TIME },
	[COLUMN_PERIOD] = { "period" },
	[COLUMN_EVENT] = { "event" },
	[COLUMN_TRACE] = { "trace", PERF_SAMPLE_RAW },
	[COLUMN_ADDR] = { "addr", PERF_SAMPLE_ADDR },
	[COLUMN_DATA_SRC] = { "data_src", PERF_SAMPLE_DATA_SRC },
	[COLUMN_WEIGHT] = { "weight", WEIGHTS },
	[COLUMN_INS_LAT] = { "ins_lat", PERF_SAMPLE_WEIGHT_STRUCT },
	[COLUMN_IP] = { "ip", PERF_SAMPLE_IP },
	[COLUMN_SYM] = { "sym" },
	[COLUMN_SYMOFF] = { "symoff" },
	[COLUMN_DSO] = { "dso" },
	[COLUMN_SRCLINE] = { "srcline" },
	[COLUMN_BRSTACK] = { "brstack", PERF_SAMPLE_BRANCH_STACK },
	[COLUMN_BRSTACKSYM] = { "brstacksym", PERF_SAMPLE_BRANCH_STACK },
	[COLUMN_PHYS_ADDR] = { "phys_addr", PERF_SAMPLE_PHYS_ADDR },
	[COLUMN_DATA_PAGE_SIZE] = { "data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE },
	[COLUMN_CODE_PAGE_SIZE] = { "code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE },
};

static int no_such_field(const char *name, struct error *err)
{
	struct buffer known = { 0 };

	for (int i = 0; i < PERF_COLUMNS; i++)
		buffer_printf(&known, "%s%s", i ? "," : "", columns[i].name);
	error_format(err, true,
		     "-F has no field '%s'. It has %s. For perf's others, run perf script on "
		     "`umrec export -o perf.data`.",
		     name, buffer_string(&known));
	buffer_free(&known);
	return -1;
}

static int parse_fields(char *list, struct column_choice *choice, struct error *err)
{
	choice->replaces = !*text_trim(list);
	for (const char *item; (item = text_next_item(&list));) {
		const char *name = item + (*item == '+' || *item == '-');
		int column = 0;

		while (column < PERF_COLUMNS && strcasecmp(columns[column].name, name) != 0)
			column++;
		if (column == PERF_COLUMNS)
			return no_such_field(name, err);
		choice->replaces |= name == item;
		*(*item == '-' ? &choice->removed : &choice->added) |= 1U << column;
	}
	return 0;
}

static int add_choice(struct perf_columns *c, const char *class, char *list, struct error *err)
{
	struct column_choice choice = { 0 };
	bool found = false;

	if (parse_fields(list, &choice, err))
		return -1;
	for (int i = 0; i < EVENT_CLASSES; i++) {
		struct column_choice *old = &c->classes[i];

		if (class && strcasecmp(class, class_names[i]) != 0)
			continue;
		found = true;
		*old = choice.replaces
			       ? choice
			       : (struct column_choice){ old->replaces, old->added | choice.added,
							 (old->removed & ~choice.added) |
								 choice.removed };
	}
	return found ? 0
		     : fail_usage(err,
				  "-F has no type of event '%s'. Give hw, sw, trace, raw or break.",
				  class);
}

int perf_columns_add(struct perf_columns *c, const char *text, struct error *err)
{
	char *copy = xstrdup(text), *list = copy;
	const char *class = strchr(copy, ':') ? text_trim(strsep(&list, ":")) : NULL;
	int rc = add_choice(c, class, list, err);

	free(copy);
	return rc;
}

static enum event_class class_of(const struct event *e)
{
	switch (e->attr.type) {
	case PERF_TYPE_SOFTWARE:
		return CLASS_SOFTWARE;
	case PERF_TYPE_TRACEPOINT:
		return CLASS_TRACEPOINT;
	case PERF_TYPE_RAW:
		return CLASS_RAW;
	case PERF_TYPE_BREAKPOINT:
		return CLASS_BREAKPOINT;
	default:
		return CLASS_HARDWARE;
	}
}

unsigned int perf_columns_of(const struct perf_columns *c, const struct event *e, uint64_t recorded,
			     bool shows_stacks)
{
	enum event_class class = class_of(e);
	const struct column_choice *choice = &c->classes[class];
	unsigned int bits = COLUMN_BIT(COMM) | COLUMN_BIT(TID) | COLUMN_BIT(CPU) |
			    COLUMN_BIT(TIME) | COLUMN_BIT(EVENT);

	if (class == CLASS_TRACEPOINT)
		bits |= COLUMN_BIT(TRACE) | (shows_stacks ? CODE_COLUMNS : 0);
	else
		bits |= COLUMN_BIT(PERIOD) | CODE_COLUMNS |
			(class == CLASS_RAW ? MEMORY_COLUMNS : 0);
	bits = ((choice->replaces ? 0 : bits) | choice->added) & ~choice->removed;
	for (int i = 0; i < PERF_COLUMNS; i++) {
		if (columns[i].needs && !(recorded & columns[i].needs))
			bits &= ~(1U << i);
	}
	return bits;
}
