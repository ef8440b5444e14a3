/* Demangling, the stubs and rules of this very program, and the unwinder on made-up stacks. */
#include "tests/unit/support.h"

#include "read/passes/objects/sites.h"
#include "symbols/demangle.h"
#include "symbols/plt.h"
#include "symbols/rules.h"
#include "symbols/unwind.h"

static void symbols_are_demangled(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN4shop4Cart4fillEl", "shop::Cart::fill(long)" },
		{ "_Znwm@@GLIBCXX_3.4", "operator new(unsigned long)" },
		{ "_Znwm@plt", "operator new(unsigned long)@plt" },
		{ "_ZN3app10build_list17h0123456789abcdefE", "app::build_list" },
		{ "_ZN3app10build_list17h0123456789abcdefE.llvm.123", "app::build_list" },
		{ "_RNvCs1234_3app10build_list", "app::build_list" },
		{ "_Rename", "_Rename" },
		{ "_Z9short", "_Z9short" },
		{ "free@GLIBC_2.2.5", "free" },
	};
	char plain[64];

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		demangle(cases[i][0], plain, sizeof(plain));
		assert_string_equal(plain, cases[i][1]);
	}
	demangle(cases[0][0], plain, 8);
	assert_string_equal(plain, "shop::C");
}

static void only_parameters_are_cut_from_a_name(void **state)
{
	static const char *const cases[][2] = {
		{ "app::(anonymous namespace)::touch", "(char volatile*)" },
		{ "f(int)::{lambda()#1}::operator()", "() const" },
		{ "g", "(void (*)(int)) [clone .cold]" },
		{ "Less::operator()", "" },
		{ "(anonymous namespace)::inlined", "" },
		{ "main.(*walker).middle", "" },
		{ "<fn(u8) as app::Step>::run", "" },
		{ "JS:*fill (native)", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		char *whole = xasprintf("%s%s", cases[i][0], cases[i][1]);

		assert_int_equal(function_name_len(whole), strlen(cases[i][0]));
		free(whole);
	}
}

static void wrappers_are_matched_by_whole_names(void **state)
{
	static const char *const wrappers[] = {
		"tc_malloc",
		"mi_heap_zalloc_aligned",
		"je_mallocx",
		"palloc0",
		"av_mallocz",
		"sqlite3DbMallocRawNN",
		"cudaMallocManaged",
		"cudaMemcpyAsync",
		"ggc_internal_alloc(unsigned long)",
		"operator new[](unsigned long)",
		"alloc::raw_vec::finish_grow",
		"<alloc::raw_vec::RawVecInner>::finish_grow",
		"<alloc::vec::Vec<T> as core::clone::Clone>::clone",
		"<u8 as alloc::vec::spec_from_elem::SpecFromElem>::from_elem",
	};
	static const char *const sites[] = {
		"tc_parse",
		"mi_init",
		"je_suis",
		"pallocate",
		"av_allocate_rows",
		"cudaSolve",
		"cuMemo",
		"core::Engine::load(int)",
		"alloc::Table::grow()",
		"cudaMallocGrid(int)",
		"<app::Grid as core::clone::Clone>::clone",
		"<alloc::vec::Vec<u8> as app::Fill>::fill_up",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(wrappers); i++)
		assert_string_equal(
			is_allocator_wrapper(wrappers[i], NULL, NULL) ? "" : wrappers[i], "");
	for (size_t i = 0; i < ARRAY_LEN(sites); i++)
		assert_string_equal(is_allocator_wrapper(sites[i], NULL, NULL) ? sites[i] : "", "");
	assert_false(is_allocator_wrapper("core::load", "/src/engine.cc", NULL));
}

struct walk {
	const struct cfi_rule *rules[3];
	uint64_t ips[8];
	size_t count;
};

static const struct cfi_rule *take(void *walk, uint64_t ip, bool is_return)
{
	struct walk *w = walk;

	assert_int_equal(is_return, w->count > 0);
	w->ips[w->count] = ip;
	return w->count++ < ARRAY_LEN(w->rules) ? w->rules[w->count - 1] : NULL;
}

static void the_unwinder_says_why_it_stopped(void **state)
{
	const uint64_t stack[] = { 0, 0x1020, 0xa, 0, 0, 0xb };
	struct cfi_rule *leaf =
		cfi_rule_expand(&(struct simple_rule){ .base_offset = 24, .bp_offset = -16 });
	struct cfi_rule *last = cfi_rule_expand(&(struct simple_rule){ .is_outermost = true });
	struct stack_dump dump = { arch_regs_find("x86_64"),
				   0,
				   (record_word[]){ 0, 0x1000, 0x9 },
				   false,
				   stack,
				   sizeof(stack) };
	const struct walk whole = { { leaf, &frame_pointer_rule, last } };
	struct walk w = whole;

	(void)state;
	assert_int_equal(unwind_stack(&dump, 8, take, &w), UNWIND_WHOLE);
	assert_memory_equal(w.ips, ((uint64_t[]){ 0x9, 0xa, 0xb, 0 }), 32);
	w = whole;
	assert_int_equal(unwind_stack(&dump, 2, take, &w), UNWIND_TOO_DEEP);
	w = (struct walk){ { leaf } };
	assert_int_equal(unwind_stack(&dump, 8, take, &w), UNWIND_NO_RULE);
	w = whole;
	dump.stack_len -= 8;
	assert_int_equal(unwind_stack(&dump, 8, take, &w), UNWIND_OUT_OF_STACK);
	free(leaf);
	free(last);
}

static void a_signed_return_address_loses_its_signature(void **state)
{
	const uint64_t stack[] = { 0, 0x002daaaaaaaa1234 };
	struct stack_dump dump = { arch_regs_find("aarch64"),
				   0,
				   (record_word[]){ 0x1000, 0x1000, 0x9 },
				   false,
				   stack,
				   sizeof(stack) };
	struct walk w = { { &frame_pointer_rule } };

	(void)state;
	unwind_stack(&dump, 8, take, &w);
	assert_int_equal(w.ips[1], 0xaaaaaaaa1234);
}

static struct simple_rule simple_at(struct function_index *index, uint64_t offset, bool *is_simple)
{
	struct cfi_rule *rule = rule_find(index, offset);
	struct simple_rule simple = { 0 };

	*is_simple = rule && cfi_rule_simplify(rule, &simple);
	free(rule);
	return simple;
}

static void a_simple_rule_holds_throughout_its_range(void **state)
{
	struct function_index index = { binary_open("/proc/self/exe") };
	const struct address_range *code = index.binary->segments.items;
	size_t count = 0, simple_count = 0;

	(void)state;
	for (uint64_t at = code->start; at < code->end && count < 3000; at += 37, count++) {
		bool is_simple;
		struct simple_rule rule = simple_at(&index, at, &is_simple);
		const uint64_t edges[] = { rule.start, rule.end - 1 };

		simple_count += is_simple;
		for (size_t i = 0; i < 2 && is_simple && rule.end - rule.start < 4096; i++) {
			struct simple_rule edge = simple_at(&index, edges[i], &is_simple);

			assert_true(is_simple && rule.start <= at && at < rule.end);
			assert_true(edge.base_offset == rule.base_offset &&
				    edge.base_is_bp == rule.base_is_bp &&
				    edge.bp_offset == rule.bp_offset);
		}
	}
	assert_true(index.binary->header.e_machine != EM_X86_64 || simple_count > count * 9 / 10);
	function_index_free(&index);
	binary_close(index.binary);
}

static void check_stub(void *index, const struct plt_stub *stub)
{
	struct function f;

	if (!stub->symbol || strcmp(stub->symbol, "elf_begin") != 0)
		return;
	assert_true(function_find(index, stub->start + 1, &f));
	assert_string_equal(f.name, "elf_begin@plt");
}

static void a_stub_is_named_after_its_function(void **state)
{
	struct function_index index = { binary_open("/proc/self/exe") };

	(void)state;
	plt_list_stubs(index.binary, check_stub, &index);
	assert_true(index.has_stubs);
	function_index_free(&index);
	binary_close(index.binary);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_demangled),
		cmocka_unit_test(only_parameters_are_cut_from_a_name),
		cmocka_unit_test(wrappers_are_matched_by_whole_names),
		cmocka_unit_test(the_unwinder_says_why_it_stopped),
		cmocka_unit_test(a_signed_return_address_loses_its_signature),
		cmocka_unit_test(a_simple_rule_holds_throughout_its_range),
		cmocka_unit_test(a_stub_is_named_after_its_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
