#include "read/file/perfdata/import.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "events/group_reads.h"
#include "events/regs.h"
#include "read/file/perfdata/catalog.h"
#include "read/file/perfdata/spool.h"
#include "read/file/perfdata/walk.h"

#define MAX_PENDING_GAPS 4096
#define PROGRESS_RECORDS (1 << 20)

/* The records of one CPU, or all those whose CPU the file does not tell. */
struct cpu_stream {
	uint32_t cpu;
	uint64_t last_time;
	struct ledger_chunk ledger;
	struct map entries; /* by event, to an index plus one */
	ARRAY(uint64_t) throttled_since;
};

struct importer {
	struct limits limits;
	struct catalog catalog;
	struct sample_layout *layouts, *stored_layouts; /* they differ for the events of :S */
	struct map group_counts;
	struct buffer member;	  /* a sample that is made for one */
	uint64_t skipped_members; /* samples that could not be made */
	struct file_writer out;
	struct spool spool;
	struct map streams;
	uint32_t file_cpu; /* of the file being read, in a directory */
	uint64_t first_time, last_time, records, ring_lost, strays;
	struct import *result;
};

static struct cpu_stream *stream_of(struct importer *im, uint32_t cpu)
{
	struct cpu_stream *stream = map_find_or_add(&im->streams, cpu, sizeof(*stream));

	stream->cpu = cpu;
	return stream;
}

static size_t entry_of(struct cpu_stream *stream, uint32_t event)
{
	if (!map_get(&stream->entries, event)) {
		*array_push(&stream->ledger.entries) =
			(struct ledger_entry){ .event = event, .counted = UNKNOWN };
		array_push(&stream->throttled_since);
		map_put(&stream->entries, event, stream->ledger.entries.len);
	}
	return map_get(&stream->entries, event) - 1;
}

static void take_lost(struct importer *im, struct cpu_stream *stream, uint64_t lost, uint64_t time)
{
	bool dated = stream->cpu != STREAM_NO_CPU && stream->last_time;

	*array_push(&stream->ledger.gaps) = (struct gap){ .start = dated ? stream->last_time : time,
							  .end = time,
							  .lost = lost,
							  .lost_records = 1 };
	im->ring_lost += lost;
	if (stream->ledger.gaps.len == MAX_PENDING_GAPS) {
		file_writer_put(&im->out, CHUNK_LEDGER, stream->cpu, ledger_chunk_schema,
				&stream->ledger);
		stream->ledger.gaps.len = 0;
	}
}

/* Returns whether the record is also to be kept. */
static bool account(struct importer *im, struct cpu_stream *stream, uint32_t event,
		    const struct perf_event_header *record, uint64_t time)
{
	size_t known = stream->entries.len, index = entry_of(stream, event);
	struct ledger_entry *entry = &stream->ledger.entries.items[index];

	limits_charge(&im->limits, LIMIT_ACCOUNTS, stream->entries.len - known);
	switch (record->type) {
	case PERF_RECORD_LOST:
		take_lost(im, stream, record_field(record, LOST_COUNT_AT),
			  time ? time : im->last_time);
		return false;
	case PERF_RECORD_LOST_SAMPLES:
		if (record->misc & LOST_SAMPLES_FILTERED)
			return false;
		/*
		 * As it ends, perf adds one of these, without a time, for what the ring lost.
		 * Those are the same samples as in the LOST records, and the tail.
		 */
		*(time ? &entry->dropped : &entry->lost) +=
			record_field(record, LOST_SAMPLES_COUNT_AT);
		return time != 0;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		ledger_throttle(entry, &stream->throttled_since.items[index],
				record_field(record, THROTTLE_TIME_AT),
				record->type == PERF_RECORD_THROTTLE);
		return true;
	case PERF_RECORD_FORK:
		return time || im->first_time; /* perf makes these up for existing threads */
	default:
		return true;
	}
}

static uint32_t cpu_of(const struct importer *im, const struct sample_layout *l,
		       const struct perf_event_header *record, uint64_t id, uint64_t time)
{
	uint32_t cpu = (uint32_t)map_get(&im->catalog.cpus_by_id, id) - 1;

	if (record->type == PERF_RECORD_SAMPLE && l->cpu_at)
		cpu = record_field(record, l->cpu_at);
	else if (record->type != PERF_RECORD_SAMPLE && l->trailer_cpu && time)
		cpu = record_trailer(record, l->trailer_cpu);
	return cpu < MAX_CPUS ? cpu : im->file_cpu;
}

