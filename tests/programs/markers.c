/* Every kind of marker. With -DPLUGIN it is a library, which the program loads from its argument.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <umrec.h>
#include <unistd.h>

#include "touch.h"

#ifdef PLUGIN

void begin_elsewhere(void)
{
	umrec_begin("plugin");
}

#else

TOUCHER(touch_loading, 100)
TOUCHER(touch_parsing, 200)
TOUCHER(touch_in_thread, 300)
TOUCHER(touch_in_plugin, 400)

static void *work(void *unused)
{
	UMREC_SCOPE("worker");

	umrec_flow_end("got", 7);
	touch_in_thread();
	return unused;
}

static void use_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	((void (*)(void))dlsym(library, "begin_elsewhere"))();
	dlclose(library);
	touch_in_plugin();
	umrec_end();
}

static void use_every_kind(void)
{
	struct umrec_arg args[] = { umrec_int("rows", -3), umrec_double("share", 0.25),
				    umrec_string("file", "a\"b\n\xff") };
	uint64_t start = umrec_now();
	pthread_t thread;
	UMREC_SCOPE_WITH("io", "loading", args, 3);

	touch_loading();
	umrec_begin("parsing");
	touch_parsing();
	umrec_end();
	umrec_instant("ready");
	umrec_counter("queue", 2.5);
	umrec_flow("sent", 7);
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	umrec_track_slice("GPU", "draw", start, start + 1000);
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		long count = strtol(argv[2], NULL, 10);

		puts("ready");
		fflush(stdout);
		getchar();
		for (long i = 0; i < count; i++)
			umrec_instant("again");
		puts("flooded");
		fflush(stdout);
		return getchar() == 'k' ? raise(SIGKILL) : 0;
	}
	use_every_kind();
	if (argc > 1)
		use_plugin(argv[1]);
	if (!fork()) {
		umrec_instant("child");
		_exit(0);
	}
	wait(NULL);
	printf("recording %d\n", umrec_recording());
	return 0;
}

#endif
