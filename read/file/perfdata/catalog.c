#include "read/file/perfdata/catalog.h"

#include "base/file.h"
#include "base/text.h"
#include "events/syntax/generic.h"
#include "read/file/perfdata/tracing.h"

/* Far more than any real section of the kinds that are read. */
#define MAX_SECTION_BYTES (64 * MIB)
#define MAX_TEXT_BYTES (16 * KIB)

/* Paths and formats must fit into one chunk with the rest of the metadata. */
#define MAX_PATH_BYTES (2 * MIB)

#define EVENT_UPDATE_NAME 2

/* A 32-bit length, then text padded with NULs. */
static char *take_string(struct input *in)
{
	uint64_t len = input_number(in, 4);
	const uint8_t *text = input_take(in, len);

	return xstrndup(text ? (const char *)text : "", text ? MIN(len, MAX_TEXT_BYTES) : 0);
}

static void replace(char **old, char *text)
{
	free(*old);
	*old = text;
}

static void put_id(struct catalog *c, struct map *map, uint64_t id, uint64_t value)
{
	if (limits_allow(c->limits, LIMIT_IDS, map->len + !map_get(map, id)))
		map_put(map, id, value);
}

static void add_event(struct catalog *c, const uint8_t *bytes, size_t len, struct input ids)
{
	struct perf_event_attr attr = { 0 };
	const char *known;
	struct event *e;

	if (c->frozen || !limits_allow(c->limits, LIMIT_EVENTS, c->meta.events.len + 1) ||
	    c->meta.events.len == MAX_EVENTS) {
		c->refused++;
		return;
	}
	memcpy(&attr, bytes, MIN(len, sizeof(attr)));
	known = generic_event_name(attr.type, attr.type ? attr.config : (uint32_t)attr.config);
	e = event_list_add(&c->meta.events, "", attr.type, attr.config);
	replace(&e->name, known ? xstrdup(known) : NULL);
	e->attr = attr;
	e->attr.size = sizeof(attr);
	if (event_is_software(e, PERF_COUNT_SW_DUMMY))
		e->role = ROLE_SIDEBAND;
	while (ids.end - ids.at >= 8)
		put_id(c, &c->events_by_id, input_number(&ids, 8), c->meta.events.len);
}

static void take_build_id(struct catalog *c, const uint8_t *record, struct perf_event_header header)
{
	const uint8_t *id = record + BUILD_ID_RECORD_ID_AT;
	struct meta_build_id *entry;

	if (header.size <= BUILD_ID_RECORD_PATH_AT || c->meta.build_ids.len == MAX_BUILD_IDS ||
	    c->path_bytes > MAX_PATH_BYTES)
		return;
	entry = array_push(&c->meta.build_ids);
	entry->path = xstrndup((const char *)record + BUILD_ID_RECORD_PATH_AT,
			       header.size - BUILD_ID_RECORD_PATH_AT);
	c->path_bytes += strlen(entry->path);
	entry->id.len = header.misc & BUILD_ID_RECORD_HAS_SIZE ? MIN(id[BUILD_ID_MAX], BUILD_ID_MAX)
							       : BUILD_ID_MAX;
	memcpy(entry->id.bytes, id, entry->id.len);
}

static void take_build_ids(struct catalog *c, struct input *in)
{
	struct perf_event_header header;

	while (in->end - in->at >= (ptrdiff_t)sizeof(header)) {
		const uint8_t *record = in->at;

		memcpy(&header, record, sizeof(header));
		if (header.size < sizeof(header) || !input_take(in, header.size))
			return;
		take_build_id(c, record, header);
	}
}

static void take_command_line(struct catalog *c, struct input *in)
{
	struct names words = { 0 };
	char *line;

	for (uint64_t count = input_number(in, 4); count && !in->broken && words.len < 256; count--)
		*array_push(&words) = take_string(in);
	array_push(&words);
	line = text_join_command(words.items);
	replace(&c->meta.invocation, xstrndup(line, MAX_TEXT_BYTES));
	free(line);
	names_free(&words);
}

