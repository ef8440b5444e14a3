#include "report/top/screen.h"

#include <curses.h>
#include <locale.h>
#include <unistd.h>

#include "base/alloc.h"

/* This header defines many common words as macros, so it comes last. */
#include <term.h>

#define FOOTER_ROWS 2

bool screen_is_possible(void)
{
	bool moves;
	int cause;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
	    setupterm(NULL, STDOUT_FILENO, &cause) != OK)
		return false;
	moves = cursor_address != NULL;
	del_curterm(cur_term);
	return moves;
}

/* ncurses calls its own SCREEN `struct screen`. */
struct screen *screen_open(struct error *err)
{
	SCREEN *s;

	setlocale(LC_CTYPE, "");
	s = newterm(NULL, stdout, stdin);
	if (!s) {
		error_format(err, false, "cannot use this terminal. Check TERM, or add `| cat`.");
		return NULL;
	}
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	curs_set(0);
	return s;
}

void screen_close(struct screen *s)
{
	if (!s)
		return;
	endwin();
	delscreen(s);
}

struct screen_size screen_size(void)
{
	return (struct screen_size){ MAX(LINES - FOOTER_ROWS, 0), COLS };
}

/* What does not fit runs on to the rows below, so they are cleared. Draw from the top down. */
static void show_row(int row, const char *text, size_t len, bool is_highlighted)
{
	if (mvaddnstr(row, 0, text, (int)len) != ERR && getcury(stdscr) == row)
		clrtoeol();
	if (is_highlighted)
		mvchgat(row, 0, -1, A_REVERSE, 0, NULL);
	if (move(row + 1, 0) != ERR)
		clrtobot();
}

void screen_show(const char *body, const char *status, const char *keys)
{
	bool follows_empty = false;

	erase();
	for (int row = 0; *body && row < LINES - FOOTER_ROWS; row++) {
		size_t len = strcspn(body, "\n");

		show_row(row, body, len, follows_empty);
		follows_empty = !len;
		body += len + (body[len] == '\n');
	}
	show_row(LINES - 2, status, strlen(status), false);
	show_row(LINES - 1, keys, strlen(keys), true);
	refresh();
}

int screen_key(void)
{
	return getch();
}
