#include "export/sqlite/database.h"

#include <assert.h>
#include <errno.h>

#include "base/buffer.h"
#include "base/text.h"

static void check(struct database *db, int code)
{
	if (db->failure || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
		return;
	db->failure = code;
	if (code == SQLITE_FULL)
		db->failure_errno = ENOSPC;
	else if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
		db->failure_errno = sqlite3_system_errno(db->handle) ?: errno;
}

void database_open(struct database *db, const char *path)
{
	/* A name that starts with "file:" could be taken for a URI. */
	char *plain = xasprintf("%s%s", *path == '/' ? "" : "./", path);

	*db = (struct database){ 0 };
	/* Nobody else knows the file, and a failure discards it: so no locks and no journal. */
	check(db, sqlite3_open_v2(plain, &db->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
				  "unix-none"));
	database_run(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
			 "PRAGMA cache_size = -16384; BEGIN");
	free(plain);
}

static int explain(const struct database *db, struct error *err)
{
	int cause = db->failure_errno;
	const char *remedy = "Choose another place with -o.";

	if (cause == ENOSPC || cause == EDQUOT)
		remedy = "Free some space, or choose another place with -o.";
	else if (cause == EFBIG)
		remedy = "Raise the file size limit (ulimit -f).";
	return fail(err, "writing the database failed: %s. %s",
		    cause ? strerror(cause) : sqlite3_errstr(db->failure), remedy);
}

int database_close(struct database *db, struct error *err)
{
	database_run(db, "COMMIT");
	array_for_each (statement, &db->statements)
		sqlite3_finalize(*statement);
	array_for_each (row, &db->inserts) {
		array_for_each (column, &(*row)->columns)
			free(*column);
		array_free(&(*row)->columns);
		free(*row);
	}
	array_free(&db->statements);
	array_free(&db->inserts);
	sqlite3_close(db->handle);
	return db->failure ? explain(db, err) : 0;
}

void database_run(struct database *db, const char *sql)
{
	if (!db->failure)
		check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

sqlite3_stmt *database_prepare(struct database *db, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	if (!db->failure)
		check(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL));
	return *array_push(&db->statements) = statement;
}

static void set_field(void *row, const struct row_field *field)
{
	if (field->type >= FIELD_TEXT)
		set_text(row, field->name, field->text);
	else if (field->type == FIELD_REAL)
		set_real(row, field->name, field->real);
	else
		(field->type == FIELD_COUNT ? set_count : set_bits)(row, field->name,
								    field->number);
}

struct insert *database_insert(struct database *db, const char *table)
{
	struct insert *row = xcalloc(1, sizeof(*row));
	struct buffer sql = { 0 };
	sqlite3_stmt *all;

	buffer_printf(&sql, "SELECT * FROM %s", table);
	all = database_prepare(db, buffer_string(&sql));
	sql.len = 0;
	buffer_printf(&sql, "INSERT INTO %s VALUES (", table);
	for (int i = 0, count = sqlite3_column_count(all); i < count; i++) {
		*array_push(&row->columns) = xstrdup(sqlite3_column_name(all, i));
		buffer_printf(&sql, "?%c", i + 1 < count ? ',' : ')');
	}
	row->db = db;
	row->fields = (struct fields){ AS_SQLITE, .take = set_field, .context = row };
	row->statement = database_prepare(db, buffer_string(&sql));
	buffer_free(&sql);
	return *array_push(&db->inserts) = row;
}

int64_t database_find(struct database *db, sqlite3_stmt *query, const char *text)
{
	int64_t found = 0;
	int code;

	if (db->failure)
		return 0;
	check(db, sqlite3_bind_text(query, 1, text, -1, SQLITE_TRANSIENT));
	code = sqlite3_step(query);
	check(db, code);
	if (code == SQLITE_ROW)
		found = sqlite3_column_int64(query, 0);
	sqlite3_reset(query);
	return found;
}

static int parameter_of(struct insert *row, const char *column)
{
	for (size_t tries = row->columns.len; tries--;) {
		const char *name;

		if (row->next == row->columns.len)
			row->next = 0;
		name = row->columns.items[row->next++];
		if (*name == *column && !strcmp(name, column))
			return row->next;
	}
	assert(!"no such column");
	return 0;
}

void set_bits(struct insert *row, const char *column, uint64_t value)
{
	if (!row->db->failure)
		check(row->db, sqlite3_bind_int64(row->statement, parameter_of(row, column),
						  (int64_t)value));
}

void set_count(struct insert *row, const char *column, uint64_t value)
{
	if (value != UNKNOWN)
		set_bits(row, column, value);
}

void set_real(struct insert *row, const char *column, double value)
{
	if (!row->db->failure)
		check(row->db,
		      sqlite3_bind_double(row->statement, parameter_of(row, column), value));
}

void set_text(struct insert *row, const char *column, const char *text)
{
	const char *end = text;

	if (!text || row->db->failure)
		return;
	while (*end >= ' ' && *end <= '~')
		end++;
	check(row->db, sqlite3_bind_text(row->statement, parameter_of(row, column),
					 *end ? text_escape(text) : xstrdup(text), -1, free));
}

int64_t insert_row(struct insert *row)
{
	if (row->db->failure)
		return 0;
	check(row->db, sqlite3_step(row->statement));
	sqlite3_reset(row->statement);
	sqlite3_clear_bindings(row->statement);
	row->next = 0;
	return sqlite3_last_insert_rowid(row->db->handle);
}
