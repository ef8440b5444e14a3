#include "export/perf/features.h"

#include "read/file/perfdata/tracing.h"

#define STRING_ALIGN 64

static size_t padded_len(const char *text)
{
	return (strlen(text) + STRING_ALIGN) / STRING_ALIGN * STRING_ALIGN;
}

static void put_padded(struct buffer *b, const void *data, size_t len, size_t padded)
{
	memset(buffer_reserve(b, padded), 0, padded);
	buffer_append(b, data, len);
	b->len += padded - len;
}

static void put_string(struct buffer *b, const char *text)
{
	text = text ? text : "";
	put_number(b, padded_len(text), 4);
	put_padded(b, text, strlen(text), padded_len(text));
}

void features_put_attr(struct buffer *b, const struct event *e)
{
	put_padded(b, &e->attr, MIN(sizeof(e->attr), ATTR_BYTES), ATTR_BYTES);
}

/* These came from a perf.data file whose mapping records have none. */
static void put_build_ids(struct buffer *b, const struct meta *meta)
{
	array_for_each (entry, &meta->build_ids) {
		const char *path = entry->path ? entry->path : "";
		size_t size = BUILD_ID_RECORD_PATH_AT + padded_len(path);
		bool in_kernel =
			(*path == '[' && strncmp(path, "[vdso", 5) != 0) || strstr(path, ".ko");

		if (size > UINT16_MAX)
			continue;
		put_number(b, 0, 4);
		put_number(b,
			   BUILD_ID_RECORD_HAS_SIZE |
				   (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
			   2);
		put_number(b, size, 2);
		put_number(b, UINT32_MAX, 4); /* the host, as opposed to a guest */
		buffer_append(b, entry->id.bytes, BUILD_ID_MAX);
		put_number(b, MIN(entry->id.len, BUILD_ID_MAX), 4);
		put_padded(b, path, strlen(path), padded_len(path));
	}
}

static uint32_t count_cpus(const struct meta *meta)
{
	uint32_t count = 1;

	array_for_each (cpu, &meta->cpus)
		count = cpu->cpu < MAX_CPUS ? MAX(count, cpu->cpu + 1) : count;
	return count;
}

/* perf takes a node's place in the list for its number, so nodes without CPUs are listed too. */
static void put_nodes(struct buffer *b, const struct meta *meta)
{
	uint32_t count = 0;

	array_for_each (cpu, &meta->cpus)
		count = cpu->node < MAX_CPUS ? MAX(count, cpu->node + 1) : count;
	if (count)
		put_number(b, count, 4);
	for (uint32_t node = 0; node < count; node++) {
		struct cpumask cpus = { 0 };
		char *list;

		array_for_each (cpu, &meta->cpus) {
			if (cpu->node == node && cpu->cpu < MAX_CPUS)
				cpumask_add(&cpus, (int)cpu->cpu);
		}
		list = cpumask_format(&cpus);
		put_number(b, node, 4);
		put_number(b, 0, 8); /* its memory, in all and free, is not recorded */
		put_number(b, 0, 8);
		put_string(b, list);
		free(list);
	}
}

static void put_events(struct buffer *b, const struct event_list *events)
{
	put_number(b, events->len, 4);
	put_number(b, ATTR_BYTES, 4);
	array_for_each (e, events) {
		features_put_attr(b, e);
		put_number(b, 1, 4);
		put_string(b, e->name);
		put_number(b, e - events->items + 1, 8);
	}
}

/* Returns whether the file has that feature. */
static bool put_feature(struct buffer *b, enum perf_feature feature, const struct recording *r,
			const struct event_list *events)
{
	bool has_tracepoints = false, has_branches = false;
	size_t start = b->len;

	array_for_each (e, events) {
		has_tracepoints |= e->attr.type == PERF_TYPE_TRACEPOINT;
		/* This feature makes perf report rank branches, which is wrong for call stacks. */
		has_branches |= (e->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
				!(e->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
	}
	switch (feature) {
	case FEATURE_TRACING_DATA:
		if (has_tracepoints)
			tracing_data_write(b, events, recording_page_bytes(r));
		break;
	case FEATURE_BUILD_ID:
		put_build_ids(b, &r->meta);
		break;
	case FEATURE_HOSTNAME:
		put_string(b, r->meta.hostname);
		break;
	case FEATURE_OSRELEASE:
		put_string(b, r->meta.kernel);
		break;
	case FEATURE_ARCH:
		put_string(b, r->meta.machine);
		break;
	case FEATURE_NRCPUS:
		put_number(b, count_cpus(&r->meta), 4);
		put_number(b, count_cpus(&r->meta), 4);
		break;
	case FEATURE_EVENT_DESC:
		put_events(b, events);
		break;
	case FEATURE_NUMA_TOPOLOGY:
		put_nodes(b, &r->meta);
		break;
	case FEATURE_BRANCH_STACK:
		return has_branches;
	default:
		break;
	}
	return b->len > start;
}

void features_write(FILE *out, struct perf_header *header, const struct recording *r,
		    const struct event_list *events)
{
	ARRAY(struct perf_section) table = { 0 };
	struct buffer b = { 0 };

	for (int feature = 0; feature <= FEATURE_BRANCH_STACK; feature++) {
		size_t start = b.len;

		if (!put_feature(&b, feature, r, events))
			continue;
		*array_push(&table) = (struct perf_section){ start, b.len - start };
		header->features[0] |= 1ULL << feature;
	}
	array_for_each (section, &table) {
		section->offset +=
			header->data.offset + header->data.size + table.len * sizeof(*section);
		fwrite(section, sizeof(*section), 1, out);
	}
	fwrite(b.data, 1, b.len, out);
	array_free(&table);
	buffer_free(&b);
}
