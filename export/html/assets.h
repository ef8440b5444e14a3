/* The parts of the page that are the same for every recording. They are the files in page/. */
#pragma once

#include <stdio.h>

/* These write what goes before and after the JSON of the data. */
void assets_put_opening(FILE *out);
void assets_put_closing(FILE *out);

/* Returns about how much assets_put_closing() writes. */
size_t assets_closing_bytes(void);
