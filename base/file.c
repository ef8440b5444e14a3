#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"

char *file_vread_text(const char *path, va_list args)
{
	struct buffer text = { 0 };
	char name[PATH_MAX];
	ssize_t got;
	int fd, cause;

	vsnprintf(name, sizeof(name), path, args);
	fd = open(name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	while ((got = read(fd, buffer_reserve(&text, 4096), 4096)) > 0)
		text.len += got;
	cause = errno;
	close(fd);
	if (got < 0) {
		buffer_free(&text);
		errno = cause;
		return NULL;
	}
	if (text.len && text.data[text.len - 1] == '\n')
		text.len--;
	return buffer_string(&text);
}

char *file_read_text(const char *path, ...)
{
	va_list args;
	char *text;

	va_start(args, path);
	text = file_vread_text(path, args);
	va_end(args);
	return text;
}

static int64_t leading_number(const char *text, int64_t otherwise)
{
	char *end;
	int64_t number = strtoll(text, &end, 10);

	return end == text ? otherwise : number;
}

int64_t file_read_number(int64_t otherwise, const char *path, ...)
{
	int64_t number;
	va_list args;
	char *text;

	va_start(args, path);
	text = file_vread_text(path, args);
	va_end(args);
	number = text ? leading_number(text, otherwise) : otherwise;
	free(text);
	return number;
}

int64_t file_field(const char *text, const char *key, int64_t otherwise)
{
	size_t len = strlen(key);

	while (text && *text) {
		if (!strncmp(text, key, len) && text[len] == ':')
			return leading_number(text + len + 1, otherwise);
		text = strchrnul(text, '\n');
		text += *text == '\n';
	}
	return otherwise;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

struct names file_list(const char *path, ...)
{
	struct names names = { 0 };
	char name[PATH_MAX];
	va_list args;
	DIR *dir;

	va_start(args, path);
	vsnprintf(name, sizeof(name), path, args);
	va_end(args);
	dir = opendir(name);
	if (!dir)
		return names;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (entry->d_name[0] != '.')
			*array_push(&names) = xstrdup(entry->d_name);
	}
	closedir(dir);
	array_sort(&names, compare_names);
	return names;
}

void names_free(struct names *names)
{
	for (size_t i = 0; i < names->len; i++)
		free(names->items[i]);
	array_free(names);
}

int file_write_all(int fd, const void *data, size_t len, off_t offset)
{
	for (size_t done = 0; done < len;) {
		const char *from = (const char *)data + done;
		ssize_t wrote = offset < 0 ? write(fd, from, len - done)
					   : pwrite(fd, from, len - done, offset + (off_t)done);

		if (wrote > 0)
			done += wrote;
		else if (!wrote)
			return -EIO;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

ssize_t file_read_at(int fd, void *data, size_t len, off_t offset)
{
	size_t done = 0;

	while (done < len) {
		ssize_t got = pread(fd, (char *)data + done, len - done, offset + (off_t)done);

		if (got > 0)
			done += got;
		else if (!got)
			break;
		else if (errno != EINTR)
			return -errno;
	}
	return (ssize_t)done;
}

const char *file_temp_dir(void)
{
	const char *dir = getenv("TMPDIR");

	return dir && *dir ? dir : "/tmp";
}

int file_open_temp(void)
{
	char *path = xasprintf("%s/umrec-XXXXXX", file_temp_dir());
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		fd = -errno;
	else
		unlink(path);
	free(path);
	return fd;
}

int file_copy(int from, int to)
{
	uint8_t block[64 * KIB];
	ssize_t got;
	int rc = 0;

	for (off_t at = 0; !rc && (got = file_read_at(from, block, sizeof(block), at)); at += got)
		rc = got < 0 ? (int)got : file_write_all(to, block, got, -1);
	return rc;
}
