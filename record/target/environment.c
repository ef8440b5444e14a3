#include "record/target/environment.h"

#include <inttypes.h>

#include "format/client.h"

char *helper_library(const char *name)
{
	static const char *const places[] = { ".", UMREC_HELPERS_FROM_BIN };
	char *self = realpath("/proc/self/exe", NULL), *found = NULL;

	for (size_t i = 0; self && !found && i < ARRAY_LEN(places); i++) {
		char *path = xasprintf("%.*s%s/libumrec-%s.so", (int)(basename(self) - self), self,
				       places[i], name);

		found = realpath(path, NULL);
		free(path);
	}
	free(self);
	return found;
}

static void put_first(struct environment *e, const char *variable, const char *value)
{
	const char *old = getenv(variable);

	*array_push(&e->settings) =
		xasprintf("%s=%s%s%s", variable, value, old && *old ? ":" : "", old ? old : "");
}

static int ask_for_hooks(struct environment *e, const struct client_options *o, struct error *err)
{
	char *path = helper_library("alloc");
	int rc = 0;

	if (!path)
		return fail(err,
			    "--alloc needs libumrec-alloc.so, which is not beside this program. "
			    "Build or install all of umrec.");
	if (strpbrk(path, ":;$")) {
		rc = fail(err,
			  "the dynamic linker cannot preload '%s'. Move umrec to a folder without "
			  "':', ';' or '$' in its name.",
			  path);
	} else if (strchr(path, ' ')) {
		/* A space would split LD_PRELOAD, but not the search path. */
		put_first(e, "LD_PRELOAD", basename(path));
		*strrchr(path, '/') = '\0';
		put_first(e, "LD_LIBRARY_PATH", path);
	} else {
		put_first(e, "LD_PRELOAD", path);
	}
	/* AddressSanitizer refuses to start behind another library, though it works there. */
	put_first(e, "ASAN_OPTIONS", "verify_asan_link_order=0");
	*array_push(&e->settings) =
		xasprintf("UMREC_ALLOC=%d,%" PRIu64, o->alloc == ALLOC_ALL, o->alloc_least);
	free(path);
	return rc;
}

static void ask_for_cuda(struct environment *e)
{
	char *path = helper_library("cuda");

	if (!path) {
		warning("no GPU data: this umrec was built without the CUDA toolkit. Install it "
			"and build again.");
		return;
	}
	if (getenv("CUDA_INJECTION64_PATH")) {
		warning("no GPU data: CUDA_INJECTION64_PATH names another profiler, and CUDA takes "
			"only one. Unset it.");
	} else {
		*array_push(&e->settings) = xasprintf("CUDA_INJECTION64_PATH=%s", path);
		e->injects_cuda = true;
		if (!getenv("NVTX_INJECTION64_PATH"))
			*array_push(&e->settings) = xasprintf("NVTX_INJECTION64_PATH=%s", path);
	}
	free(path);
}

int environment_make(struct environment *e, const struct client_options *o,
		     const struct handover_address *a, struct error *err)
{
	char *markers = helper_library("markers");

	*array_push(&e->settings) =
		xasprintf("%s=%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
			  ",%" PRIu64 ",%" PRIu64,
			  HANDOVER_VARIABLE, a->fd, a->inode, a->name, a->secret, a->clock,
			  a->time_offset, a->pid_namespace, a->seccomp_filters);
	*array_push(&e->settings) = xasprintf("UMREC_MARKER_FD=%" PRIu64, a->fd);
	if (markers)
		*array_push(&e->settings) = xasprintf("UMREC_MARKER_LIBRARY=%s", markers);
	free(markers);
	if (o->cuda)
		ask_for_cuda(e);
	if (o->cuda && o->stacks)
		*array_push(&e->settings) = xstrdup(CUDA_STACKS_VARIABLE "=1");
	return o->alloc ? ask_for_hooks(e, o, err) : 0;
}
