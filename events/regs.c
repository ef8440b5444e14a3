#include "events/regs.h"

#include <strings.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

static const char *const x86_names[] = {
	"ax", "bx", "cx", "dx", "si", "di", "bp",  "sp",  "ip",	 "flags", "cs",	 "ss",
	NULL, NULL, NULL, NULL, "r8", "r9", "r10", "r11", "r12", "r13",	  "r14", "r15",
};

static const signed char x86_dwarf[] = { 0,  3,	 2,  1,	 4, 5, 6,  7,  16, -1, -1, -1,
					 -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };

static const char *const arm64_names[] = {
	"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",	 "x7",	"x8",  "x9",  "x10",
	"x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
	"x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "lr",  "sp",  "pc",
};

static const struct arch_regs architectures[] = {
	{ "x86_64", x86_names, ARRAY_LEN(x86_names), .ip = 8, .sp = 7, .fp = 6,
	  .address_mask = UINT64_MAX, .dwarf = x86_dwarf },
	{ "aarch64", arm64_names, ARRAY_LEN(arm64_names), .ip = 32, .sp = 31, .fp = 29, .link = 30,
	  .address_mask = (1ULL << 48) - 1 },
};

const struct arch_regs *arch_regs_find(const char *machine)
{
	for (size_t i = 0; machine && i < ARRAY_LEN(architectures); i++) {
		if (!strcmp(machine, architectures[i].machine))
			return &architectures[i];
	}
	return NULL;
}

const struct arch_regs *arch_regs_native(void)
{
	struct utsname host;

	return uname(&host) ? NULL : arch_regs_find(host.machine);
}

static uint64_t all_registers(const struct arch_regs *arch)
{
	uint64_t mask = 0;

	for (int i = 0; i < arch->count; i++)
		mask |= (uint64_t)(arch->names[i] != NULL) << i;
	return mask;
}

static int add_register(const struct arch_regs *arch, const char *name, uint64_t *mask,
			struct error *err)
{
	struct buffer known = { 0 };

	for (int i = 0; i < arch->count; i++) {
		if (arch->names[i] && !strcasecmp(name, arch->names[i])) {
			*mask |= 1ULL << i;
			return 0;
		}
	}
	for (int i = 0; i < arch->count; i++) {
		if (arch->names[i])
			buffer_printf(&known, " %s", arch->names[i]);
	}
	error_format(err, true, "unknown register '%s'. This machine has:%s.", name,
		     buffer_string(&known));
	buffer_free(&known);
	return -1;
}

int regs_parse(const char *list, uint64_t *mask, struct error *err)
{
	const struct arch_regs *arch = arch_regs_native();
	char *copy, *rest;
	int rc = 0;

	if (!arch)
		return fail(err,
			    "registers and stack dumps need x86-64 or aarch64. Use -g instead.");
	*mask = 0;
	rest = copy = xstrdup(list ? list : "");
	for (const char *name; !rc && (name = text_next_item(&rest));)
		rc = add_register(arch, name, mask, err);
	free(copy);
	if (!*mask)
		*mask = all_registers(arch);
	return rc;
}
