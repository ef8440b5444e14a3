#include "client/cuda/launches.h"

#include <stdlib.h>

#include "client/core/link.h"
#include "client/core/unwind.h"
#include "client/cuda/takeover.h"

#define DRIVER(name)                                                                               \
	{                                                                                          \
		CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name                         \
	}
#define RUNTIME(name)                                                                              \
	{                                                                                          \
		CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name                       \
	}

static const struct {
	CUpti_CallbackDomain domain;
	CUpti_CallbackId id;
} launchers[] = {
	DRIVER(cuLaunchKernel),
	RUNTIME(cudaLaunchKernel_v7000),
	DRIVER(cuLaunchKernel_ptsz),
	RUNTIME(cudaLaunchKernel_ptsz_v7000),
	DRIVER(cuLaunchKernelEx),
	RUNTIME(cudaLaunchKernelExC_v11060),
	DRIVER(cuLaunchKernelEx_ptsz),
	RUNTIME(cudaLaunchKernelExC_ptsz_v11060),
	DRIVER(cuGraphLaunch),
	RUNTIME(cudaGraphLaunch_v10000),
	DRIVER(cuGraphLaunch_ptsz),
	RUNTIME(cudaGraphLaunch_ptsz_v10000),
	DRIVER(cuLaunchCooperativeKernel),
	RUNTIME(cudaLaunchCooperativeKernel_v9000),
	DRIVER(cuLaunchCooperativeKernel_ptsz),
	RUNTIME(cudaLaunchCooperativeKernel_ptsz_v9000),
};

#define LAUNCHERS (sizeof(launchers) / sizeof(*launchers))

static bool wants_stacks;

/* Every callback costs the program time, and without stacks the driver's alone are enough. */
void launches_enable(CUpti_SubscriberHandle subscriber)
{
	wants_stacks = getenv(CUDA_STACKS_VARIABLE);
	for (size_t i = 0; i < LAUNCHERS; i++) {
		if (wants_stacks || launchers[i].domain == CUPTI_CB_DOMAIN_DRIVER_API)
			cupti.cuptiEnableCallback(1, subscriber, launchers[i].domain,
						  launchers[i].id);
	}
}

/* The driver's call within one of the runtime has the same correlation id, and is left out. */
static __attribute__((noinline)) void send_stack(uint32_t correlation)
{
	static THREAD_LOCAL uint32_t last_correlation;
	uint64_t frames[CLIENT_MAX_FRAMES];
	struct client_record r = { .type = CLIENT_LAUNCH,
				   .value_count = 2,
				   .frames = frames,
				   .call.correlation = correlation };

	if (correlation == last_correlation)
		return;
	last_correlation = correlation;
	r.tid = link_thread.tid;
	r.time = link_now();
	r.frame_count = unwind(&CALLER(), frames, CLIENT_MAX_FRAMES);
	link_send(&r);
}

bool launches_take(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	size_t i = 0;

	while (i < LAUNCHERS && (launchers[i].domain != domain || launchers[i].id != id))
		i++;
	if (i == LAUNCHERS)
		return false;
	if (call->callbackSite == CUPTI_API_ENTER && wants_stacks)
		send_stack(call->correlationId);
	if (call->callbackSite == CUPTI_API_EXIT && domain == CUPTI_CB_DOMAIN_DRIVER_API &&
	    !*(const CUresult *)call->functionReturnValue)
		takeover_count_launch(call->correlationId);
	return true;
}
