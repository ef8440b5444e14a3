#include "selftest/programs/gpu/nvtx.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

/* These numbers and layouts are NVTX's interface for tools, as nvtxTypes.h gives it. */
#define NVTX_VERSION 3
#define EXPORT_CALLBACKS 1
#define EXPORT_VERSION 3
#define MODULE_CORE 1
#define CORE_RANGE_PUSH_A 9
#define CORE_RANGE_POP 11
#define MOST_FUNCTIONS 16

/* Each size counts the unused entry 0. A tool may fill in every module, so all of them exist. */
static const unsigned int module_sizes[] = { 0, 16, 9, 15, 7, 16, 7 };

typedef void (*nvtx_function)(void);

static nvtx_function functions[ARRAY_LEN(module_sizes)][MOST_FUNCTIONS];

static int get_function_table(unsigned int module, nvtx_function ***table, unsigned int *size)
{
	static nvtx_function *tables[ARRAY_LEN(module_sizes)][MOST_FUNCTIONS + 1];

	if (!module || module >= ARRAY_LEN(module_sizes))
		return 0;
	for (unsigned int id = 1; id < module_sizes[module]; id++)
		tables[module][id] = &functions[module][id];
	if (table)
		*table = tables[module];
	if (size)
		*size = module_sizes[module];
	return 1;
}

static void take_tool_version(uint32_t version)
{
	(void)version;
}

static const void *get_export_table(uint32_t id)
{
	static const struct {
		size_t size;
		__typeof__(get_function_table) *get_function_table;
	} callbacks = { sizeof(callbacks), get_function_table };
	static const struct {
		size_t size;
		uint32_t version, reserved;
		__typeof__(take_tool_version) *take_tool_version;
	} version = { sizeof(version), NVTX_VERSION, 0, take_tool_version };

	if (id == EXPORT_CALLBACKS)
		return &callbacks;
	return id == EXPORT_VERSION ? &version : NULL;
}

static nvtx_function core_function(int id)
{
	static bool has_started, has_tool;

	if (!has_started) {
		const char *path = getenv("NVTX_INJECTION64_PATH");
		void *tool = path ? dlopen(path, RTLD_LAZY) : NULL;
		int (*start)(__typeof__(get_export_table) *) =
			tool ? (__typeof__(start))dlsym(tool, "InitializeInjectionNvtx2") : NULL;

		has_started = true;
		has_tool = start && start(get_export_table);
	}
	return has_tool ? functions[MODULE_CORE][id] : NULL;
}

void nvtx_push(const char *name)
{
	int (*push)(const char *) = (int (*)(const char *))core_function(CORE_RANGE_PUSH_A);

	if (push)
		push(name);
}

void nvtx_pop(void)
{
	int (*pop)(void) = (int (*)(void))core_function(CORE_RANGE_POP);

	if (pop)
		pop();
}
