#include "events/sideband.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"

/* Word positions in a mapping record. MMAP has its name where MMAP2 has the file's identity. */
enum {
	TASK_AT = 1,
	START_AT,
	LEN_AT,
	OFFSET_AT,
	FILE_AT,
	INODE_AT,
	PROT_AT = FILE_AT + 3,
	PATH_AT,
};

struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text out = { "" };

	for (size_t i = 0; i < id->len; i++)
		snprintf(out.text + 2 * i, 3, "%02x", id->bytes[i]);
	return out;
}

static const char *name_at(const struct perf_event_header *record, size_t word)
{
	const char *name = (const char *)record + word * 8;

	return word * 8 < record->size && memchr(name, 0, record->size - word * 8) ? name : NULL;
}

static void parse_mmap2(const struct perf_event_header *record, struct sideband *out)
{
	const record_word *words = (const record_word *)record;
	const uint8_t *file = (const uint8_t *)&words[FILE_AT];

	out->prot = (uint32_t)words[PROT_AT];
	out->flags = words[PROT_AT] >> 32;
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		out->build_id.len = MIN(file[0], BUILD_ID_MAX);
		memcpy(out->build_id.bytes, file + 4, out->build_id.len);
	} else {
		out->major = (uint32_t)words[FILE_AT];
		out->minor = words[FILE_AT] >> 32;
		out->inode = words[INODE_AT];
	}
}

static bool parse_mapping(const struct perf_event_header *record, struct sideband *out)
{
	out->name = name_at(record, record->type == PERF_RECORD_MMAP ? FILE_AT : PATH_AT);
	if (!out->name)
		return false;
	out->type = PERF_RECORD_MMAP2;
	out->kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	out->start = record_field(record, START_AT);
	out->len = record_field(record, LEN_AT);
	out->offset = record_field(record, OFFSET_AT);
	if (record->type == PERF_RECORD_MMAP2)
		parse_mmap2(record, out);
	else
		out->prot = PROT_READ | (record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
	return true;
}

bool sideband_parse(const struct perf_event_header *record, struct sideband *out)
{
	uint64_t first = record_field(record, TASK_AT), second = record_field(record, TASK_AT + 1);

	*out = (struct sideband){ .type = record->type,
				  .pid = (uint32_t)first,
				  .tid = first >> 32 };
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return parse_mapping(record, out);
	case PERF_RECORD_COMM:
		out->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
		out->name = name_at(record, TASK_AT + 1);
		return out->name != NULL;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->parent_pid = first >> 32;
		out->tid = (uint32_t)second;
		out->parent_tid = second >> 32;
		out->happened = record_field(record, TASK_AT + 2);
		return record->size >= 24;
	default:
		return false;
	}
}

static uint64_t pair(uint32_t low, uint32_t high)
{
	return low | (uint64_t)high << 32;
}

/* Returns the number of words that the name takes. */
static size_t put_name(record_word *at, const char *name)
{
	size_t len = strnlen(name, PATH_MAX - 1);

	at[len / 8] = 0;
	memcpy(at, name, len);
	return len / 8 + 1;
}

static size_t build_mapping(const struct sideband *in, record_word *out, uint16_t *misc)
{
	*misc = in->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	if (!(in->prot & PROT_EXEC))
		*misc |= PERF_RECORD_MISC_MMAP_DATA;
	out[START_AT] = in->start;
	out[LEN_AT] = in->len;
	out[OFFSET_AT] = in->offset;
	out[FILE_AT] = pair(in->major, in->minor);
	out[INODE_AT] = in->inode;
	out[INODE_AT + 1] = 0;
	if (in->build_id.len) {
		*misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		out[FILE_AT] = in->build_id.len;
		memcpy((uint8_t *)&out[FILE_AT] + 4, in->build_id.bytes, BUILD_ID_MAX);
	}
	out[PROT_AT] = pair(in->prot, in->flags);
	return PATH_AT + put_name(&out[PATH_AT], in->name);
}

const struct perf_event_header *sideband_build(const struct sideband *in,
					       const struct sample_layout *layout, uint64_t time,
					       record_word *out)
{
	struct perf_event_header header = { .type = in->type };
	size_t words = TASK_AT + 1;

	out[TASK_AT] = pair(in->pid, in->tid);
	if (in->type == PERF_RECORD_MMAP2) {
		words = build_mapping(in, out, &header.misc);
	} else if (in->type == PERF_RECORD_COMM) {
		header.misc = in->exec ? PERF_RECORD_MISC_COMM_EXEC : 0;
		words += put_name(&out[words], in->name);
	} else {
		out[TASK_AT] = pair(in->pid, in->parent_pid);
		out[words++] = pair(in->tid, in->parent_tid);
		out[words++] = in->happened ? in->happened : time;
	}
	memset(&out[words], 0, layout->trailer_words * sizeof(*out));
	words += layout->trailer_words;
	if (layout->trailer_tid)
		out[words - layout->trailer_tid] = pair(in->pid, in->tid);
	if (layout->trailer_time)
		out[words - layout->trailer_time] = time;
	header.size = words * 8;
	memcpy(out, &header, sizeof(header));
	return (const struct perf_event_header *)out;
}

enum mapping_kind mapping_kind_of(const char *path)
{
	static const struct {
		const char *start;
		enum mapping_kind kind;
	} prefixes[] = {
		{ "//anon", MAPPING_ANONYMOUS },
		{ "[heap", MAPPING_ANONYMOUS },
		{ "[stack", MAPPING_ANONYMOUS },
		{ "[anon:", MAPPING_ANONYMOUS },
		{ "/anon_hugepage", MAPPING_ANONYMOUS },
		{ "/dev/zero", MAPPING_SHARED },
		{ "/dev/shm/", MAPPING_SHARED },
		{ "/memfd:", MAPPING_SHARED },
		{ "/SYSV", MAPPING_SHARED },
		{ "[anon_shmem:", MAPPING_SHARED },
		{ "/", MAPPING_FILE },
	};

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
		if (!strncmp(path, prefixes[i].start, strlen(prefixes[i].start)))
			return prefixes[i].kind;
	}
	return MAPPING_SPECIAL;
}

const char *mapping_kind_name(enum mapping_kind kind)
{
	static const char *const names[] = { "anonymous", "file", "shared", "special" };

	return names[kind];
}

const char *mapping_title(const char *path)
{
	if (!strcmp(path, "/dev/zero (deleted)"))
		return "[shared memory]";
	if (!strcmp(path, "/anon_hugepage (deleted)"))
		return "[huge pages]";
	return strncmp(path, "/SYSV", 5) ? path : "[System V shared memory]";
}
