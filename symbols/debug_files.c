#include "symbols/debug_files.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <lzma.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/message.h"
#include "symbols/bytes.h"

#define DEBUG_DIR "/usr/lib/debug"

/* What a file must be to be accepted, and the first file that was. */
struct wanted {
	struct build_id id;
	uint32_t crc;		    /* of the whole file; it counts only if there is no id */
	const struct binary *other; /* a file that is not wanted, though it has the id; or NULL */
	struct binary *found;
};

/* DWARF 5 identifies a supplement by a checksum in .debug_sup, in place of a build id. */
static const char *read_debug_sup(Elf *elf, struct build_id *id)
{
	const Elf_Data *data = elf_section(elf, ".debug_sup", NULL);
	struct input c;
	const char *name;

	if (!data)
		return NULL;
	c = input_from(input_of(data->d_buf, data->d_size), 3);
	name = input_string(&c);
	c = input_part(&c, input_varint(&c));
	id->len = MIN(input_left(&c), BUILD_ID_MAX);
	memcpy(id->bytes, c.at, id->len);
	return name;
}

static bool is_wanted(const struct wanted *w, const struct binary *b)
{
	struct build_id id = b->build_id;
	size_t len = 0;
	const uint8_t *bytes = (const uint8_t *)elf_rawfile(b->elf, &len);

	if (w->other && b->st.st_ino == w->other->st.st_ino && b->st.st_dev == w->other->st.st_dev)
		return false;
	if (!id.len)
		read_debug_sup(b->elf, &id);
	return w->id.len ? build_id_equal(&id, &w->id) : lzma_crc32(bytes, len, 0) == w->crc;
}

__attribute__((format(printf, 2, 3))) static void try_path(struct wanted *w, const char *format,
							   ...)
{
	char path[2 * PATH_MAX];
	struct binary *b;
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	b = w->found ? NULL : binary_open(path);
	if (b && is_wanted(w, b))
		w->found = b;
	else
		binary_close(b);
}

/* The library brings in some thirty others, so a run that names no server does not load it. */
static void *debuginfod;

static void load_debuginfod(void)
{
	debuginfod = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	if (!debuginfod)
		warning("DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is missing, so nothing is "
			"downloaded. Install libdebuginfod1 or elfutils-debuginfod-client.");
}

#define DEBUGINFOD(function) ((__typeof__(function) *)dlsym(debuginfod, #function))

static void try_servers(struct wanted *w, bool executable)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *urls = getenv("DEBUGINFOD_URLS");
	debuginfod_client *client;
	char *path = NULL;
	int fd;

	if (w->found || !urls || !*urls)
		return;
	pthread_once(&once, load_debuginfod);
	client = debuginfod ? DEBUGINFOD(debuginfod_begin)() : NULL;
	if (!client)
		return;
	progress("asking debuginfod for %s", build_id_format(&w->id).text);
	fd = (executable ? DEBUGINFOD(debuginfod_find_executable)
			 : DEBUGINFOD(debuginfod_find_debuginfo))(client, w->id.bytes, w->id.len,
								  &path);
	progress_clear();
	if (fd >= 0) {
		try_path(w, "%s", path);
		close(fd);
		free(path);
	}
	DEBUGINFOD(debuginfod_end)(client);
}

/* The library reads its cache only while a server is named, so the cache is also read here. */
static void try_caches(struct wanted *w, bool executable, bool may_download)
{
	const char *named = getenv("DEBUGINFOD_CACHE_PATH"), *xdg = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME"), *kind = executable ? "executable" : "debuginfo";
	struct build_id_text id = build_id_format(&w->id);

	if (!w->id.len)
		return;
	if (named)
		try_path(w, "%s/%s/%s", named, id.text, kind);
	if (!named && xdg)
		try_path(w, "%s/debuginfod_client/%s/%s", xdg, id.text, kind);
	if (!named && home) {
		try_path(w, "%s/.cache/debuginfod_client/%s/%s", home, id.text, kind);
		try_path(w, "%s/.debuginfod_client_cache/%s/%s", home, id.text, kind);
	}
	if (may_download)
		try_servers(w, executable);
}

