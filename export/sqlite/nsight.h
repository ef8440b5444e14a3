/* The tables that queries for Nsight Systems' export expect of unified memory. */
#pragma once

#include "export/sqlite/database.h"

/* Makes them from umrec's own, which are full. They are real tables, because scripts check. */
void nsight_derive(struct database *db, bool with_markers);
