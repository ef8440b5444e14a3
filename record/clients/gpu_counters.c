#include "record/clients/gpu_counters.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/message.h"
#include "base/units.h"
#include "format/client.h"
#include "ringbuf/client_ring.h"

#define INTERVAL_MS 100

/* NVML comes with the driver, and its header with the toolkit. This is the stable part of it. */
enum {
	NVML_CLOCK_SM = 1,
	NVML_CLOCK_MEMORY = 2,
	NVML_PCIE_SENT = 0,
	NVML_PCIE_RECEIVED = 1,
};

typedef int by_kind_fn(void *device, int kind, unsigned int *value);

struct nvml_memory {
	unsigned int version;
	unsigned long long total, reserved, free, used;
};

struct nvml {
	int (*init)(void), (*shutdown)(void);
	const char *(*describe)(int code);
	int (*count)(unsigned int *count);
	int (*device)(unsigned int index, void **device);
	int (*utilisation)(void *device, unsigned int gpu_and_memory[2]);
	int (*memory)(void *device, unsigned long long total_free_used[3]);
	int (*memory_v2)(void *device, struct nvml_memory *memory); /* NULL in older drivers */
	by_kind_fn *clock, *pcie;
	unsigned int gpus;
	int code;
	const char *problem; /* It says why nvml_open() failed. */
};

struct sender {
	struct client_ring ring;
	struct client_lane lane;
	clockid_t clock;
};

static void send_record(struct sender *s, struct client_record *r)
{
	uint64_t *room = client_ring_reserve(&s->ring, &s->lane, client_wire_words(r));

	r->time = clock_ns(s->clock);
	if (!room) {
		client_ring_drop(&s->ring, r->time);
		return;
	}
	client_wire_put(r, room);
	client_ring_commit(&s->lane, client_wire_words(r));
}

static void complain(struct sender *s, int code, const char *cause)
{
	char text[256];

	snprintf(text, sizeof(text), "no GPU counters: %.150s. Check that nvidia-smi works.",
		 cause);
	send_record(s, &(struct client_record){ .type = CLIENT_NOTE,
						.value_count = VALUE_COUNT(struct note_values),
						.text = text,
						.text_bytes = strlen(text) + 1,
						.note = { NOTE_PROBLEM, code } });
}

static bool load(struct nvml *n)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);

#define FIND(member, name) (n->member = (__typeof__(n->member))dlsym(library, name))
	if (library)
		FIND(memory_v2, "nvmlDeviceGetMemoryInfo_v2");
	return library && FIND(init, "nvmlInit_v2") && FIND(shutdown, "nvmlShutdown") &&
	       FIND(describe, "nvmlErrorString") && FIND(count, "nvmlDeviceGetCount_v2") &&
	       FIND(device, "nvmlDeviceGetHandleByIndex_v2") &&
	       FIND(utilisation, "nvmlDeviceGetUtilizationRates") &&
	       FIND(memory, "nvmlDeviceGetMemoryInfo") && FIND(clock, "nvmlDeviceGetClockInfo") &&
	       FIND(pcie, "nvmlDeviceGetPcieThroughput");
#undef FIND
}

static bool nvml_open(struct nvml *n)
{
	*n = (struct nvml){ .problem = "the NVIDIA driver's libnvidia-ml.so.1 is missing" };
	if (!load(n))
		return false;
	n->code = n->init();
	if (!n->code && ((n->code = n->count(&n->gpus)) || !n->gpus))
		n->shutdown();
	n->problem = n->code ? n->describe(n->code) : "the driver has no GPU";
	return !n->code && n->gpus;
}

static uint64_t ask(by_kind_fn *function, void *device, int kind, uint64_t unit)
{
	unsigned int value;

	return function(device, kind, &value) ? UNKNOWN : value * unit;
}

/* The older call counts what the driver reserves as used, which can be most of a gigabyte. */
static uint64_t used_memory(const struct nvml *n, void *device)
{
	struct nvml_memory memory = { sizeof(memory) | 2 << 24 };
	unsigned long long total_free_used[3];

	if (n->memory_v2 && !n->memory_v2(device, &memory))
		return memory.used;
	return n->memory(device, total_free_used) ? UNKNOWN : total_free_used[2];
}

static void sample_device(struct sender *s, const struct nvml *n, unsigned int index)
{
	struct client_record r = { .type = CLIENT_GPU_COUNTERS, .value_count = VALUE_COUNT(r.gpu) };
	unsigned int busy[2];
	void *device;
	bool knows_load;

	if (n->device(index, &device))
		return;
	r.gpu.device = index;
	r.gpu.pcie_tx_bytes_per_s = ask(n->pcie, device, NVML_PCIE_SENT, 1000);
	r.gpu.pcie_rx_bytes_per_s = ask(n->pcie, device, NVML_PCIE_RECEIVED, 1000);
	r.gpu.sm_mhz = ask(n->clock, device, NVML_CLOCK_SM, 1);
	r.gpu.memory_mhz = ask(n->clock, device, NVML_CLOCK_MEMORY, 1);
	r.gpu.memory_used_bytes = used_memory(n, device);
	knows_load = !n->utilisation(device, busy);
	r.gpu.busy_percent = knows_load ? busy[0] : UNKNOWN;
	r.gpu.memory_busy_percent = knows_load ? busy[1] : UNKNOWN;
	send_record(s, &r);
}

static void sample_until_stopped(struct sender *s, const atomic_bool *runs)
{
	struct nvml n;

	if (!nvml_open(&n)) {
		complain(s, n.code, n.problem);
		return;
	}
	do {
		for (unsigned int i = 0; i < n.gpus; i++)
			sample_device(s, &n, i);
	} while (!usleep(INTERVAL_MS * 1000) && *runs);
	n.shutdown();
}

static void *run(void *counters)
{
	struct gpu_counters *g = counters;
	struct sender s = { .clock = (clockid_t)g->address.clock };
	int fd = client_ring_create(&s.ring, getpid());
	int rc = handover_send(&g->address,
			       (struct handover_hello){ .source = SOURCE_GPU_COUNTERS,
							.pid = getpid(),
							.content = HANDOVER_RING },
			       NULL, fd);

	pthread_setname_np(pthread_self(), "umrec-nvml");
	if (fd >= 0)
		close(fd);
	if (fd >= 0 && !rc)
		sample_until_stopped(&s, &g->runs);
	client_ring_destroy(&s.ring);
	return NULL;
}

bool gpu_counters_probe(char **finding)
{
	struct nvml n;
	bool works = nvml_open(&n);

	*finding = works ? xasprintf("%u GPU%s", n.gpus, plural(n.gpus)) : xstrdup(n.problem);
	if (works)
		n.shutdown();
	return works;
}

void gpu_counters_start(struct gpu_counters *g, const struct handover_address *address)
{
	g->address = *address;
	g->runs = true;
	if (!pthread_create(&g->thread, NULL, run, g))
		return;
	g->runs = false;
	warning("no GPU counters: their thread could not start. Check `ulimit -u`.");
}

void gpu_counters_stop(struct gpu_counters *g)
{
	if (atomic_exchange(&g->runs, false))
		pthread_join(g->thread, NULL);
}
