/* umrec's own tables. docs/sqlite.md explains each column. */
#pragma once

#include "export/sqlite/database.h"

void schema_create(struct database *db);
