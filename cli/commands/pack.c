#include <unistd.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/result_file.h"
#include "export/pack.h"

static const struct flag flags[] = {
	{ 'o', "output", "FILE",
	  "where to write; by default the recording is replaced, and kept as .old" },
	{ 0 },
};

static int take(void *output, int id, const char *value, struct error *err)
{
	(void)id;
	(void)err;
	*(const char **)output = value;
	return 0;
}

static int write_packed(const struct analysis *a, const char *output, struct error *err)
{
	struct destination d;
	int rc;

	if (result_file_open(&d, output, err))
		return -1;
	rc = export_packed(d.fd, a);
	rc = rc ? destination_explain(&d, rc, err) : destination_publish(&d, err);
	if (!rc && d.seekable)
		notice("wrote %s (%s, from %s), with names and without stack dumps or registers.",
		       output, format_file_size(lseek(d.fd, 0, SEEK_CUR)).text,
		       format_file_size(a->r->file_bytes).text);
	result_file_close(&d);
	return rc;
}

static int pack(const struct inputs *inputs, const char *output, struct error *err)
{
	struct intern_pool pool = { 0 };
	struct analysis a;
	int rc = inputs_open_one(inputs, &a, &pool, err);

	if (!rc && inputs->paths.len > 1)
		rc = fail_usage(err, "pack takes one file. Join parts with cat first.");
	if (!rc && !output && a.r->meta.imported)
		rc = fail_usage(
			err,
			"packing turns perf.data into umrec's format. Name the new file with -o.");
	if (!rc)
		rc = write_packed(&a, output ? output : inputs->paths.items[0], err);
	analysis_close(&a);
	intern_free(&pool);
	return rc;
}

int command_pack(int argc, char **argv)
{
	struct inputs inputs = { 0 };
	const char *output = NULL;
	struct command_line line = {
		.usage = "pack [FILE] [-o OUT] [FLAGS]",
		.about = "Unwinds the stack dumps, drops their bytes and the registers, and "
			 "stores every name.\n"
			 "The result is small, reads the same anywhere, and holds none of the "
			 "program's memory.",
		.examples = "  umrec pack -o shareable.data\n",
		.groups = { { flags, take, &output },
			    input_flag_group(&inputs),
			    symfs_flag_group(&inputs) },
	};
	struct error err;
	int rc = inputs_parse(&inputs, &line, argc, argv, &err);

	if (!rc)
		rc = pack(&inputs, output, &err);
	inputs_free(&inputs);
	return command_status(rc, &err);
}
