#include "read/passes/gpu/names.h"

#include "base/alloc.h"

#define NAME_OF(number, ...)                                                                       \
	({                                                                                         \
		static const char *const names[] = { __VA_ARGS__ };                                \
		names[(number) < ARRAY_LEN(names) ? (number) : 0];                                 \
	})

const char *um_kind_name(uint64_t kind)
{
	return NAME_OF(kind, "unknown", "htod", "dtoh", "cpu_fault", "gpu_fault", "thrashing",
		       "throttling", "remote_map", "dtod");
}

const char *um_cause_name(uint64_t cause)
{
	return NAME_OF(cause, "unknown", "user_prefetch", "demand", "driver_prefetch", "eviction",
		       "access_counters");
}

const char *um_access_name(uint64_t access)
{
	return NAME_OF(access, "unknown", "read", "write", "atomic", "prefetch");
}

const char *um_remote_cause_name(uint64_t cause)
{
	return NAME_OF(cause, "unknown", "coherence", "thrashing", "policy", "out_of_memory",
		       "eviction");
}

const char *copy_kind_name(uint64_t kind)
{
	return NAME_OF(kind, "unknown", "htod", "dtoh", "htoa", "atoh", "atoa", "atod", "dtoa",
		       "dtod", "htoh", "ptop");
}

const char *copy_label(uint64_t kind)
{
	return NAME_OF(kind, "copy unknown", "copy htod", "copy dtoh", "copy htoa", "copy atoh",
		       "copy atoa", "copy atod", "copy dtoa", "copy dtod", "copy htoh",
		       "copy ptop");
}

const char *gpu_memory_name(uint64_t kind)
{
	return NAME_OF(kind, "unknown", "pageable", "pinned", "device", "array", "managed",
		       "device_static", "managed_static");
}

const char *sync_kind_name(uint64_t kind)
{
	return NAME_OF(kind, "unknown", "event", "stream_wait_event", "stream", "context");
}

/* The driver's own suffixes, such as _v2, are a part of its functions' names. */
size_t cuda_call_name_len(const char *name)
{
	const char *suffix = strrchr(name, '_');
	size_t digits = suffix && suffix[1] == 'v' ? strspn(suffix + 2, "0123456789") : 0;

	return digits >= 4 && !suffix[2 + digits] ? (size_t)(suffix - name) : strlen(name);
}

const char *advice_name(uint64_t advice)
{
	if (advice == ADVICE_DISCARD)
		return "discard";
	return NAME_OF(advice, "unknown", "set_read_mostly", "unset_read_mostly",
		       "set_preferred_location", "unset_preferred_location", "set_accessed_by",
		       "unset_accessed_by");
}

const char *gpu_counter_name(size_t index)
{
	return NAME_OF(index, "unknown", "busy_percent", "memory_busy_percent", "memory_used_bytes",
		       "sm_mhz", "memory_mhz", "pcie_tx_bytes_per_s", "pcie_rx_bytes_per_s");
}

const char *gpu_record_name(const struct client_record *r)
{
	switch (r->type) {
	case CLIENT_UM:
		return um_kind_name(r->um.kind);
	case CLIENT_KERNEL:
		return "kernel";
	case CLIENT_COPY:
		return "copy";
	case CLIENT_ADVICE:
		return r->advice.advice ? "advise" : "prefetch";
	case CLIENT_GPU_COUNTERS:
		return "counters";
	case CLIENT_CUDA_CALL:
		return "call";
	case CLIENT_LAUNCH:
		return "launch";
	case CLIENT_MEMSET:
		return "memset";
	case CLIENT_SYNC:
		return "sync";
	case CLIENT_GPU_MEMORY:
		return r->memory.frees ? "memory_free" : "memory_alloc";
	case CLIENT_GPU_DEVICE:
		return "device";
	default:
		return "driver";
	}
}
