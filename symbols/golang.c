/* The layouts are those of pcHeader, moduledata and _func in Go's runtime package. */
#include "symbols/golang.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MODULE_TEXT_AT (22 * 8)

/* Where a function's record has its members. Those of version 1.20 end four bytes later. */
enum {
	NAME_AT = 4,
	FRAME_TABLE_AT = 16,
	FILE_TABLE_AT = 20,
	LINE_TABLE_AT = 24,
	TABLE_COUNT_AT = 28,
	UNIT_AT = 32,
	FLAGS_AT = 37,
	INLINE_TABLE_AT = 48,
};

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
};

/* Recent linkers leave the start of the text out of the table, but the runtime's module has it. */
static uint64_t text_of_module(Elf *elf, uint64_t table, uint64_t names)
{
	const uint64_t first_members[] = { table, names };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf_Data *data =
			gelf_getshdr(section, &header) && (header.sh_flags & SHF_WRITE)
				? elf_rawdata(section, NULL)
				: NULL;
		const uint8_t *module = data && data->d_buf
						? memmem(data->d_buf, data->d_size, first_members,
							 sizeof(first_members))
						: NULL;

		if (module)
			return input_number_at(
				(struct input){ module, (uint8_t *)data->d_buf + data->d_size },
				MODULE_TEXT_AT, 8);
	}
	return 0;
}

static bool read_header(struct go_table *t, const struct binary *b, struct input all,
			uint64_t address)
{
	struct input *parts[] = { &t->names, &t->units, &t->files, &t->values, &t->functions };
	struct input c = all;
	uint64_t magic = input_number(&c, 6), word;

	if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
		return false;
	t->has_start_lines = magic == MAGIC_1_20;
	t->quantum = input_number(&c, 1);
	word = input_number(&c, 1);
	t->count = input_number(&c, word);
	input_part(&c, word); /* the number of files */
	t->text = input_number(&c, word);
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		*parts[i] = input_from(all, input_number(&c, word));
	if ((word != 4 && word != 8) || !t->count || t->count >= input_left(&t->functions) / 8)
		return false;
	if (!t->text)
		t->text = text_of_module(b->elf, address, address + (t->names.at - all.at));
	return binary_code(b, t->text, 1);
}

struct go_table go_table_find(const struct binary *b)
{
	/* The system's linker, which cgo uses, merges the table into the last of these. */
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	bool is_go = elf_section(b->elf, ".go.buildinfo", NULL);
	struct go_table t;
	GElf_Shdr header;

	for (size_t i = 0; is_go && i < ARRAY_LEN(sections); i++) {
		const Elf_Data *data = elf_section(b->elf, sections[i], &header);

		for (size_t at = 0; data && at < data->d_size; at += 4) {
			if (read_header(&t, b, input_from(input_of(data->d_buf, data->d_size), at),
					header.sh_addr + at))
				return t;
		}
	}
	return (struct go_table){ 0 };
}

struct query {
	const struct go_table *t;
	struct input record;
	uint64_t entry, address;
	uint64_t start, end; /* for which the last answer holds */
};

/* A table is a list of changes to a value, each with the bytes of code that it lasts for. */
static int32_t value_in(struct query *q, size_t member)
{
	uint64_t offset = input_number_at(q->record, member, 4);
	struct input c = input_from(q->t->values, offset);
	uint32_t value = -1U;

	for (q->end = q->entry; offset && input_left(&c);) {
		uint32_t change = input_varint(&c);

		if (!change && q->end != q->entry)
			break;
		value += unzigzag(change);
		q->start = q->end;
		q->end += input_varint(&c) * q->t->quantum;
		if (q->address < q->end)
			return (int32_t)value;
	}
	return -1;
}

static uint64_t entry_of(const struct go_table *t, uint64_t index)
{
	return t->text + input_number_at(t->functions, 8 * index, 4);
}

static const char *string_at(struct input strings, uint64_t offset)
{
	input_part(&strings, offset);
	return input_string(&strings);
}

static void find_line(struct query *q, struct go_place *place)
{
	int32_t file = value_in(q, FILE_TABLE_AT), line = value_in(q, LINE_TABLE_AT);
	uint64_t unit = input_number_at(q->record, UNIT_AT, 4);

	if (file < 0 || line <= 0)
		return;
	place->file = string_at(q->t->files, input_number_at(q->t->units, 4 * (unit + file), 4));
	place->line = line;
	place->is_inlined = input_number_at(q->record, TABLE_COUNT_AT, 4) > 2 &&
			    value_in(q, INLINE_TABLE_AT + (q->t->has_start_lines ? 4 : 0)) >= 0;
}

bool go_table_lookup(const struct go_table *t, uint64_t address, struct go_place *place)
{
	struct query q = { .t = t, .address = address };
	uint64_t low = 0, high = t->count, flags;

	if (!t->count || address < entry_of(t, 0) || address >= entry_of(t, t->count))
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		*(entry_of(t, middle) <= address ? &low : &high) = middle;
	}
	q.entry = entry_of(t, low);
	q.record = input_from(t->functions, input_number_at(t->functions, 8 * low + 4, 4));
	flags = input_number_at(q.record, FLAGS_AT + (t->has_start_lines ? 4 : 0), 1);
	*place = (struct go_place){
		.function = string_at(t->names, input_number_at(q.record, NAME_AT, 4)),
		.entry = q.entry,
		.is_outermost = flags & FLAG_TOP_FRAME,
		.switches_stacks = flags & FLAG_WRITES_SP,
	};
	find_line(&q, place);
	place->frame_bytes = value_in(&q, FRAME_TABLE_AT);
	place->start = q.start;
	place->end = q.end;
	return place->function;
}