static void take_event_names(struct catalog *c, struct input *in)
{
	uint64_t count = input_number(in, 4), attr_bytes = input_number(in, 4);

	for (size_t i = 0; i < MIN(count, c->meta.events.len) && input_take(in, attr_bytes); i++) {
		uint64_t ids = input_number(in, 4);
		char *name = take_string(in);

		if (*name)
			replace(&c->meta.events.items[i].name, xstrndup(name, 1024));
		free(name);
		input_take(in, 8 * ids);
	}
}

static void take_cpu_count(struct catalog *c, struct input *in)
{
	uint64_t available = input_number(in, 4);

	limits_allow(c->limits, LIMIT_CPUS, available);
	while (c->meta.cpus.len < MIN(available, MAX_CPUS)) {
		uint32_t cpu = c->meta.cpus.len;

		*array_push(&c->meta.cpus) = (struct meta_cpu){ .cpu = cpu, .sampled = true };
	}
}

static void take_nodes(struct catalog *c, struct input *in)
{
	/* Each node costs a pass over the CPUs, so a pipe cannot be let to repeat them. */
	uint64_t count = c->has_nodes ? 0 : input_number(in, 4);

	c->has_nodes = true;
	for (count = MIN(count, MAX_CPUS); count && !in->broken; count--) {
		uint32_t node = input_number(in, 4);
		struct cpumask cpus;
		char *list;

		input_take(in, 16); /* its memory */
		list = take_string(in);
		cpumask_parse(&cpus, list);
		free(list);
		array_for_each (cpu, &c->meta.cpus) {
			if (cpumask_has(&cpus, (int)cpu->cpu))
				cpu->node = node;
		}
	}
}

void catalog_take_tracing(struct catalog *c, const uint8_t *data, size_t len)
{
	size_t budget = MAX_PATH_BYTES - MIN(c->path_bytes, MAX_PATH_BYTES);

	c->path_bytes += budget;
	c->refused_formats += tracing_data_read(data, len, &c->meta.events, &budget);
	c->path_bytes -= budget;
}

static void take_tracing(struct catalog *c, struct input *in)
{
	catalog_take_tracing(c, in->at, in->end - in->at);
}

static void take_hostname(struct catalog *c, struct input *in)
{
	replace(&c->meta.hostname, take_string(in));
}

static void take_release(struct catalog *c, struct input *in)
{
	replace(&c->meta.kernel, take_string(in));
}

static void take_machine(struct catalog *c, struct input *in)
{
	replace(&c->meta.machine, take_string(in));
}

static void (*const feature_readers[])(struct catalog *, struct input *) = {
	[FEATURE_TRACING_DATA] = take_tracing, [FEATURE_BUILD_ID] = take_build_ids,
	[FEATURE_HOSTNAME] = take_hostname,    [FEATURE_OSRELEASE] = take_release,
	[FEATURE_ARCH] = take_machine,	       [FEATURE_NRCPUS] = take_cpu_count,
	[FEATURE_CMDLINE] = take_command_line, [FEATURE_EVENT_DESC] = take_event_names,
	[FEATURE_NUMA_TOPOLOGY] = take_nodes,
};

static void take_id_index(struct catalog *c, struct input *in)
{
	for (uint64_t count = input_number(in, 8); count && in->end - in->at >= 32; count--) {
		uint64_t id = input_number(in, 8), ring = input_number(in, 8),
			 cpu = input_number(in, 8);

		input_take(in, 8); /* the thread */
		if (cpu < MAX_CPUS) {
			put_id(c, &c->cpus_by_id, id, cpu + 1);
			put_id(c, &c->cpus_by_ring, ring, cpu + 1);
		}
	}
}

static void take_update(struct catalog *c, struct input *in)
{
	uint64_t what = input_number(in, 8), event = map_get(&c->events_by_id, input_number(in, 8));

	if (what == EVENT_UPDATE_NAME && event && in->at < in->end && *in->at)
		replace(&c->meta.events.items[event - 1].name,
			xstrndup((const char *)in->at, MIN(in->end - in->at, 1024)));
}

