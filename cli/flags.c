#include "cli/flags.h"

#include <getopt.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/abbreviations.h"
#include "cli/manual.h"

/* getopt reports a long flag as this plus its index, so ids need be unique only within a group. */
#define INDEX_BASE 1000

struct known_flag {
	const struct flag *flag;
	const struct flag_group *group;
};

struct parser {
	const struct command_line *line;
	ARRAY(struct known_flag) known;
	ARRAY(struct option) longs;
	struct names abbreviations;
	struct buffer letters;
};

static int argument_kind(const struct flag *f)
{
	return !f->value ? no_argument : f->value[0] == '[' ? optional_argument : required_argument;
}

/* getopt takes the first exact match, so these come after the flags themselves. */
static void learn_abbreviations(struct parser *p)
{
	for (size_t i = 0, flags = p->longs.len; i < flags; i++) {
		struct option o = p->longs.items[i];
		const char *name = o.name;

		for (size_t len = shortest_kept_abbreviation(name); name[len]; len++) {
			o.name = *array_push(&p->abbreviations) = xstrndup(name, len);
			*array_push(&p->longs) = o;
		}
	}
}

static void learn_flags(struct parser *p)
{
	const struct command_line *line = p->line;

	buffer_printf(&p->letters, "%s:h", line->runs_command ? "+" : "");
	*array_push(&p->longs) = (struct option){ "help", optional_argument, NULL, 'h' };
	for (const struct flag_group *g = line->groups;
	     g < line->groups + ARRAY_LEN(line->groups) && g->flags; g++) {
		for (const struct flag *f = g->flags; f->id; f++) {
			if (f->name)
				*array_push(&p->longs) =
					(struct option){ f->name, argument_kind(f), NULL,
							 INDEX_BASE + p->known.len };
			if (f->id < FLAG_LONG_ONLY)
				buffer_printf(&p->letters, "%c%.*s", f->id, argument_kind(f), "::");
			*array_push(&p->known) = (struct known_flag){ f, g };
		}
	}
	learn_abbreviations(p);
	array_push(&p->longs);
}

static void print_help(const struct parser *p)
{
	struct table t = { .align = "ll", .indent = 2 };

	printf("usage: umrec %s\n\n%s\n\n", p->line->usage, p->line->about);
	array_for_each (known, &p->known) {
		const struct flag *f = known->flag;
		char letter[] = { '-', (char)f->id, f->name ? ',' : '\0', ' ', '\0' };

		if (!f->help)
			continue;
		table_cell(&t, "%s%s%s%s%s", f->id < FLAG_LONG_ONLY ? letter : "    ",
			   f->name ? "--" : "", f->name ? f->name : "",
			   argument_kind(f) == required_argument ? " " : "",
			   f->value ? f->value : "");
		table_cell(&t, "%s", f->help);
	}
	table_print(&t, stdout);
	printf("%sExamples:\n%s", p->known.len ? "\n" : "", p->line->examples);
}

static const struct known_flag *find(const struct parser *p, int code)
{
	array_for_each (known, &p->known) {
		if (code >= INDEX_BASE ? code - INDEX_BASE == known - p->known.items
				       : code == known->flag->id)
			return known;
	}
	return NULL;
}

static int unknown_flag(const struct parser *p, char **argv, struct error *err)
{
	char *typed = optopt ? xasprintf("-%c", optopt)
			     : xstrndup(argv[optind - 1], strcspn(argv[optind - 1], "="));
	struct suggestion near = { .typed = typed + 2 };

	array_for_each (known, &p->known) {
		if (!optopt && known->flag->name)
			suggestion_offer(&near, known->flag->name);
	}
	if (near.best)
		error_format(err, true, "unknown flag '%s'. Did you mean --%s?", typed, near.best);
	else
		error_format(err, true, "unknown flag '%s'. See `umrec %s --help`.", typed,
			     argv[0]);
	free(typed);
	return -1;
}

/* getopt takes an optional value only after "=", but people also write `--threads 4 -- cmd`. */
static const char *detached_value(const struct parser *p, int argc, char **argv)
{
	if (!p->line->runs_command || optind >= argc || argv[optind][0] == '-')
		return NULL;
	if (strspn(argv[optind], "0123456789") == strlen(argv[optind]))
		return argv[optind++];
	for (int i = optind + 1; i < argc; i++) {
		if (!strcmp(argv[i], "--") && (i == optind + 1 || argv[optind + 1][0] == '-'))
			return argv[optind++];
	}
	return NULL;
}

static int take_flags(const struct parser *p, int argc, char **argv, struct error *err)
{
	for (int code; (code = getopt_long(argc, argv, (const char *)p->letters.data,
					   p->longs.items, NULL)) != -1;) {
		const struct known_flag *known =
			find(p, code == ':' || code == '?' ? optopt : code);
		const char *value = optarg;

		if (code == 'h') {
			if (value && !strcmp(value, "man"))
				manual_print_body(p->line);
			else
				print_help(p);
			return FLAGS_HELPED;
		}
		if (!known)
			return unknown_flag(p, argv, err);
		if (code == ':')
			return fail_usage(err, "%s needs a value: %s.", argv[optind - 1],
					  known->flag->value);
		if (code == '?')
			return fail_usage(err, "--%s takes no value.", known->flag->name);
		if (!value && code >= INDEX_BASE && argument_kind(known->flag) == optional_argument)
			value = detached_value(p, argc, argv);
		if (known->group->take(known->group->context, known->flag->id, value, err))
			return -1;
	}
	return 0;
}

int flags_parse(const struct command_line *line, int argc, char **argv, char ***operands,
		struct error *err)
{
	struct parser p = { .line = line };
	int rc;

	learn_flags(&p);
	optind = 0;
	rc = take_flags(&p, argc, argv, err);
	*operands = argv + optind;
	array_free(&p.known);
	array_free(&p.longs);
	names_free(&p.abbreviations);
	buffer_free(&p.letters);
	return rc;
}

static int take_json(void *as_json, int id, const char *value, struct error *err)
{
	(void)id;
	(void)value;
	(void)err;
	*(bool *)as_json = true;
	return 0;
}

struct flag_group json_flag_group(bool *as_json)
{
	static const struct flag flags[] = { { FLAG_LONG_ONLY, "json", NULL, "print JSON" },
					     { 0 } };

	return (struct flag_group){ flags, take_json, as_json };
}
