#include "export/html/assets.h"

#include "export/html/page.h"

#define SHA256_BYTES 32

/* embed.cmake defines the paths and the hashes. */
#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n"                                                           \
		".globl " #name "\n"                                                               \
		".hidden " #name "\n" #name ":\n"                                                  \
		".incbin \"" path "\"\n"                                                           \
		".byte 0\n"                                                                        \
		".popsection")

__attribute__((visibility("hidden"))) extern const char asset_body[], asset_style[], asset_script[];

EMBED(asset_body, PAGE_SOURCE "/body.html");
EMBED(asset_style, PAGE_SOURCE "/style.css");
EMBED(asset_script, PAGE_SCRIPT);

static void put_hash(FILE *out, const char *directive, const char *hex)
{
	uint8_t hash[SHA256_BYTES];
	char *text;

	for (size_t i = 0; i < sizeof(hash); i++)
		hash[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	text = page_base64(hash, sizeof(hash));
	fprintf(out, "; %s 'sha256-%s'", directive, text);
	free(text);
}

void assets_put_opening(FILE *out)
{
	/* A name that did escape from the data could still neither run nor fetch anything. */
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
	      out);
	put_hash(out, "script-src", PAGE_SCRIPT_SHA256);
	put_hash(out, "style-src", PAGE_STYLE_SHA256);
	fprintf(out, "\">\n<style>%s</style>\n%s<script type=\"application/json\" id=\"data\">",
		asset_style, asset_body);
}

void assets_put_closing(FILE *out)
{
	fprintf(out, "</script>\n<script>%s</script>\n</html>\n", asset_script);
}

size_t assets_closing_bytes(void)
{
	return strlen(asset_script);
}
