#include "record/target/user.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

int user_parse(const char *text, uid_t *uid, struct error *err)
{
	char *copy = xstrdup(text);
	const struct passwd *user = getpwnam(text_trim(copy));
	uint64_t number;

	free(copy);
	if (user)
		*uid = user->pw_uid;
	else if (parse_u64(text, &number) && number < UINT32_MAX)
		*uid = number;
	else
		return fail_usage(
			err,
			"there is no user '%s'. Give -u a name or a number, as `id` shows them.",
			text);
	return 0;
}

/* The kernel asks for the same right to show a process's mappings as to record it. */
enum user_process user_classify(uid_t uid, int pid)
{
	char *folder = xasprintf("/proc/%d", pid), *maps = xasprintf("%s/maps", folder);
	enum user_process kind = PROCESS_OF_ANOTHER;
	struct stat st;

	if (pid != getpid() && !stat(folder, &st) && st.st_uid == uid) {
		int fd = open(maps, O_RDONLY | O_CLOEXEC);

		if (fd >= 0 || errno == EACCES || errno == EPERM)
			kind = fd >= 0 ? PROCESS_OF_USER : PROCESS_PROTECTED;
		if (fd >= 0)
			close(fd);
	}
	free(folder);
	free(maps);
	return kind;
}
