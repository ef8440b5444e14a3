/*
 * A database that is being filled. After its first failure every call does nothing, so callers
 * need not check. Values are always bound, and never part of a statement's text.
 */
#pragma once

#include <sqlite3.h>

#include "base/alloc.h"
#include "base/message.h"
#include "base/units.h"
#include "report/views/fields.h"

/* The next row of one table. */
struct insert {
	struct database *db;
	struct fields fields; /* a field that is written here sets the column of its name */
	sqlite3_stmt *statement;
	ARRAY(char *) columns;
	size_t next; /* where the search for a column starts: set them in order, for speed */
};

struct database {
	sqlite3 *handle;
	int failure, failure_errno; /* SQLite's code, and the system's or 0 */
	ARRAY(sqlite3_stmt *) statements;
	ARRAY(struct insert *) inserts;
};

/* @path is an empty file, which is worthless unless database_close() succeeds. */
void database_open(struct database *db, const char *path);
int database_close(struct database *db, struct error *err);

void database_run(struct database *db, const char *sql);

/* What these two return lasts as long as @db. */
sqlite3_stmt *database_prepare(struct database *db, const char *sql);
struct insert *database_insert(struct database *db, const char *table);

/* Returns the first column of the first row that @query finds for @text, or 0. */
int64_t database_find(struct database *db, sqlite3_stmt *query, const char *text);

/* A column that is not set is NULL. So is one set to NULL, or with set_count() to UNKNOWN. */
void set_count(struct insert *row, const char *column, uint64_t value);
void set_real(struct insert *row, const char *column, double value);

/* Stores all 64 bits, so a number from 2^63 up reads as negative. */
void set_bits(struct insert *row, const char *column, uint64_t value);

/* Copies @text, escaped as for a terminal: clients refuse text that is not UTF-8. */
void set_text(struct insert *row, const char *column, const char *text);

/* Adds the row and starts another. Returns its rowid. */
int64_t insert_row(struct insert *row);
