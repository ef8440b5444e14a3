#include "record/capture/bpf/attach.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/file.h"

static uint32_t tag_of(const struct event_list *events, const struct event *e, uint64_t most_frames)
{
	const struct perf_event_attr *a = &e->attr;
	bool has_chain = a->sample_type & PERF_SAMPLE_CALLCHAIN, has_completions = false;
	uint32_t tag = (a->sample_max_stack ? a->sample_max_stack : most_frames)
		       << BPF_TAG_DEPTH_SHIFT;

	array_for_each (other, events)
		has_completions |= other->role == ROLE_COMPLETION;
	if (has_completions && event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) && event_is_exact(e))
		tag |= BPF_TAG_AWAITS;
	tag |= e->role == ROLE_COMPLETION ? BPF_TAG_COMPLETES : 0;
	tag |= a->sample_type & PERF_SAMPLE_DATA_PAGE_SIZE ? BPF_TAG_PAGE_SIZE : 0;
	tag |= has_chain && !a->exclude_callchain_kernel ? BPF_TAG_KERNEL_CHAIN : 0;
	tag |= has_chain && !a->exclude_callchain_user ? BPF_TAG_USER_CHAIN : 0;
	return tag | (e->unwinds ? BPF_TAG_UNWINDS : 0);
}

int bpf_events_load(struct bpf_events *b, const struct event_list *events,
		    const struct routes *routes, const struct cpumask *cpus, uint64_t ring_bytes,
		    struct error *why)
{
	struct bpf_program_options options = { cpus, ring_bytes };
	uint64_t most_frames = file_read_number(BPF_CHAIN_FRAMES, MAX_STACK_SYSCTL);

	*b = (struct bpf_events){ .events = events, .watcher = -1 };
	for (size_t i = 0; i < events->len; i++) {
		const struct event *e = &events->items[i];
		uint32_t tag = tag_of(events, e, MIN(most_frames, BPF_CHAIN_FRAMES)) | b->slots;
		bool sees_all = event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) &&
				event_is_exact(e) && !e->attr.exclude_user;

		if (route_of(routes, events, i) == ROUTE_PERF)
			continue;
		if (e->unwinds && routes->sees_all_threads &&
		    (b->watcher < 0 || (sees_all && b->watcher_is_silent))) {
			b->watcher = (int)i;
			b->watcher_is_silent = !sees_all;
			tag |= sees_all ? BPF_TAG_WATCHES : 0;
		}
		options.has_chains |= !!(tag & (BPF_TAG_KERNEL_CHAIN | BPF_TAG_USER_CHAIN));
		options.unwinds |= e->unwinds;
		options.needs_page_sizes |= !!(tag & BPF_TAG_PAGE_SIZE);
		b->by_slot[b->slots] = i;
		b->tags[b->slots++] = tag;
	}
	return bpf_program_load(&b->loaded, &options, why);
}

unsigned int bpf_events_slot(const struct bpf_events *b, size_t index)
{
	unsigned int slot = 0;

	while (b->by_slot[slot] != index)
		slot++;
	return slot;
}

void bpf_events_trim(const struct bpf_events *b, size_t index, struct perf_event_attr *attr)
{
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CALLCHAIN;
	/* A sampled event keeps the fields that its THROTTLE records need. */
	if (event_is_exact(&b->events->items[index]))
		attr->sample_type &=
			PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE;
	attr->watermark = 0;
	attr->wakeup_events = b->tags[bpf_events_slot(b, index)];
}

void bpf_events_make_silent(struct perf_event_attr *attr)
{
	*attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = attr->size,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_ADDR,
		.disabled = 1,
		.inherit = attr->inherit,
		.enable_on_exec = attr->enable_on_exec,
		.wakeup_events = BPF_TAG_WATCHES | BPF_TAG_SILENT,
	};
}

int bpf_events_attach(const struct bpf_events *b, int fd)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, b->loaded.program_fd) ? -errno : 0;
}
