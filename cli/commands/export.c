#include <errno.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "report/export/folded.h"
#include "report/export/perf.h"
#include "writer/destination.h"

static const struct format {
	const char *name, *extensions[3];
	void (*write)(FILE *out, const struct analysis *a, const struct filter *filter);
	bool seeks;
} formats[] = {
	{ "perf", { ".data", ".perf" }, export_perf, true },
	{ "folded", { ".folded", ".collapsed", ".txt" }, export_folded, false },
};

static const struct flag flags[] = {
	{ 'o', "output", "FILE", "where to write; - is standard output" },
	{ 'f', "format", "FORMAT", "perf or folded; by default the file's extension tells" },
	{ 0 },
};

struct arguments {
	const char *output, *format;
	struct inputs inputs;
	struct filter filter;
};

static int take(void *context, int id, const char *value, struct error *err)
{
	struct arguments *a = context;

	(void)err;
	*(id == 'o' ? &a->output : &a->format) = value;
	return 0;
}

static const struct format *choose_format(const struct arguments *a)
{
	const char *extension = strrchr(a->output, '.');

	for (const struct format *f = formats; f < formats + ARRAY_LEN(formats); f++) {
		if (a->format && !strcasecmp(a->format, f->name))
			return f;
		for (size_t i = 0; !a->format && extension && i < ARRAY_LEN(f->extensions); i++) {
			if (f->extensions[i] && !strcasecmp(extension, f->extensions[i]))
				return f;
		}
	}
	return NULL;
}

static int write_file(const struct arguments *a, const struct format *format,
		      const struct analysis *analysis, struct error *err)
{
	struct destination d;
	FILE *out;
	int rc;

	if (destination_open(&d, a->output, err))
		return -1;
	out = format->seeks && !d.seekable ? NULL : fdopen(dup(d.fd), "w");
	if (out) {
		format->write(out, analysis, &a->filter);
		rc = ferror(out) | fclose(out) ? destination_explain(&d, -errno, err)
					       : destination_publish(&d, err);
	} else {
		rc = fail_usage(err, "the %s format needs a regular file. Name one with -o.",
				format->name);
	}
	destination_close(&d);
	return rc;
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat one, other;

	return !stat(a, &one) && !stat(b, &other) && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

static int export(struct arguments *a, struct error *err)
{
	const struct format *format = a->output ? choose_format(a) : NULL;
	struct intern_pool pool = { 0 };
	struct analysis analysis;
	int rc;

	if (!a->output)
		return fail_usage(err, "export needs a file to write. Give one with -o.");
	if (!format && a->format)
		return fail_usage(err, "unknown format '%s'. Give perf or folded.", a->format);
	if (!format)
		return fail_usage(
			err,
			"the name '%s' does not tell the format. Give --format perf or folded.",
			a->output);
	if (is_same_file(a->output, a->inputs.paths.items[0]))
		return fail_usage(err, "'%s' is the recording itself. Give another name with -o.",
				  a->output);
	rc = inputs_open_one(&a->inputs, &analysis, &pool, err) ||
	     filter_bind(&a->filter, analysis.r, err);
	if (!rc && !format->seeks && !strcmp(a->output, "-"))
		format->write(stdout, &analysis, &a->filter);
	else if (!rc)
		rc = write_file(a, format, &analysis, err);
	analysis_close(&analysis);
	intern_free(&pool);
	return rc ? -1 : 0;
}

int command_export(int argc, char **argv)
{
	struct arguments a = { 0 };
	struct command_line line = {
		.usage = "export [FILE] -o OUT [FLAGS]",
		.about = "Writes a recording, or the part that the filters choose, for another "
			 "tool.",
		.examples = "  umrec export -o perf.data && perf report\n"
			    "  umrec export --format folded -o - | flamegraph.pl > faults.svg\n",
		.groups = { { flags, take, &a },
			    input_flag_group(&a.inputs),
			    symfs_flag_group(&a.inputs),
			    filter_flag_group(&a.filter) },
	};
	struct error err;
	int rc = inputs_parse(&a.inputs, &line, argc, argv, &err);

	if (!rc)
		rc = export(&a, &err);
	filter_free(&a.filter);
	inputs_free(&a.inputs);
	return command_status(rc, &err);
}
