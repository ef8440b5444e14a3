#include "record/plan/resident_probe.h"

#include <unistd.h>

#include "base/file.h"
#include "events/open.h"
#include "events/syntax/tracefs.h"
#include "ringbuf/perf_ring.h"

#define PAGES 24
#define MEMBER_ANON 1

/* Lines read "field:TYPE NAME;<tab>offset:N;...". */
static uint32_t offset_of(const char *format, const char *name)
{
	char *key = xasprintf(" %s;\toffset:", name);
	const char *at = strstr(format, key);
	uint32_t offset = at ? strtoul(at + strlen(key), NULL, 10) : 0;

	free(key);
	return offset;
}

static int find_tracepoint(uint64_t *tracepoint, struct resident_fields *fields, struct error *err)
{
	struct tracefs fs;
	char *format = NULL;

	if (tracefs_open(&fs, "/sys", err))
		return fail(err, "it needs root");
	format = file_read_text("%s/events/kmem/rss_stat/format", fs.root);
	tracefs_close(&fs);
	if (format) {
		*tracepoint = file_field(format, "ID", 0);
		*fields = (struct resident_fields){ offset_of(format, "mm_id"),
						    offset_of(format, "curr"),
						    offset_of(format, "member"),
						    offset_of(format, "size") };
	}
	free(format);
	if (!fields->mm_id || !fields->is_own || !fields->member || !fields->size)
		return fail(err, "this kernel has no usable kmem:rss_stat");
	return 0;
}

/* The size in the last report of anonymous memory that the ring holds, or 0. */
static uint64_t last_size(struct perf_ring *ring, const struct resident_fields *fields)
{
	uint64_t size = 0;

	perf_ring_refresh(ring);
	/* The ring is large enough that nothing wraps. */
	for (const struct perf_event_header *record; (record = perf_ring_peek(ring, NULL));) {
		const uint8_t *raw = (const uint8_t *)(record + 1) + sizeof(uint32_t);

		if (record->type == PERF_RECORD_SAMPLE && raw[fields->member] == MEMBER_ANON)
			memcpy(&size, raw + fields->size, sizeof(size));
		perf_ring_consume(ring, record);
	}
	return size;
}

static bool steps_are_exact(struct perf_ring *ring, const struct resident_fields *fields)
{
	size_t page = getpagesize(), exact = 0;
	volatile char *memory = pages_alloc(PAGES * page);
	uint64_t before = 0;

	for (size_t i = 0; i < PAGES; i++) {
		uint64_t after;

		memory[i * page] = 1;
		after = last_size(ring, fields);
		exact += after == before + page;
		before = after;
	}
	pages_free((void *)memory, PAGES * page);
	/* The first has nothing before it, and this code takes a fault or two of its own. */
	return exact >= PAGES / 2;
}

int resident_probe(uint64_t *tracepoint, struct resident_fields *fields, struct error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.size = sizeof(attr),
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_RAW };
	struct perf_ring ring;
	int fd, rc;

	if (find_tracepoint(tracepoint, fields, err))
		return -1;
	attr.config = *tracepoint;
	fd = event_open(&attr, 0, -1, -1, 0);
	rc = fd < 0 ? fd : perf_ring_map(&ring, fd, 64 * KIB);
	if (rc) {
		rc = fail(err, "it needs root (%s)", strerror(-rc));
	} else {
		if (!steps_are_exact(&ring, fields))
			rc = fail(err, "this kernel reports resident size only roughly");
		perf_ring_unmap(&ring);
	}
	if (fd >= 0)
		close(fd);
	return rc;
}
