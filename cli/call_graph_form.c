#include "cli/call_graph_form.h"

#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/query_flags.h"

static bool is(const char *word, const char *name)
{
	return !strcasecmp(word, name);
}

/* Returns whether @word is a part of a form. As in perf, a second number limits the stacks. */
static bool take_word(struct call_graph_form *form, const char *word)
{
	static const char *const styles[] = { [STACKS_GRAPH] = "graph",
					      [STACKS_FRACTAL] = "fractal",
					      [STACKS_FLAT] = "flat",
					      [STACKS_FOLDED] = "folded" };
	static const char *const figures[] = {
		[FIGURE_PERCENT] = "percent", [FIGURE_PERIOD] = "period", [FIGURE_COUNT] = "count"
	};

	for (size_t i = STACKS_GRAPH; i < ARRAY_LEN(styles); i++) {
		if (is(word, styles[i])) {
			form->style = i;
			return true;
		}
	}
	for (size_t i = 0; i < ARRAY_LEN(figures); i++) {
		if (is(word, figures[i])) {
			form->figure = i;
			return true;
		}
	}
	if (is(word, "caller") || is(word, "callee")) {
		form->has_order = true;
		form->top_down = is(word, "caller");
		return true;
	}
	form->none |= is(word, "none");
	if (is(word, "none") || is(word, "function"))
		return true;
	if (form->has_limit)
		return parse_u64(word, &form->max_stacks);
	return form->has_limit = parse_percentage(word, &form->limit);
}

static int parse_form(struct call_graph_form *form, const char *text, struct error *err)
{
	char *copy = xstrdup(text), *rest = copy;
	int rc = 0;

	*form = (struct call_graph_form){ .given = true, .style = STACKS_GRAPH };
	for (const char *word; !rc && (word = text_next_item(&rest));) {
		if (is(word, "address") || is(word, "srcline") || is(word, "branch"))
			rc = fail_usage(
				err,
				"-g %s is not supported, because stacks are merged by function. "
				"For inclusive costs by line, use --children --sort line.",
				word);
		else if (!take_word(form, word))
			rc = fail_usage(err,
					"bad -g '%s'. Give some of: graph, fractal, flat, folded "
					"or none; a least percentage; a number of stacks; caller "
					"or callee; percent, period or count.",
					text);
	}
	free(copy);
	return rc;
}

static bool begins_like_a_form(const char *text)
{
	char *word = xstrndup(text, strcspn(text, ", "));
	bool known = take_word(&(struct call_graph_form){ 0 }, word) || is(word, "address") ||
		     is(word, "srcline");

	free(word);
	return known;
}

int call_graph_form_take(struct call_graph_form *form, int *argc, char **argv, struct error *err)
{
	static const char with_value[] = "--call-graph=";
	static char plain[] = "-g";

	for (int i = 1; argv[i] && strcmp(argv[i], "--") != 0; i++) {
		const char *next = argv[i + 1], *text = NULL;

		if (!strncmp(argv[i], with_value, strlen(with_value))) {
			text = argv[i] + strlen(with_value);
		} else if (!strncmp(argv[i], plain, 2) && begins_like_a_form(argv[i] + 2)) {
			text = argv[i] + 2;
		} else if ((!strcmp(argv[i], plain) || !strcmp(argv[i], "--call-graph")) && next &&
			   begins_like_a_form(next) && access(next, F_OK)) {
			text = next;
			memmove(&argv[i + 1], &argv[i + 2], (--*argc - i) * sizeof(*argv));
		}
		if (text && parse_form(form, text, err))
			return -1;
		argv[i] = text ? plain : argv[i];
	}
	return 0;
}