void catalog_take(struct catalog *c, const struct perf_event_header *record)
{
	struct input in = input_of(record + 1, record->size - sizeof(*record));
	uint64_t first = record_field(record, 1);

	if (record->type == USER_RECORD_ATTR) {
		size_t attr_bytes = MAX(first >> 32, PERF_ATTR_SIZE_VER0);
		const uint8_t *attr = input_take(&in, attr_bytes);

		if (attr)
			add_event(c, attr, attr_bytes, in);
	} else if (record->type == USER_RECORD_FEATURE) {
		if (input_take(&in, 8) && first < ARRAY_LEN(feature_readers) &&
		    feature_readers[first])
			feature_readers[first](c, &in);
	} else if (record->type == USER_RECORD_BUILD_ID) {
		take_build_id(c, (const uint8_t *)record, *record);
	} else if (record->type == USER_RECORD_AUXTRACE) {
		c->aux_bytes += first;
	} else if (record->type == USER_RECORD_ID_INDEX) {
		take_id_index(c, &in);
	} else if (record->type == USER_RECORD_EVENT_UPDATE) {
		take_update(c, &in);
	}
}

/* NULL if the file does not hold it. */
static uint8_t *read_section(int fd, struct perf_section section)
{
	uint8_t *bytes = section.size <= MAX_SECTION_BYTES ? xrealloc(NULL, section.size, 1) : NULL;

	if (bytes && file_read_at(fd, bytes, section.size, section.offset) == (ssize_t)section.size)
		return bytes;
	free(bytes);
	return NULL;
}

static bool read_attrs(struct catalog *c, int fd, const struct perf_header *header)
{
	uint64_t each = header->attr_size, id_bytes = 0;
	uint8_t *attrs = read_section(fd, header->attrs);
	bool whole = attrs && each >= PERF_ATTR_SIZE_VER0 + sizeof(struct perf_section);

	for (uint64_t at = 0; whole && each <= header->attrs.size - at && !c->refused; at += each) {
		struct perf_section section;
		uint8_t *ids;

		memcpy(&section, attrs + at + each - sizeof(section), sizeof(section));
		id_bytes += MIN(section.size, MAX_SECTION_BYTES);
		ids = id_bytes < MAX_SECTION_BYTES ? read_section(fd, section) : NULL;
		whole = ids != NULL;
		if (ids)
			add_event(c, attrs + at, each - sizeof(section),
				  input_of(ids, section.size));
		free(ids);
	}
	free(attrs);
	return whole;
}

static bool read_features(struct catalog *c, int fd, const struct perf_header *header)
{
	uint64_t at = header->data.offset + header->data.size;

	for (size_t feature = 0; feature < ARRAY_LEN(feature_readers); feature++) {
		struct perf_section section;
		struct input in;
		uint8_t *bytes;

		if (!(header->features[0] >> feature & 1))
			continue;
		if (file_read_at(fd, &section, sizeof(section), at) != sizeof(section))
			return false;
		at += sizeof(section);
		if (!feature_readers[feature])
			continue;
		bytes = read_section(fd, section);
		if (!bytes)
			return false;
		in = input_of(bytes, section.size);
		feature_readers[feature](c, &in);
		free(bytes);
	}
	return true;
}

bool catalog_read_header(struct catalog *c, int fd, const struct perf_header *header)
{
	/* perf sets the size of the data, and writes the features, only when it ends in order. */
	return read_attrs(c, fd, header) && (!header->data.size || read_features(c, fd, header));
}

void catalog_name_events(struct catalog *c)
{
	array_for_each (e, &c->meta.events) {
		if (!e->name)
			e->name = xasprintf("type %u config %#llx", e->attr.type, e->attr.config);
	}
}

void catalog_free(struct catalog *c)
{
	schema_free(meta_schema, &c->meta);
	map_free(&c->events_by_id);
	map_free(&c->cpus_by_id);
	map_free(&c->cpus_by_ring);
}
