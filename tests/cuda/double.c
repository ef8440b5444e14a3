#include "tests/cuda/double.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 64
#define MAX_CALLBACKS 1024
#define MAX_BATCH 256

#define REFUSE_IF_TOLD()                                                                           \
	if (!strcmp(double_settings.refused, __func__))                                            \
	return double_settings.refusal

struct double_settings double_settings = { .version = CUPTI_API_VERSION,
					   .um_from = STAGE_CONTEXT,
					   .early_refusal = CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED,
					   .um_kinds = 8 };

struct lent {
	uint8_t *data;
	size_t size, used;
};

static struct {
	enum driver_stage stage;
	pid_t pid;
	CUpti_CallbackFunc callback;
	bool wanted[CUPTI_CB_DOMAIN_SIZE][MAX_CALLBACKS];
	CUpti_TimestampCallbackFunc clock;
	CUpti_BuffersCallbackRequestFunc request;
	CUpti_BuffersCallbackCompleteFunc complete;
	bool enabled[CUPTI_ACTIVITY_KIND_COUNT], any_enabled, system_tids, failed;
	uint32_t um_kinds; /* a bit for each that is configured */
	atomic_size_t dropped, threads, correlation;
	struct lent buffers[MAX_THREADS];
	uint64_t synchronised;			   /* when the two clocks agreed */
	CUpti_ActivityUnifiedMemoryCounter3 batch; /* that is being served, if it has a value */
} state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread bool flushed_here;

static void require(bool condition, const char *rule)
{
	if (condition)
		return;
	fprintf(stderr, "CUPTI double: %s\n", rule);
	_exit(70);
}

static void *real_function(const char *name)
{
	void *function = dlsym(dlopen(UMREC_CUPTI_PATH, RTLD_NOW), name);

	require(function, "the real libcupti is missing");
	return function;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
				       CUpti_Activity **record)
{
	static __thread __typeof__(cuptiActivityGetNextRecord) *real;

	if (!real)
		real = real_function(__func__);
	return real(buffer, validBufferSizeBytes, record);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
	return ((__typeof__(cuptiGetResultString) *)real_function(__func__))(result, str);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
	static __thread __typeof__(cuptiGetCallbackName) *real;

	if (!real)
		real = real_function(__func__);
	return real(domain, cbid, name);
}

CUptiResult cuptiGetCallbackState(uint32_t *enable, CUpti_SubscriberHandle subscriber,
				  CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
	if (subscriber != (CUpti_SubscriberHandle)&state || !state.callback)
		return CUPTI_ERROR_INVALID_PARAMETER;
	*enable = state.wanted[domain][cbid];
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	*version = double_settings.version;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
			   void *userdata)
{
	(void)userdata;
	REFUSE_IF_TOLD();
	if (state.callback)
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	state.callback = callback;
	state.pid = getpid();
	*subscriber = (CUpti_SubscriberHandle)&state;
	if (double_settings.subscribe_inits)
		double_init();
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
				CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
	REFUSE_IF_TOLD();
	if (subscriber != (CUpti_SubscriberHandle)&state || domain >= CUPTI_CB_DOMAIN_SIZE ||
	    cbid >= MAX_CALLBACKS)
		return CUPTI_ERROR_INVALID_PARAMETER;
	state.wanted[domain][cbid] = enable;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
	require(state.callback, "settings changed without a subscription");
	state.system_tids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
	REFUSE_IF_TOLD();
	require(state.callback && !state.any_enabled, "the clock was set after a kind was enabled");
	state.clock = funcTimestamp;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
					   CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
	REFUSE_IF_TOLD();
	require(state.callback, "buffers were taken over from another profiler");
	state.request = funcBufferRequested;
	state.complete = funcBufferCompleted;
	return CUPTI_SUCCESS;
}

CUptiResult
cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *config,
					   uint32_t count)
{
	uint32_t kinds = 0;

	require(!state.enabled[CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER],
		"the counters were configured while they were on");
	if (state.stage < double_settings.um_from)
		return state.stage < STAGE_CONTEXT ? double_settings.early_refusal
						   : CUPTI_ERROR_NOT_READY;
	REFUSE_IF_TOLD();
	for (uint32_t i = 0; i < count; i++) {
		if (!config[i].scope || !config[i].kind ||
		    (double_settings.one_device &&
		     config[i].scope !=
			     CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE))
			return CUPTI_ERROR_INVALID_PARAMETER;
		if (config[i].kind > double_settings.um_kinds)
			return CUPTI_ERROR_NOT_SUPPORTED;
		kinds |= !!config[i].enable << config[i].kind;
	}
	state.um_kinds = kinds;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	REFUSE_IF_TOLD();
	require(state.request && state.system_tids,
		"a kind was enabled before it could be recorded");
	if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && !state.um_kinds)
		return CUPTI_ERROR_NOT_READY;
	state.enabled[kind] = state.any_enabled = true;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
	(void)context;
	(void)streamId;
	*dropped = atomic_exchange(&state.dropped, 0);
	return CUPTI_SUCCESS;
}

