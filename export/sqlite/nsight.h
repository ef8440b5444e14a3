/* The tables that queries for Nsight Systems' export expect of unified memory. */
#pragma once

#include "export/sqlite/database.h"

/* Derives them from umrec's finished tables. They are no views, since scripts check for that. */
void nsight_derive(struct database *db, bool with_markers);