static void freeze(struct importer *im)
{
	struct meta *meta = &im->catalog.meta;
	const struct arch_regs *arch = arch_regs_find(meta->machine);

	meta->sp_register = arch ? arch->sp + 1 : 0;
	im->layouts = meta_layouts(meta);
	array_for_each (e, &meta->events) {
		if (e->attr.sample_type & PERF_SAMPLE_READ)
			group_reads_store_attr(&e->attr);
	}
	im->stored_layouts = meta_layouts(meta);
	im->spool = (struct spool){ &im->out, im->stored_layouts, meta->events.len };
	im->catalog.frozen = true;
}

static void take_group(struct importer *im, uint32_t cpu, uint32_t leader,
		       const struct perf_event_header *record, uint64_t time)
{
	struct group_sample g = { &im->layouts[leader], record,
				  im->catalog.meta.events.items[leader].attr.inherit };
	record_word *out = (record_word *)buffer_reserve(&im->member, record->size);

	if (!group_sample_parse(&g)) {
		im->strays += record->size;
		return;
	}
	/* Each member costs as much as a record of the file would. */
	if (!limits_charge(&im->limits, LIMIT_RECORDS, g.members - 1) ||
	    !limits_charge(&im->limits, LIMIT_UNPACKED_BYTES, (g.members - 1) * record->size))
		return;
	for (size_t i = 0; i < g.members; i++) {
		uint64_t found =
			i ? map_get(&im->catalog.events_by_id, group_sample_id(&g, i)) : leader + 1;
		uint64_t period;

		if (!found || !group_sample_fits(&g, &im->stored_layouts[found - 1])) {
			im->skipped_members++;
			continue;
		}
		period = group_sample_advance(&g, i, &im->group_counts);
		if (period || !i)
			spool_add(&im->spool, CHUNK_SAMPLES, cpu, found - 1,
				  group_sample_build(&g, i, period, &im->stored_layouts[found - 1],
						     out),
				  time);
	}
}

static void take_kernel_record(struct importer *im, const struct perf_event_header *record)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	/* perf makes sure that all events keep their id in the same place. */
	const struct sample_layout *l = im->layouts;
	uint64_t id = is_sample ? (l->id_at ? record_field(record, l->id_at) : 0)
				: record_trailer(record, l->trailer_id);
	uint64_t found = map_get(&im->catalog.events_by_id, id), time;
	uint32_t event = found ? found - 1 : 0;
	struct cpu_stream *stream;

	if (is_sample && !found && id && im->catalog.meta.events.len > 1) {
		im->strays += record->size;
		return;
	}
	l = &im->layouts[event];
	time = record_time(l, record);
	stream = stream_of(im, cpu_of(im, l, record, id, time));
	if (time) {
		im->first_time = im->first_time ? MIN(im->first_time, time) : time;
		im->last_time = MAX(im->last_time, time);
	}
	if (is_sample && (l->type & PERF_SAMPLE_READ))
		take_group(im, stream->cpu, event, record, time);
	else if (is_sample)
		spool_add(&im->spool, CHUNK_SAMPLES, stream->cpu, event, record, time);
	else if (account(im, stream, event, record, time))
		/* What perf read from /proc has no time, and must stay in one sequence. */
		spool_add(&im->spool, CHUNK_SIDEBAND, time ? stream->cpu : STREAM_NO_CPU, event,
			  record, l->trailer_time ? time : im->last_time);
	if (time)
		stream->last_time = time;
}

static void take_record(void *context, struct perf_event_header *record)
{
	struct importer *im = context;

	if (++im->records % PROGRESS_RECORDS == 0)
		progress("reading perf.data: %s records", format_count(im->records).text);
	if (record->type >= USER_RECORD_FIRST) {
		catalog_take(&im->catalog, record);
	} else if (!im->catalog.meta.events.len || record->size > UINT16_MAX - 7) {
		im->strays += record->size;
	} else {
		if (!im->catalog.frozen)
			freeze(im);
		record->size = (record->size + 7) & ~7;
		take_kernel_record(im, record);
	}
}

static void note_damage(struct importer *im, uint64_t bytes)
{
	im->result->damaged_parts += bytes > 0;
	im->result->skipped_bytes += bytes;
}