static void *deliver(void *lent)
{
	struct lent *b = lent;

	state.complete(NULL, 0, b->data, b->size, b->used);
	return NULL;
}

static void end_batch(void);

/* The buffers are delivered all at once, each by a thread of its own. */
CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
	struct lent taken[MAX_THREADS];
	pthread_t threads[MAX_THREADS];

	require(state.pid == getpid(), "a forked child flushed, which hangs");
	require(!state.failed, "flushed after a fatal error");
	REFUSE_IF_TOLD();
	if (double_settings.holds_buffers && !(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED))
		return CUPTI_SUCCESS;
	if (flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
		end_batch();
	pthread_mutex_lock(&lock);
	memcpy(taken, state.buffers, sizeof(taken));
	memset(state.buffers, 0, sizeof(taken));
	pthread_mutex_unlock(&lock);
	for (int i = 0; i < MAX_THREADS; i++)
		require(!taken[i].data || !pthread_create(&threads[i], NULL, deliver, &taken[i]),
			"no thread");
	for (int i = 0; i < MAX_THREADS; i++) {
		if (taken[i].data)
			pthread_join(threads[i], NULL);
	}
	flushed_here = true;
	return CUPTI_SUCCESS;
}

static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	if (state.callback && state.wanted[domain][id])
		state.callback(NULL, domain, id, data);
}

static void describe_device(void)
{
	double_put(&(CUpti_ActivityDevice5){ CUPTI_ACTIVITY_KIND_DEVICE,
					     .globalMemoryBandwidth = 900000000,
					     .globalMemorySize = 16ULL << 30,
					     .numMultiprocessors = 80, .computeCapabilityMajor = 7,
					     .name = "Double V100" },
		   sizeof(CUpti_ActivityDevice5));
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
	CUptiResult result = cuptiActivityEnable(kind);

	require(state.stage >= STAGE_INITIALISED, "a dump was asked for before the driver started");
	if (!result && kind == CUPTI_ACTIVITY_KIND_DEVICE)
		describe_device();
	return result;
}

void double_init(void)
{
	const char *path = getenv("CUDA_INJECTION64_PATH");
	int (*entry)(void) = path ? dlsym(dlopen(path, RTLD_NOW), "InitializeInjection") : NULL;

	require(!path || (entry && entry() == 1 && entry() == 1), "the injection failed");
	state.stage = STAGE_INITIALISED;
	state.synchronised = double_now(false);
	if (!double_settings.attaches_late)
		describe_device();
	call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED,
		  &(CUpti_ResourceData){ 0 });
}

void double_make_context(void)
{
	state.stage = STAGE_CONTEXT;
	call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
		  &(CUpti_ResourceData){ 0 });
}

/* What the injection library passes NVTX on to. */
int InitializeInjectionNvtx2(void *export_table)
{
	return state.enabled[CUPTI_ACTIVITY_KIND_MARKER] &&
	       (export_table == &state ||
		(double_settings.take_nvtx && double_settings.take_nvtx(export_table)));
}

int double_init_nvtx(void)
{
	const char *path = getenv("NVTX_INJECTION64_PATH");
	int (*entry)(void *) =
		path ? dlsym(dlopen(path, RTLD_NOW), "InitializeInjectionNvtx2") : NULL;

	return entry ? entry(&state) : 0;
}

uint32_t double_call(CUpti_CallbackId id, const void *parameters)
{
	return double_call_with(id, parameters, CUDA_SUCCESS);
}

static void put_call(CUpti_ActivityAPI r)
{
	static __thread uint32_t pid, tid;

	if (!tid) {
		pid = getpid();
		tid = gettid();
	}
	r.processId = pid;
	r.threadId = tid;
	double_put(&r, sizeof(r));
}

