#include "symbols/rules.h"

/* The code at a program's entry point is short, and so is what precedes a frame's set-up. */
#define MAX_ENTRY_BYTES 128
#define MAX_PROLOGUE_BYTES 32

/* Instructions of x86-64. */
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define PUSH_BP "\x55"
#define MOV_SP_TO_BP "\x48\x89\xe5"
#define RET "\xc3"

static bool code_is(const struct binary *b, uint64_t address, const char *bytes)
{
	const uint8_t *code = binary_code(b, address, strlen(bytes));

	return code && !memcmp(code, bytes, strlen(bytes));
}

static uint64_t past_endbr(const struct binary *b, uint64_t address)
{
	return address + (code_is(b, address, ENDBR64) ? strlen(ENDBR64) : 0);
}

/* The rule for one instruction, before which its function has pushed @bytes. */
static struct cfi_rule *pushed(uint64_t address, int32_t bytes)
{
	return cfi_rule_expand(
		&(struct simple_rule){ address, address + 1, .base_offset = bytes + 8 });
}

static struct cfi_rule *by_frame_pointer(uint64_t address)
{
	return xmemdup(&(struct cfi_rule){ .follows_frame_pointer = true,
					   .start = address,
					   .end = address + 1 },
		       sizeof(struct cfi_rule));
}

/* Go's .debug_frame does not mark the outermost frame, nor code that moves to another stack. */
static struct cfi_rule *go_rule(const struct go_place *go)
{
	if (go->frame_bytes < 0 || (go->switches_stacks && !go->is_outermost))
		return NULL;
	return cfi_rule_expand(&(struct simple_rule){ go->start, go->end, go->is_outermost,
						      .base_offset = go->frame_bytes + 8,
						      .bp_offset = go->frame_bytes ? -16 : 0 });
}

/* A stub pushes nothing, except the 4-byte index that a lazy one pushes after its 6-byte jump. */
static struct cfi_rule *stub_rule(const struct binary *b, uint64_t stub, uint64_t address)
{
	return pushed(address, address - stub >= 11 && code_is(b, stub + 6, "\x68") ? 8 : 0);
}

/* The dynamic linker's entry and musl's have no tables. They clear bp, or pass sp on. */
static bool is_entry(struct function_index *index, uint64_t address)
{
	const struct binary *b = index->binary;
	uint64_t entry = b->header.e_entry, first = past_endbr(b, entry);

	return address - entry < MAX_ENTRY_BYTES &&
	       function_boundary_below(index, address) <= entry &&
	       (code_is(b, first, "\x31\xed") || code_is(b, first, "\x48\x31\xed") ||
		code_is(b, first, "\x48\x89\xe7"));
}

/* Even a stripped binary says where its constructors and destructors start. */
static uint64_t guess_start(struct function_index *index, uint64_t address)
{
	static const char *const lists[] = { ".init_array", ".fini_array" };
	uint64_t start = function_boundary_below(index, address);

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		const Elf_Data *data = elf_section(index->binary->elf, lists[i], NULL);

		for (size_t at = 0; data && at < data->d_size; at += 8) {
			uint64_t listed =
				input_number_at(input_of(data->d_buf, data->d_size), at, 8);

			start = listed <= address ? MAX(start, listed) : start;
		}
	}
	return start;
}

static bool has(const uint8_t *code, size_t len, const char *bytes)
{
	return memmem(code, len, bytes, strlen(bytes));
}

/*
 * In a function that has not set bp, following bp would skip callers without a sign. So bp is
 * followed only once the function has run "push %rbp; mov %rsp, %rbp". A function that shows no
 * use of the stack still has its return address on top, and any other gets no rule.
 */
static struct cfi_rule *read_prologue(const struct binary *b, uint64_t start, uint64_t address)
{
	size_t len = address - MIN(past_endbr(b, start), address);
	const uint8_t *code = binary_code(b, address - len, len + 1), *set;

	if (!code)
		return NULL;
	if (!len || code_is(b, address, RET))
		return pushed(address, 0);
	set = memmem(code, len, MOV_SP_TO_BP, strlen(MOV_SP_TO_BP));
	if (set) {
		size_t before = MIN((size_t)(set - code), MAX_PROLOGUE_BYTES);

		return has(set - before, before, PUSH_BP) ? by_frame_pointer(address) : NULL;
	}
	if (code_is(b, address - len, PUSH_BP))
		return code_is(b, address, MOV_SP_TO_BP) ? pushed(address, 8) : NULL;
	/* Any push of a register, and the two forms of "sub $n, %rsp". */
	if ((code[code[0] == 0x41] & 0xf8) == 0x50 || has(code, len, "\x48\x83\xec") ||
	    has(code, len, "\x48\x81\xec"))
		return NULL;
	return pushed(address, 0);
}

static struct cfi_rule *rule_without_tables(struct function_index *index, uint64_t address)
{
	struct function f;
	bool is_known;

	if (index->binary->header.e_machine != EM_X86_64)
		return by_frame_pointer(address);
	if (is_entry(index, address))
		return cfi_rule_expand(&(struct simple_rule){ address, address + 1, true });
	is_known = function_find(index, address, &f);
	return read_prologue(index->binary, is_known ? f.start : guess_start(index, address),
			     address);
}

static struct cfi_rule *rule_at(struct function_index *index, uint64_t address)
{
	struct binary *b = index->binary;
	bool is_x86 = b->header.e_machine == EM_X86_64;
	struct cfi_rule *rule;
	struct go_place go;
	struct function f;

	if (is_x86 && function_find_go(index, address, &go))
		return go_rule(&go);
	/* Linkers describe their stubs by an expression that is not simple, or not at all. */
	if (is_x86 && function_find_stub(index, address, &f))
		return stub_rule(b, f.start, address);
	rule = cfi_rule_find(b->eh_frame, address);
	/* Opening the DWARF of a debug package is slow, and it seldom has this section. */
	if (!rule && (elf_section(b->elf, ".debug_frame", NULL) ||
		      elf_section(b->elf, ".zdebug_frame", NULL) ||
		      (b->debug && elf_section(b->debug->elf, ".debug_frame", NULL))))
		rule = cfi_rule_find(dwarf_getcfi(binary_dwarf(b)), address);
	return rule ? rule : rule_without_tables(index, address);
}

struct cfi_rule *rule_find(struct function_index *index, uint64_t offset)
{
	struct cfi_rule *rule;
	uint64_t address;

	if (!binary_address(index->binary, offset, &address))
		return NULL;
	rule = rule_at(index, address);
	if (rule) {
		rule->start += offset - address;
		rule->end += offset - address;
	}
	return rule;
}
