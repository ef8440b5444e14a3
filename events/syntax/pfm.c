#include "events/syntax/pfm.h"

#if __has_include(<perfmon/pfmlib.h>)
#include <dlfcn.h>
#include <perfmon/pfmlib.h>

#include "base/alloc.h"

/* pfm_perf_encode_arg_t, whose header brings a second struct perf_event_attr with it. */
struct encoding {
	struct perf_event_attr *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

#define FIND(library, function) ((__typeof__(&(function)))dlsym(library, #function))

/* Not linked, because relocating its tables would slow every start. It stays loaded. */
static void *load(void)
{
	void *library = dlopen("libpfm.so.4", RTLD_LAZY);

	return library && FIND(library, pfm_initialize)() == PFM_SUCCESS ? library : NULL;
}

bool pfm_encode(const char *name, struct perf_event_attr *attr)
{
	/* The library's attribute may be larger than ours. */
	struct perf_event_attr found[4] = { { .size = sizeof(*attr) } };
	struct encoding encoding = { .attr = found, .size = sizeof(encoding) };
	void *library = load();

	if (!library || FIND(library, pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3,
								 PFM_OS_PERF_EVENT, &encoding))
		return false;
	attr->type = found->type;
	attr->config = found->config;
	attr->config1 = found->config1;
	attr->config2 = found->config2;
	return true;
}

static void list_event(void *library, int index, void (*take)(void *, const char *, const char *),
		       void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_masks = false;

	if (FIND(library, pfm_get_event_info)(index, PFM_OS_NONE, &event))
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		char *name;

		if (FIND(library, pfm_get_event_attr_info)(index, i, PFM_OS_NONE, &mask) ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		name = xasprintf("%s.%s", event.name, mask.name);
		take(context, name, mask.desc);
		free(name);
		has_masks = true;
	}
	if (!has_masks)
		take(context, event.name, event.desc);
}

bool pfm_list(void (*take)(void *context, const char *name, const char *about), void *context)
{
	void *library = load();

	/* The installed library may know more PMUs than its header did. */
	for (int pmu = 0; library && pmu < 4 * PFM_PMU_MAX; pmu++) {
		pfm_pmu_info_t info = { .size = sizeof(info) };

		if (FIND(library, pfm_get_pmu_info)(pmu, &info) || !info.is_present ||
		    info.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int i = info.first_event; i >= 0; i = FIND(library, pfm_get_event_next)(i))
			list_event(library, i, take, context);
	}
	return library != NULL;
}
#else
bool pfm_encode(const char *name, struct perf_event_attr *attr)
{
	(void)name;
	(void)attr;
	return false;
}

bool pfm_list(void (*take)(void *context, const char *name, const char *about), void *context)
{
	(void)take;
	(void)context;
	return false;
}
#endif
