#include "export/diff_flame.h"

#include <inttypes.h>

#include "base/text.h"

#define WIDTH 1200
#define MARGIN 10
#define TOP 58
#define FRAME_HEIGHT 17
#define CHARACTER_WIDTH 7.3 /* of the monospace font at 12 px */
#define NARROWEST 0.5

/* Appends @text as XML. If it has more than @room characters, which is 3 or more, it is cut. */
static void put_xml(struct buffer *out, const char *text, size_t room)
{
	char *safe = text_escape(text);
	const char *at = safe;
	size_t count = 0;

	for (const char *byte = safe; *byte; byte++)
		count += (*byte & 0xc0) != 0x80;
	for (count = count > room ? room - 2 : count; *at && count; count--) {
		uint32_t code = 0;
		int len = utf8_decode(at, &code);

		if (code == 0xfffe || code == 0xffff)
			buffer_printf(out, "&#xfffd;"); /* XML forbids these two */
		else if (strchr("&<>\"", *at))
			buffer_printf(out, "&#%d;", *at);
		else
			buffer_append(out, at, len);
		at += MAX(len, 1);
	}
	buffer_printf(out, "%s", *at ? ".." : "");
	free(safe);
}

/* The colour is as strong as the change is large against the frame's width. */
static void put_frame(struct buffer *out, const struct diff *d, const char *name,
		      const uint64_t *sums, size_t row, double x, double width)
{
	double change =
		((double)sums[AFTER] - (double)sums[BEFORE]) / (double)MAX(sums[DIFF_LARGER], 1);
	int strength = (int)(MIN(change < 0 ? -change : change, 1) * 140), pale = 232 - strength,
	    full = 232 + strength / 7;
	size_t y = TOP + row * FRAME_HEIGHT, room = (size_t)(MAX(width - 6, 0) / CHARACTER_WIDTH);

	buffer_printf(out, "<g><title>");
	put_xml(out, name, SIZE_MAX);
	buffer_printf(out, "\nbefore %s, after %s: %s (%s)</title>", d->format(sums[BEFORE]).text,
		      d->format(sums[AFTER]).text, diff_format_change(d, sums).text,
		      diff_format_percent(sums[BEFORE], sums[AFTER]).text);
	buffer_printf(
		out,
		"<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" fill=\"rgb(%d,%d,%d)\"/>",
		x, y, width, FRAME_HEIGHT, change > 0 ? full : pale, pale + strength / 4,
		change > 0 ? pale : full);
	if (room >= 3) {
		buffer_printf(out, "<text x=\"%.1f\" y=\"%zu\">", x + 3, y + 12);
		put_xml(out, name, room);
		buffer_printf(out, "</text>");
	}
	buffer_printf(out, "</g>\n");
}

static void put_heading(struct buffer *out, const struct diff *d, size_t rows)
{
	size_t height = TOP + rows * FRAME_HEIGHT + MARGIN;
	char *title = xasprintf("%s to %s: %s %s (%s)", d->paths[BEFORE], d->paths[AFTER],
				diff_format_change(d, d->totals).text, d->noun,
				diff_format_percent(d->totals[BEFORE], d->totals[AFTER]).text);

	buffer_printf(
		out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		"font-family=\"monospace\" font-size=\"12\">\n"
		"<style>g rect{stroke:#fff;stroke-width:.5}g:hover rect{stroke:#000}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"22\" font-size=\"16\">",
		WIDTH, height, MARGIN);
	put_xml(out, title, SIZE_MAX);
	buffer_printf(out,
		      "</text>\n<text x=\"%d\" y=\"44\">Red grew and blue shrank. Each stack is as "
		      "wide as on its larger side. Point at a frame for its figures.",
		      MARGIN);
	for (enum side side = BEFORE; side < SIDES; side++) {
		if (d->sides[side].lost_samples || d->sides[side].has_shortfall ||
		    !d->sides[side].complete)
			buffer_printf(out, " %s LACKS SAMPLES.",
				      side == BEFORE ? "BEFORE" : "AFTER");
	}
	buffer_printf(out, "</text>\n");
	free(title);
}

void diff_flame_svg(struct buffer *out, struct diff *d)
{
	uint64_t all[MEASURES] = { d->totals[BEFORE], d->totals[AFTER] };
	struct call_tree tree;
	double scale, *next_x; /* by depth, where the next frame begins */
	size_t depth = 0;

	array_for_each (stack, &d->stacks)
		all[DIFF_LARGER] += stack->sums[DIFF_LARGER];
	scale = (WIDTH - 2 * MARGIN) / (double)MAX(all[DIFF_LARGER], 1);
	tree = call_tree_make(&d->stacks, true, DIFF_LARGER, NARROWEST / scale);
	array_for_each (n, &tree)
		depth = MAX(depth, n->depth + 1);
	next_x = xcalloc(depth + 1, sizeof(*next_x));
	next_x[0] = MARGIN;
	put_heading(out, d, depth + 1);
	put_frame(out, d, "all", all, 0, MARGIN, WIDTH - 2 * MARGIN);
	array_for_each (n, &tree) {
		double width = (double)n->sums[DIFF_LARGER] * scale;

		put_frame(out, d, n->name ? n->name : "[too narrow to draw]", n->sums, n->depth + 1,
			  next_x[n->depth], width);
		next_x[n->depth + 1] = next_x[n->depth];
		next_x[n->depth] += width;
	}
	buffer_printf(out, "</svg>\n");
	free(next_x);
	array_free(&tree);
}

void diff_flame_html(struct buffer *out, struct diff *d)
{
	buffer_printf(out,
		      "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>umrec diff</title>\n");
	diff_flame_svg(out, d);
}

void diff_flame_folded(struct buffer *out, struct diff *d)
{
	array_for_each (stack, &d->stacks) {
		stack_fold(out, stack, true);
		buffer_printf(out, " %" PRIu64 " %" PRIu64 "\n", stack->sums[BEFORE],
			      stack->sums[AFTER]);
	}
}
