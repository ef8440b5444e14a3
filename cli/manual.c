#include "cli/manual.h"

#include <ctype.h>
#include <stdio.h>

static void put_text(const char *text)
{
	for (const char *at = text; *at; at++) {
		if ((at == text || at[-1] == '\n') && strchr(".'", *at))
			fputs("\\&", stdout);
		if (strchr("-\\'`", *at))
			fputs(*at == '-'    ? "\\-"
			      : *at == '\\' ? "\\e"
			      : *at == '`'  ? "\\(ga"
					    : "\\(aq",
			      stdout);
		else
			putchar(*at);
	}
}

static void put_flag(const struct flag *f)
{
	fputs(".TP\n\\fB", stdout);
	if (f->id < FLAG_LONG_ONLY)
		printf("\\-%c%s", f->id, f->name ? "\\fR, \\fB" : "");
	put_text(f->name ? "--" : "");
	put_text(f->name ? f->name : "");
	printf("\\fR%s\\fI", f->value && *f->value != '[' ? " " : "");
	put_text(f->value ? f->value : "");
	fputs("\\fR\n", stdout);
	put_text(f->help);
	putchar('\n');
}

void manual_print_title(const char *name, const char *summary)
{
	fputs(".TH UMREC\\-", stdout);
	for (const char *at = name; *at; at++)
		putchar(toupper((unsigned char)*at));
	printf(" 1 \"\" \"umrec " UMREC_VERSION "\"\n.ad l\n.nh\n.SH NAME\numrec\\-%s \\- ", name);
	put_text(summary);
}

void manual_print_body(const struct command_line *line)
{
	fputs("\n.SH SYNOPSIS\n.B umrec\n", stdout);
	put_text(line->usage);
	fputs("\n.SH DESCRIPTION\n", stdout);
	put_text(line->about);
	fputs(line->groups[0].flags ? "\n.SH OPTIONS\n" : "\n", stdout);
	for (size_t i = 0; i < ARRAY_LEN(line->groups) && line->groups[i].flags; i++) {
		for (const struct flag *f = line->groups[i].flags; f->id; f++) {
			if (f->help)
				put_flag(f);
		}
	}
	fputs(".SH EXAMPLES\n.nf\n", stdout);
	put_text(line->examples);
	fputs(".fi\n.SH SEE ALSO\n.BR umrec (1),\nwhich says where the full manual is.\n", stdout);
}
