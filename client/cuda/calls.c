#include "client/cuda/calls.h"

#include "client/core/link.h"
#include "client/core/unwind.h"
#include "client/cuda/counters.h"
#include "client/cuda/table.h"

#define DRIVER(name) CUPTI_DRIVER_TRACE_CBID_##name

static struct id_table managed = { PTHREAD_MUTEX_INITIALIZER },
		       seen = { PTHREAD_MUTEX_INITIALIZER };

CUptiResult calls_enable(CUpti_SubscriberHandle subscriber)
{
	/* An older libcupti refuses the later ones, and its driver has no such calls. */
	static const CUpti_CallbackId optional[] = {
		DRIVER(cuMemFree_v2),
		DRIVER(cuMemAdvise),
		DRIVER(cuMemPrefetchAsync),
		DRIVER(cuMemPrefetchAsync_ptsz),
#if CUDA_VERSION >= 12020
		DRIVER(cuMemAdvise_v2),
		DRIVER(cuMemPrefetchAsync_v2),
		DRIVER(cuMemPrefetchAsync_v2_ptsz),
#endif
#if CUDA_VERSION >= 13000
		DRIVER(cuMemPrefetchBatchAsync),
		DRIVER(cuMemPrefetchBatchAsync_ptsz),
		DRIVER(cuMemDiscardBatchAsync),
		DRIVER(cuMemDiscardBatchAsync_ptsz),
		DRIVER(cuMemDiscardAndPrefetchBatchAsync),
		DRIVER(cuMemDiscardAndPrefetchBatchAsync_ptsz),
#endif
	};

	for (size_t i = 0; i < sizeof(optional) / sizeof(*optional); i++)
		cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, optional[i]);
	return cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
					 DRIVER(cuMemAllocManaged));
}

bool calls_saw(uint32_t correlation)
{
	return id_table_remove(&seen, correlation);
}

/* Most of the frames are the driver's and the runtime's. Reports skip them. */
static __attribute__((noinline)) void send_call(const CUpti_CallbackData *call,
						struct client_record *r, uint64_t *duration)
{
	uint64_t frames[CLIENT_MAX_FRAMES];

	r->time = *call->correlationData;
	*duration = link_now() - r->time;
	r->tid = link_thread.tid;
	r->frames = frames;
	r->frame_count = r->type == CLIENT_FREE ? 0 : unwind(&CALLER(), frames, CLIENT_MAX_FRAMES);
	link_send(r);
	r->frames = NULL;
}

static void send_block(const CUpti_CallbackData *call, enum client_type type, uint64_t address,
		       uint64_t size)
{
	struct client_record r = { .type = type,
				   .value_count = VALUE_COUNT(r.alloc),
				   .alloc = { CALL_MANAGED, 0, address, size } };

	send_call(call, &r, &r.alloc.duration);
}

/* CU_DEVICE_CPU is -1, and so is DEVICE_CPU. */
static void send_advice(const CUpti_CallbackData *call, uint64_t address, uint64_t size,
			uint64_t advice, uint32_t device)
{
	struct client_record r = { .type = CLIENT_ADVICE,
				   .value_count = VALUE_COUNT(r.advice),
				   .advice = { 0, address, size, advice, device } };

	send_call(call, &r, &r.advice.duration);
}

#if CUDA_VERSION >= 12020
static uint32_t device_at(CUmemLocation location)
{
	return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? (uint32_t)location.id : DEVICE_CPU;
}
#endif

#if CUDA_VERSION >= 13000
/* Each location holds from its index up to the next one's. */
static void send_batch(const CUpti_CallbackData *call, const cuMemPrefetchBatchAsync_params *p)
{
	for (size_t i = 0, at = 0; i < p->count && p->numPrefetchLocs; i++) {
		while (at + 1 < p->numPrefetchLocs && p->prefetchLocIdxs[at + 1] <= i)
			at++;
		send_advice(call, p->dptrs[i], p->sizes[i], 0, device_at(p->prefetchLocs[at]));
	}
}

