#include <errno.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/result_file.h"
#include "export/export.h"

#define FORMAT_NAMES "perfetto, sqlite, html, perf or folded"

static const struct format {
	const char *name, *extensions[5];
	export_fn *write;
	bool seeks;
} formats[] = {
	{ "perfetto",
	  { ".pftrace", ".perfetto-trace", ".perfetto", ".pb", ".trace" },
	  export_perfetto },
	{ "sqlite", { ".sqlite", ".sqlite3", ".db" }, export_sqlite, true },
	{ "html", { ".html", ".htm" }, export_html },
	{ "perf", { ".data", ".perf" }, export_perf, true },
	{ "folded", { ".folded", ".collapsed", ".txt" }, export_folded },
};

static const struct flag flags[] = {
	{ 'o', "output", "FILE", "where to write; - is standard output" },
	{ 'f', "format", "FORMAT", FORMAT_NAMES "; default: by extension" },
	{ FLAG_LONG_ONLY, "causes", NULL, "end each folded stack with the cause of its faults" },
	{ 0 },
};

struct arguments {
	bool causes;
	const char *output, *format;
	struct inputs inputs;
	struct filter filter;
};

static int take(void *context, int id, const char *value, struct error *err)
{
	struct arguments *a = context;

	(void)err;
	if (id == FLAG_LONG_ONLY)
		a->causes = true;
	else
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
		      struct export_job *job, struct error *err)
{
	struct destination d;
	int rc;

	if (result_file_open(&d, a->output, err))
		return -1;
	job->out = format->seeks && !d.seekable ? NULL : fdopen(dup(d.fd), "w");
	job->path = d.temp_path;
	if (job->out) {
		rc = format->write(job, err);
		if ((ferror(job->out) | fclose(job->out)) && !rc)
			rc = destination_explain(&d, -errno, err);
		if (!rc)
			rc = destination_publish(&d, err);
	} else {
		rc = fail_usage(err, "the %s format needs a regular file. Name one with -o.",
				format->name);
	}
	result_file_close(&d);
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
	struct names warnings = { 0 };
	struct export_job job = { &analysis, &a->filter, stdout, .causes = a->causes,
				  .warnings = &warnings };
	int rc;

	if (!a->output)
		return fail_usage(err, "export needs a file to write. Give one with -o.");
	if (!format && a->format)
		return fail_usage(err, "unknown format '%s'. Give " FORMAT_NAMES ".", a->format);
	if (!format)
		return fail_usage(
			err,
			"the name '%s' does not tell the format. Give --format " FORMAT_NAMES ".",
			a->output);
	array_for_each (path, &a->inputs.paths) {
		if (is_same_file(a->output, *path))
			return fail_usage(
				err, "'%s' is the recording itself. Give another name with -o.",
				a->output);
	}
	message_keep(&warnings);
	rc = inputs_open_one(&a->inputs, &analysis, &pool, err) ||
	     filter_bind(&a->filter, analysis.r, err);
	if (!rc && format->write == export_folded && !strcmp(a->output, "-"))
		rc = format->write(&job, err);
	else if (!rc)
		rc = write_file(a, format, &job, err);
	analysis_close(&analysis);
	message_keep(NULL);
	names_free(&warnings);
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
		.examples = "  umrec export -o trace.pftrace --time 2,3\n"
			    "  umrec export -o faults.html\n"
			    "  umrec export -o faults.sqlite\n"
			    "  umrec export -o perf.data && perf report\n"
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
