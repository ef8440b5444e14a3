#include "cli/abbreviations.h"

#include "base/alloc.h"

/* Scripts were written while each of these was unique. The bar marks the shortest form. */
static const char *const kept[] = {
	"all-c|pus",	  "b|uffer-budget", "ca|ll-graph", "cl|ockid",	    "co|mm",
	"de|lay",	  "e|vent",	    "f|req",	   "g|pu-counters", "h|elp",
	"i|nput",	  "k|eep-running",  "l|dlat",	   "m|arker",	    "mm|ap-pages",
	"no-s|ymbols",	  "o|utput",	    "pe|riod",	   "p|id",	    "ru|ns",
	"switch-o|utput", "s|ymfs",	    "tim|estamp",  "tr|ace-marker", "u|ser-regs",
	"v|erbose",
};

size_t shortest_kept_abbreviation(const char *flag)
{
	for (size_t i = 0; i < ARRAY_LEN(kept); i++) {
		size_t len = strcspn(kept[i], "|");

		if (!strncmp(flag, kept[i], len) && !strcmp(flag + len, kept[i] + len + 1))
			return len;
	}
	return strlen(flag);
}