static void call_driver(CUpti_CallbackId id, const void *parameters, CUresult result,
			uint32_t correlation)
{
	uint64_t scratch = 0;
	CUpti_CallbackData data = { .callbackSite = CUPTI_API_ENTER,
				    .functionParams = parameters,
				    .correlationData = &scratch,
				    .correlationId = correlation };

	call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
	if (id == CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged)
		state.stage = STAGE_MANAGED;
	data.callbackSite = CUPTI_API_EXIT;
	data.functionReturnValue = &result;
	call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

uint32_t double_call_with(CUpti_CallbackId id, const void *parameters, CUresult result)
{
	uint32_t correlation = ++state.correlation;
	uint64_t start = double_now(false);

	call_driver(id, parameters, result, correlation);
	put_call((CUpti_ActivityAPI){ CUPTI_ACTIVITY_KIND_DRIVER, id, start, double_now(false),
				      .correlationId = correlation, result });
	return correlation;
}

uint32_t double_runtime_call(CUpti_CallbackId id, uint64_t start, uint64_t end, uint32_t result)
{
	CUpti_CallbackData data = { .callbackSite = CUPTI_API_ENTER,
				    .correlationId = ++state.correlation };

	call_back(CUPTI_CB_DOMAIN_RUNTIME_API, id, &data);
	if (id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000)
		call_driver(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, NULL, result,
			    data.correlationId);
	if (id == CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000)
		call_driver(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, NULL, result,
			    data.correlationId);
	data.callbackSite = CUPTI_API_EXIT;
	data.functionReturnValue = &result;
	call_back(CUPTI_CB_DOMAIN_RUNTIME_API, id, &data);
	put_call((CUpti_ActivityAPI){ CUPTI_ACTIVITY_KIND_RUNTIME, id, start, end,
				      .correlationId = data.correlationId, result });
	return data.correlationId;
}

static void lend_other_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	static uint64_t memory[4096];

	*buffer = (uint8_t *)memory;
	*size = sizeof(memory);
	*most_records = 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): CUPTI fixes the type. */
static void take_other_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
			      size_t used)
{
	(void)context, (void)stream, (void)buffer, (void)size, (void)used;
}

void double_start_other_profiler(void)
{
	cuptiActivityFlushAll(0);
	cuptiActivityRegisterCallbacks(lend_other_buffer, take_other_buffer);
}

void double_finalize(void)
{
	cuptiActivityFlushAll(0);
	state.callback = NULL;
	memset(state.enabled, 0, sizeof(state.enabled));
}

bool double_flushed_here(void)
{
	return flushed_here;
}

uint64_t double_now(bool for_um)
{
	struct timespec now;

	if (state.clock && !(for_um && double_settings.um_in_real_time))
		return state.clock();
	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static bool is_on(const CUpti_Activity *record)
{
	const CUpti_ActivityUnifiedMemoryCounter2 *um = (const void *)record;

	return !state.failed && state.enabled[record->kind] &&
	       (record->kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER ||
		(state.um_kinds >> um->counterKind & 1));
}

static void append(const void *record, size_t size)
{
	static __thread struct lent *b;
	struct lent full = { 0 };
	size_t most;

	b = b ? b : &state.buffers[state.threads++ % MAX_THREADS];
	pthread_mutex_lock(&lock);
	if (b->used + size > b->size) {
		full = *b;
		b->used = 0;
		state.request(&b->data, &b->size, &most);
		require(b->size >= size && (uintptr_t)b->data % 8 == 0, "a bad buffer was lent");
	}
	memcpy(b->data + b->used, record, size);
	b->used += size;
	pthread_mutex_unlock(&lock);
	if (full.data)
		deliver(&full);
}

static uint64_t drifted(uint64_t time)
{
	return time + (int64_t)(time - state.synchronised) * double_settings.drift_ppm / 1000000;
}

static void append_um(CUpti_ActivityUnifiedMemoryCounter3 r)
{
	if (double_settings.drift_ppm &&
	    r.counterKind != CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT) {
		r.start = drifted(r.start);
		r.end = drifted(r.end);
	}
	append(&r, sizeof(r));
}

static void end_batch(void)
{
	if (state.batch.value)
		append_um(state.batch);
	state.batch.value = 0;
}

/* A batch keeps the address of its first fault, and of the others only their number. */
static void add_to_batch(const CUpti_ActivityUnifiedMemoryCounter3 *fault)
{
	if (state.batch.value && fault->start < state.batch.end &&
	    fault->srcId == state.batch.srcId && state.batch.value + fault->value <= MAX_BATCH) {
		state.batch.value += fault->value;
		return;
	}
	end_batch();
	state.batch = *fault;
}

void double_put(const void *record, size_t size)
{
	const CUpti_ActivityUnifiedMemoryCounter3 *um = record;
	CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;
	uint64_t work[64];

	if (!is_on(record))
		return;
	if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
		if (double_settings.batches &&
		    um->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT)
			add_to_batch(um);
		else
			append_um(*um);
	} else if (double_settings.drift_ppm &&
		   (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
		    kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMSET)) {
		/* All three have their start and end in the same place. */
		CUpti_ActivityMemcpy6 *r = memcpy(work, record, size);

		r->start = drifted(r->start);
		r->end = drifted(r->end);
		append(r, size);
	} else {
		append(record, size);
	}
}

void double_return(void *buffer, size_t size)
{
	deliver(&(struct lent){ buffer, size });
}

void double_drop(size_t records)
{
	state.dropped += records;
}

void double_fail(CUptiResult result)
{
	call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR,
		  &(CUpti_StateData){ .notification.result = result });
	state.failed = true;
}
