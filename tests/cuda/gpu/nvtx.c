/* CUPTI's side of NVTX. It demands that the program's tables look like those of the real headers.
 */
#include <nvtx3/nvToolsExt.h>
#include <string.h>
#include <unistd.h>

#include "tests/cuda/gpu/gpu.h"

static uint32_t open_ids[8], depth, last_id;

static int put_marker(CUpti_ActivityFlag flag, uint32_t id, const char *name)
{
	CUpti_ActivityMarker2 r = {
		CUPTI_ACTIVITY_KIND_MARKER,   flag,	   double_now(false), id,
		CUPTI_ACTIVITY_OBJECT_THREAD, .name = name
	};

	r.objectId.pt.processId = getpid();
	r.objectId.pt.threadId = gettid();
	double_put(&r, sizeof(r));
	return (int)depth;
}

static int push(const char *name)
{
	demand(depth < sizeof(open_ids) / sizeof(*open_ids), "the ranges are nested too deeply");
	open_ids[depth++] = ++last_id;
	return put_marker(CUPTI_ACTIVITY_FLAG_MARKER_START, last_id, strdup(name));
}

static int pop(void)
{
	demand(depth, "a range was popped that was never pushed");
	return put_marker(CUPTI_ACTIVITY_FLAG_MARKER_END, open_ids[--depth], NULL);
}

static void wrong_entry(void)
{
	give_up("the program called an NVTX function that it did not mean");
}

static NvtxFunctionTable fill_module(const NvtxExportTableCallbacks *callbacks, int module)
{
	NvtxFunctionTable table, real_table;
	unsigned int size, real_size;

	NVTX_VERSIONED_IDENTIFIER(nvtxEtiGetModuleFunctionTable)(module, &real_table, &real_size);
	demand(callbacks->GetModuleFunctionTable(module, &table, &size) && size == real_size,
	       "an NVTX module has another size in the headers");
	for (unsigned int id = 0; id <= size; id++) {
		demand(!table[id] == !real_table[id],
		       "an NVTX table has other entries in the headers");
		if (table[id])
			*table[id] = wrong_entry;
	}
	return table;
}

int take_nvtx(void *export_table)
{
	NvtxGetExportTableFunc_t get = (NvtxGetExportTableFunc_t)export_table;
	const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
	const NvtxExportTableVersionInfo *version = get(NVTX_ETID_VERSIONINFO);
	NvtxFunctionTable core;

	demand(callbacks->struct_size == sizeof(*callbacks) &&
		       version->struct_size == sizeof(*version) && version->version == NVTX_VERSION,
	       "NVTX's export tables differ from the headers");
	version->SetInjectionNvtxVersion(NVTX_VERSION);
	for (int module = NVTX_CB_MODULE_CUDA; module < NVTX_CB_MODULE_SIZE; module++)
		fill_module(callbacks, module);
	core = fill_module(callbacks, NVTX_CB_MODULE_CORE);
	*core[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
	*core[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
	return 1;
}