static void send_discards(const CUpti_CallbackData *call, const CUdeviceptr *addresses,
			  const size_t *sizes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		send_advice(call, addresses[i], sizes[i], ADVICE_DISCARD, DEVICE_CPU);
}
#endif

/* The variants for per-thread streams have the same parameters. */
static void take_advice(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	if (id == DRIVER(cuMemAdvise)) {
		const cuMemAdvise_params *p = call->functionParams;

		send_advice(call, p->devPtr, p->count, p->advice, p->device);
	}
	if (id == DRIVER(cuMemPrefetchAsync) || id == DRIVER(cuMemPrefetchAsync_ptsz)) {
		const cuMemPrefetchAsync_params *p = call->functionParams;

		send_advice(call, p->devPtr, p->count, 0, p->dstDevice);
	}
#if CUDA_VERSION >= 12020
	if (id == DRIVER(cuMemAdvise_v2)) {
		const cuMemAdvise_v2_params *p = call->functionParams;

		send_advice(call, p->devPtr, p->count, p->advice, device_at(p->location));
	}
	if (id == DRIVER(cuMemPrefetchAsync_v2) || id == DRIVER(cuMemPrefetchAsync_v2_ptsz)) {
		const cuMemPrefetchAsync_v2_params *p = call->functionParams;

		send_advice(call, p->devPtr, p->count, 0, device_at(p->location));
	}
#endif
#if CUDA_VERSION >= 13000
	if (id == DRIVER(cuMemPrefetchBatchAsync) || id == DRIVER(cuMemPrefetchBatchAsync_ptsz))
		send_batch(call, call->functionParams);
	if (id == DRIVER(cuMemDiscardBatchAsync) || id == DRIVER(cuMemDiscardBatchAsync_ptsz)) {
		const cuMemDiscardBatchAsync_params *p = call->functionParams;

		send_discards(call, p->dptrs, p->sizes, p->count);
	}
	if (id == DRIVER(cuMemDiscardAndPrefetchBatchAsync) ||
	    id == DRIVER(cuMemDiscardAndPrefetchBatchAsync_ptsz)) {
		const cuMemDiscardAndPrefetchBatchAsync_params *p = call->functionParams;

		send_discards(call, p->dptrs, p->sizes, p->count);
		send_batch(call, &(cuMemPrefetchBatchAsync_params){
					 p->dptrs, p->sizes, p->count, p->prefetchLocs,
					 p->prefetchLocIdxs, p->numPrefetchLocs });
	}
#endif
}

/* A call is noted as seen on entry, because its activity record may be delivered before it ends. */
static void take_entry(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	const cuMemFree_v2_params *freed = call->functionParams;
	bool frees = id == DRIVER(cuMemFree_v2),
	     wanted = !frees || id_table_remove(&managed, freed->dptr);

	*call->correlationData = wanted ? link_now() : 0;
	if (wanted && (frees || id == DRIVER(cuMemAllocManaged)))
		id_table_add(&seen, call->correlationId);
}

void calls_take(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	const cuMemAllocManaged_params *made = call->functionParams;
	const cuMemFree_v2_params *freed = call->functionParams;

	if (call->callbackSite == CUPTI_API_ENTER) {
		take_entry(id, call);
	} else if (!*call->correlationData || *(const CUresult *)call->functionReturnValue) {
		calls_saw(call->correlationId);
	} else if (id == DRIVER(cuMemAllocManaged)) {
		id_table_add(&managed, *made->dptr);
		counters_saw_allocation();
		send_block(call, CLIENT_ALLOC, *made->dptr, made->bytesize);
	} else if (id == DRIVER(cuMemFree_v2)) {
		send_block(call, CLIENT_FREE, freed->dptr, 0);
	} else {
		take_advice(id, call);
	}
}
