/*
 * A program with phases and named objects, whose faults make a picture: a sweep, a scatter, blocks
 * and a buffer that is given back again and again. It is the one in docs/html.png.
 */
#include <pthread.h>
#include <stdlib.h>

#include "../../client/include/umrec.h"
#include "touch.h"

#define MESH_PAGES 12288
#define INDEX_PAGES 6144
#define MATRIX_PAGES 16384
#define SCRATCH_PAGES 2048
#define RESULT_PAGES 4096
#define BLOCKS 8
#define STEPS 5

#define FRAME __attribute__((noinline)) static

static char *mesh, *cell_index, *matrix, *scratch, *results;

static char *new_object(const char *name, long pages)
{
	char *base = counted_pages(pages);

	if (umrec_alloc(base, pages * PAGE, name))
		abort();
	return base;
}

static inline __attribute__((always_inline)) void work_on(volatile char *base, long page,
							  int effort)
{
	for (int i = 0; i < effort; i++)
		base[page * PAGE + i % PAGE] = (char)i;
}

FRAME void parse_vertices(long page)
{
	work_on(mesh, page, 2000);
}

FRAME void parse_faces(long page)
{
	work_on(mesh, page, 6000);
}

FRAME void load_mesh(void)
{
	UMREC_SCOPE("load");

	for (long page = 0; page < MESH_PAGES; page++)
		(page < MESH_PAGES * 2 / 3 ? parse_vertices : parse_faces)(page);
}

FRAME void insert_cell(uint32_t hash)
{
	work_on(cell_index, (hash >> 8) % INDEX_PAGES, 1500);
}

FRAME void build_index(void)
{
	UMREC_SCOPE("index");
	uint32_t hash = 1;

	for (long i = 0; i < 5 * INDEX_PAGES; i++)
		insert_cell(hash = hash * 1664525 + 1013904223);
	for (long page = 0; page < INDEX_PAGES; page++)
		work_on(cell_index, page, 1);
}

FRAME void fill_block(long block)
{
	for (long page = 0; page < MATRIX_PAGES / BLOCKS; page++)
		work_on(matrix, block * (MATRIX_PAGES / BLOCKS) + page, 8000);
}

FRAME void *assemble_half(void *first)
{
	for (long block = 0; block < BLOCKS / 2; block++)
		fill_block((long)first + block);
	return NULL;
}

FRAME void assemble(void)
{
	UMREC_SCOPE("assemble");
	pthread_t helper;

	if (pthread_create(&helper, NULL, assemble_half, (void *)(BLOCKS / 2)))
		abort();
	assemble_half(NULL);
	pthread_join(helper, NULL);
}

FRAME void smooth(void)
{
	for (long page = 0; page < SCRATCH_PAGES; page++)
		work_on(scratch, page, 6000);
	madvise(scratch, SCRATCH_PAGES * PAGE, MADV_DONTNEED);
}

FRAME void solve(void)
{
	UMREC_SCOPE("solve");

	for (int step = 0; step < STEPS; step++) {
		struct umrec_arg number = umrec_int("number", step);
		UMREC_SCOPE_WITH("solver", "step", &number, 1);

		smooth();
		work_on(matrix, 0, 3000000);
		umrec_counter("residual", 64 >> step);
	}
}

FRAME void write_results(void)
{
	UMREC_SCOPE("write");

	for (long page = RESULT_PAGES; page--;)
		work_on(results, page, 6000);
}

int main(void)
{
	mesh = new_object("mesh", MESH_PAGES);
	cell_index = new_object("cell index", INDEX_PAGES);
	matrix = new_object("stiffness matrix", MATRIX_PAGES);
	scratch = new_object("scratch", SCRATCH_PAGES);
	results = new_object("results", RESULT_PAGES);
	load_mesh();
	build_index();
	assemble();
	solve();
	umrec_instant("converged");
	write_results();
	return 0;
}