static void take_tracing_data(void *importer, const uint8_t *data, size_t len)
{
	catalog_take_tracing(&((struct importer *)importer)->catalog, data, len);
}

static void read_records(struct importer *im, int fd, uint64_t start, uint64_t end)
{
	struct perf_taker taker = { take_record, take_tracing_data, im };

	note_damage(im, perf_data_walk(fd, start, end, &im->limits, &taker));
}

static uint64_t size_of(int fd)
{
	struct stat st;

	return fstat(fd, &st) ? 0 : st.st_size;
}

/* data.N holds the records of ring N, with no header. */
static void read_ring_files(struct importer *im, int dir_fd)
{
	struct names names = file_list("/proc/self/fd/%d", dir_fd);

	array_for_each (name, &names) {
		uint64_t ring;
		int fd;

		if (strncmp(*name, "data.", 5) != 0 || !parse_u64(*name + 5, &ring))
			continue;
		fd = openat(dir_fd, *name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		im->result->damaged_parts += fd < 0;
		if (fd < 0)
			continue;
		im->file_cpu = (uint32_t)map_get(&im->catalog.cpus_by_ring, ring) - 1;
		im->result->file_bytes += size_of(fd);
		read_records(im, fd, 0, size_of(fd));
		close(fd);
	}
	names_free(&names);
}

/* Returns whether perf finished the file, and the file still has its end. */
static bool read_main_file(struct importer *im, int fd, const struct perf_header *header)
{
	uint64_t size = size_of(fd), start = PERF_PIPE_HEADER_BYTES, end = size;
	bool finished = true;

	im->result->file_bytes = size;
	if (header->size != PERF_PIPE_HEADER_BYTES) {
		start = header->data.offset;
		finished = header->data.size && start <= size && header->data.size <= size - start;
		end = finished ? start + header->data.size : size;
		im->result->damaged_parts +=
			!catalog_read_header(&im->catalog, fd, header) && finished;
	}
	read_records(im, fd, start, end);
	return finished;
}

/* Unless perf could ask the kernel, a LOST record does not say which event lost. */
static void settle_losses(const struct importer *im, struct cpu_stream *stream)
{
	const struct event_list *events = &im->catalog.meta.events;
	size_t sampled = 0;

	array_for_each (e, events)
		sampled += e->role == ROLE_SAMPLES;
	for (size_t i = 0; im->ring_lost && stream->cpu == STREAM_NO_CPU && i < events->len; i++) {
		const struct event *e = &events->items[i];
		size_t index = entry_of(stream, i);

		if (e->role == ROLE_SAMPLES && !(e->attr.read_format & READ_FORMAT_LOST))
			stream->ledger.entries.items[index].lost =
				sampled == 1 ? im->ring_lost : UNKNOWN;
	}
}

static void finish_stream(struct importer *im, struct cpu_stream *stream)
{
	settle_losses(im, stream);
	stream->ledger.final = true;
	file_writer_put(&im->out, CHUNK_LEDGER, stream->cpu, ledger_chunk_schema, &stream->ledger);
	schema_free(ledger_chunk_schema, &stream->ledger);
	map_free(&stream->entries);
	array_free(&stream->throttled_since);
	free(stream);
}

static void finish(struct importer *im, bool finished)
{
	struct meta *meta = &im->catalog.meta;
	struct status status = { .now.time = im->last_time, .finished = finished };

	spool_finish(&im->spool);
	stream_of(im, STREAM_NO_CPU);
	map_for_each (slot, &im->streams)
		finish_stream(im, slot->ptr);
	note_damage(im, im->strays);
	im->result->damaged_parts += im->catalog.refused > 0;
	catalog_name_events(&im->catalog);
	meta->imported = true;
	meta->target = xstrdup("recorded by perf");
	meta->command = meta->invocation ? xstrdup(meta->invocation) : NULL;
	meta->start.time = im->first_time;
	file_writer_put(&im->out, CHUNK_META, STREAM_NO_CPU, meta_schema, meta);
	status.chunks = im->out.chunks;
	file_writer_put(&im->out, CHUNK_STATUS, STREAM_NO_CPU, status_schema, &status);
}

/* Returns a new descriptor for the file that has the header, or -1 if this is no perf.data. */
static int open_header(int fd, struct perf_header *header)
{
	int main_fd = openat(fd, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (main_fd < 0)
		main_fd = dup(fd);
	*header = (struct perf_header){ 0 };
	if (main_fd >= 0 && file_read_at(main_fd, header, sizeof(*header), 0) >= 8 &&
	    (!memcmp(header->magic, PERF_MAGIC, 8) ||
	     !memcmp(header->magic, PERF_MAGIC_SWAPPED, 8)))
		return main_fd;
	if (main_fd >= 0)
		close(main_fd);
	return -1;
}

bool perf_data_recognise(int fd)
{
	struct perf_header header;
	int main_fd = open_header(fd, &header);

	return main_fd >= 0 && !close(main_fd);
}

static int no_room(const char *name, int code, struct error *err)
{
	return fail(err, "cannot convert '%s' in %s: %s. Set TMPDIR to a place with room.", name,
		    file_temp_dir(), strerror(-code));
}

static int check_header(const struct perf_header *header, int fd, const char *name,
			struct error *err)
{
	struct stat st;

	if (memcmp(header->magic, PERF_MAGIC, 8) != 0)
		return fail(err,
			    "'%s' is from a big-endian machine, and umrec reads only little-endian "
			    "files.",
			    name);
	if (header->size != PERF_PIPE_HEADER_BYTES &&
	    (header->features[0] >> FEATURE_DIR_FORMAT & 1) && !fstat(fd, &st) &&
	    !S_ISDIR(st.st_mode))
		return fail(err,
			    "'%s' is only the header of what `perf record --threads` wrote. Name "
			    "its directory.",
			    name);
	return 0;
}

static void warn_of_skipped(const struct importer *im, const char *name)
{
	const struct catalog *c = &im->catalog;
	bool samples_aux = false;

	array_for_each (e, &c->meta.events)
		samples_aux |= !!(e->attr.sample_type & PERF_SAMPLE_AUX);
	if (im->skipped_members)
		warning("'%s' has a group that its leader samples (:S), and %s counts of members "
			"with other fields than the leader's are left out. perf shows them.",
			name, format_count(im->skipped_members).text);
	if (c->aux_bytes || samples_aux)
		warning("'%s' has %s%sAUX data, such as Intel PT or Arm SPE, which umrec does not "
			"decode. To turn it into samples, run `perf inject --itrace`.",
			name, c->aux_bytes ? format_file_size(c->aux_bytes).text : "",
			c->aux_bytes ? " of " : "");
	if (c->refused_formats)
		warning("'%s' has more than 2 MiB of tracepoint formats, so the fields of %zu "
			"tracepoints are shown as raw bytes. Record fewer at once.",
			name, c->refused_formats);
}

static int convert(struct importer *im, int fd, const char *name, struct error *err)
{
	struct perf_header header;
	int main_fd = open_header(fd, &header);
	bool finished;

	if (main_fd < 0)
		return fail(err, "'%s' changed while it was being read. Try again.", name);
	if (check_header(&header, fd, name, err)) {
		close(main_fd);
		return -1;
	}
	finished = read_main_file(im, main_fd, &header);
	close(main_fd);
	read_ring_files(im, fd);
	finish(im, finished);
	progress_clear();
	im->result->read_bytes = im->limits.file_bytes;
	if (limits_check(&im->limits, name, err))
		return -1;
	warn_of_skipped(im, name);
	if (!im->catalog.meta.events.len)
		return fail(err,
			    "'%s' is a perf.data file that is cut or damaged before its list of "
			    "events, so nothing in it can be read.",
			    name);
	return im->out.error ? no_room(name, im->out.error, err) : 0;
}

int perf_data_import(int fd, const char *name, struct import *result, struct error *err)
{
	struct importer im = { .file_cpu = STREAM_NO_CPU, .result = result };
	int rc;

	*result = (struct import){ .fd = file_open_temp() };
	if (result->fd < 0)
		return no_room(name, result->fd, err);
	limits_init(&im.limits);
	im.catalog.limits = &im.limits;
	file_writer_init(&im.out, result->fd, 0, 0);
	rc = convert(&im, fd, name, err);
	file_writer_fini(&im.out);
	catalog_free(&im.catalog);
	map_free(&im.streams);
	map_free(&im.group_counts);
	buffer_free(&im.member);
	free(im.layouts);
	free(im.stored_layouts);
	if (rc)
		close(result->fd);
	return rc;
}