struct binary *debug_find_copy(const struct build_id *id, bool may_download)
{
	struct wanted w = { .id = *id };

	try_caches(&w, true, may_download);
	return w.found;
}

static void try_build_id(struct wanted *w, const char *root)
{
	struct build_id_text id = build_id_format(&w->id);

	if (w->id.len)
		try_path(w, "%s" DEBUG_DIR "/.build-id/%.2s/%s.debug", root, id.text, id.text + 2);
}

static int directory_len(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash - path) : 0;
}

static void try_link(struct wanted *w, const char *root, const char *path, const char *link)
{
	int len = directory_len(path);

	try_path(w, "%s%.*s/%s", root, len, path, link);
	try_path(w, "%s%.*s/.debug/%s", root, len, path, link);
	try_path(w, "%s" DEBUG_DIR "%.*s/%s", root, len, path, link);
	/* Where /lib is a link to /usr/lib, packages still use the old place. */
	if (!strncmp(path, "/usr/", 5))
		try_path(w, "%s" DEBUG_DIR "%.*s/%s", root, len - 4, path + 4, link);
}

/* Returns the root to try in turn @i, or NULL to skip that turn. The reader's own comes last. */
static const char *root_at(const struct debug_search *search, size_t i)
{
	return i < ARRAY_LEN(search->roots) ? search->roots[i] : "";
}

void debug_find_file(struct binary *b, const struct debug_search *search)
{
	struct wanted w = { .id = b->build_id, .other = b };
	const char *link = dwelf_elf_gnu_debuglink(b->elf, &w.crc);
	char *by_name = xasprintf("%s.debug", basename(search->path));

	if (search->likely)
		try_path(&w, "%s", search->likely);
	for (size_t i = 0; i <= ARRAY_LEN(search->roots) && (link || w.id.len); i++) {
		const char *root = root_at(search, i);

		if (!root)
			continue;
		try_build_id(&w, root);
		try_link(&w, root, search->path, link ? link : by_name);
		if (*root)
			try_path(&w, "%s/%s", root, link ? link : by_name);
	}
	free(by_name);
	b->debug_is_packaged = !w.found || !strncmp(w.found->path, DEBUG_DIR, strlen(DEBUG_DIR));
	if (!binary_has_dwarf(b))
		try_caches(&w, false, search->may_download);
	b->debug = w.found;
	b->debug_is_packaged &= b->debug && !binary_has_dwarf(b);
}

static const char *supplement_link(Dwarf *dwarf, struct build_id *id)
{
	const char *link = NULL;
	const void *bytes = NULL;
	ssize_t len = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &bytes);

	if (len <= 0)
		return read_debug_sup(dwarf_getelf(dwarf), id);
	id->len = MIN(len, BUILD_ID_MAX);
	memcpy(id->bytes, bytes, id->len);
	return link;
}

bool debug_find_supplement(struct binary *b, const struct debug_search *search)
{
	const struct binary *holder = b->debug && !binary_has_dwarf(b) ? b->debug : b;
	struct wanted w = { .other = holder };
	const char *link = binary_dwarf(b) ? supplement_link(binary_dwarf(b), &w.id) : NULL;
	char real[PATH_MAX];

	if (!link)
		return true;
	/* A relative link starts at the file itself, and not at a link to it under .build-id. */
	if (holder->path && realpath(holder->path, real)) {
		try_path(&w, "%.*s/%s", directory_len(real), real, link);
		try_path(&w, "%.*s/%s", directory_len(real), real, basename(link));
	}
	if (holder->path)
		try_path(&w, "%.*s/%s", directory_len(holder->path), holder->path, link);
	for (size_t i = 0; i <= ARRAY_LEN(search->roots); i++) {
		if (!root_at(search, i))
			continue;
		try_path(&w, "%s%.*s/%s", root_at(search, i),
			 *link == '/' ? 0 : directory_len(search->path), search->path, link);
		try_build_id(&w, root_at(search, i));
	}
	try_caches(&w, false, search->may_download);
	b->supplement = w.found;
	if (!w.found || !binary_dwarf(w.found))
		return false;
	dwarf_setalt(binary_dwarf(b), binary_dwarf(w.found));
	return true;
}
