#include "export/sqlite/nsight.h"

#include "base/buffer.h"
#include "read/passes/gpu/names.h"

/* The copy kinds of migrations follow CUPTI's own. */
#define FIRST_MIGRATION 11

/* Bit 48 is the number of the machine, which is 1 in an export from one. */
#define GLOBAL_PID "((1 << 48) | (pid << 24))"

#define STRING_ID(column) "(SELECT id FROM StringIds WHERE value = g." column ")"
#define NUMBER(table, column)                                                                      \
	"(SELECT id FROM words WHERE list = '" table "' AND word = " column ")"

#define COPIES "ENUM_CUDA_MEMCPY_OPER"
#define MEMORIES "ENUM_CUDA_MEM_KIND"
#define CAUSES "ENUM_CUDA_UNIF_MEM_MIGRATION"
#define SYNCS "ENUM_CUPTI_SYNC_TYPE"
#define OPERATIONS "ENUM_CUDA_DEV_MEM_EVENT_OPER"
#define ACCESSES "ENUM_CUDA_UNIF_MEM_ACCESS_TYPE"

static const char tables[] =
	"CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT NOT NULL UNIQUE);"
	"CREATE TABLE META_DATA_EXPORT (name TEXT NOT NULL, value TEXT);"
	"CREATE TABLE TARGET_INFO_SESSION_START_TIME (\n"
	"  utcEpochNs INTEGER, utcTime TEXT, localTime TEXT);"
	"CREATE TABLE PROCESSES (globalPid INTEGER, pid INTEGER, name TEXT);"
	"CREATE TABLE ThreadNames (\n"
	"  nameId INTEGER NOT NULL, priority INTEGER, globalTid INTEGER);"
	"CREATE TABLE CUDA_UM_CPU_PAGE_FAULT_EVENTS (\n"
	"  start INTEGER NOT NULL, globalPid INTEGER NOT NULL, address INTEGER NOT NULL,\n"
	"  originalFaultPc INTEGER, CpuInstruction INTEGER NOT NULL,\n"
	"  module INTEGER NOT NULL, unresolvedFaultPc INTEGER, sourceFile INTEGER,\n"
	"  sourceLine INTEGER, bytes INTEGER, demandedBytes INTEGER, migratedBytes INTEGER,\n"
	"  sizeSource TEXT, faultId INTEGER);"
	"CREATE TABLE CUDA_UM_GPU_PAGE_FAULT_EVENTS (\n"
	"  start INTEGER NOT NULL, end INTEGER NOT NULL, globalPid INTEGER NOT NULL,\n"
	"  deviceId INTEGER, address INTEGER NOT NULL, numberOfPageFaults INTEGER,\n"
	"  faultAccessType INTEGER NOT NULL);"
	"CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (\n"
	"  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER,\n"
	"  contextId INTEGER, greenContextId INTEGER, streamId INTEGER,\n"
	"  correlationId INTEGER, globalPid INTEGER, bytes INTEGER, copyKind INTEGER,\n"
	"  deprecatedSrcId INTEGER, srcKind INTEGER, dstKind INTEGER, srcDeviceId INTEGER,\n"
	"  srcContextId INTEGER, dstDeviceId INTEGER, dstContextId INTEGER,\n"
	"  migrationCause INTEGER, graphNodeId INTEGER, virtualAddress INTEGER,\n"
	"  copyCount INTEGER);"
	"CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (\n"
	"  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER,\n"
	"  contextId INTEGER, greenContextId INTEGER, streamId INTEGER,\n"
	"  correlationId INTEGER, globalPid INTEGER, demangledName INTEGER,\n"
	"  shortName INTEGER, mangledName INTEGER, launchType INTEGER, cacheConfig INTEGER,\n"
	"  registersPerThread INTEGER, gridX INTEGER, gridY INTEGER, gridZ INTEGER,\n"
	"  blockX INTEGER, blockY INTEGER, blockZ INTEGER, staticSharedMemory INTEGER,\n"
	"  dynamicSharedMemory INTEGER, localMemoryPerThread INTEGER,\n"
	"  localMemoryTotal INTEGER, gridId INTEGER, sharedMemoryExecuted INTEGER,\n"
	"  graphNodeId INTEGER, sharedMemoryLimitConfig INTEGER, graphId INTEGER);"
	"CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (\n"
	"  start INTEGER NOT NULL, end INTEGER NOT NULL, eventClass INTEGER NOT NULL,\n"
	"  globalTid INTEGER, correlationId INTEGER, nameId INTEGER, returnValue INTEGER,\n"
	"  callchainId INTEGER);"
	"CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (\n"
	"  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER,\n"
	"  contextId INTEGER, greenContextId INTEGER, streamId INTEGER,\n"
	"  correlationId INTEGER, globalPid INTEGER, value INTEGER, bytes INTEGER,\n"
	"  graphNodeId INTEGER, memKind INTEGER);"
	"CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (\n"
	"  start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER,\n"
	"  contextId INTEGER, greenContextId INTEGER, streamId INTEGER,\n"
	"  correlationId INTEGER, globalPid INTEGER, syncType INTEGER, eventId INTEGER);"
	"CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (\n"
	"  start INTEGER NOT NULL, globalPid INTEGER NOT NULL, deviceId INTEGER,\n"
	"  contextId INTEGER, address INTEGER, pc INTEGER, bytes INTEGER, memKind INTEGER,\n"
	"  memoryOperationType INTEGER, name TEXT, correlationId INTEGER, streamId INTEGER);"
	"CREATE TABLE TARGET_INFO_GPU (\n"
	"  vmId INTEGER, id INTEGER, name TEXT, busLocation TEXT, totalMemory INTEGER,\n"
	"  memoryBandwidth INTEGER, smCount INTEGER, uuid TEXT, chipName TEXT,\n"
	"  cuDevice INTEGER, computeMajor INTEGER, computeMinor INTEGER);"
	"CREATE TABLE TARGET_INFO_CUDA_DEVICE (\n"
	"  gpuId INTEGER, cudaId INTEGER, pid INTEGER, uuid TEXT, numMultiprocessors INTEGER);"
	"CREATE TABLE NVTX_EVENTS (\n"
	"  start INTEGER NOT NULL, end INTEGER, eventType INTEGER NOT NULL, rangeId INTEGER,\n"
	"  category INTEGER, color INTEGER, text TEXT, globalTid INTEGER,\n"
	"  endGlobalTid INTEGER, textId INTEGER, domainId INTEGER);";

/* A NULL is ignored like a string that is there already. */
static const char strings[] =
	"CREATE TEMP VIEW cpu_faults AS\n"
	"  SELECT g.*, f.file, f.line, f.sym IS NULL AS unresolved,\n"
	"    ifnull(f.sym, printf('0x%x', ip)) AS sym, ifnull(f.dso, '[unknown]') AS dso\n"
	"  FROM gpu_events g JOIN frames f ON f.id = frame_id WHERE kind = 'cpu_fault';"
	"INSERT OR IGNORE INTO StringIds (value)\n"
	"  SELECT sym FROM cpu_faults UNION ALL SELECT dso FROM cpu_faults\n"
	"  UNION ALL SELECT file FROM cpu_faults UNION ALL SELECT comm FROM threads\n"
	"  UNION ALL SELECT kernel FROM gpu_events UNION ALL SELECT mangled FROM gpu_events\n"
	"  UNION ALL SELECT short_name FROM gpu_events UNION ALL SELECT name FROM gpu_events;";

/* Nsight has one name for each id. The latest is taken. */
static const char names[] =
	"INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PRODUCT_NAME', 'umrec'),\n"
	"  ('EXPORT_PRODUCT_VERSION', '" UMREC_VERSION "'), ('EXPORT_SCHEMA_VERSION', '3.16.1'),\n"
	"  ('EXPORT_SCHEMA_VERSION_MAJOR', '3'), ('EXPORT_SCHEMA_VERSION_MINOR', '16'),\n"
	"  ('EXPORT_SCHEMA_VERSION_MICRO', '1');"
	"INSERT INTO TARGET_INFO_SESSION_START_TIME\n"
	"  SELECT value, strftime('%Y-%m-%dT%H:%M:%S', value / 1000000000, 'unixepoch'),\n"
	"    strftime('%Y-%m-%dT%H:%M:%S', value / 1000000000, 'unixepoch', 'localtime')\n"
	"  FROM recording WHERE key = 'start_realtime_ns' AND value IS NOT NULL;"
	"INSERT INTO PROCESSES SELECT " GLOBAL_PID ", pid, program\n"
	"  FROM (SELECT pid, program, max(id) FROM threads GROUP BY pid);"
	"INSERT INTO ThreadNames SELECT s.id, NULL, " GLOBAL_PID " | tid\n"
	"  FROM (SELECT pid, tid, comm, max(id) FROM threads GROUP BY pid, tid)\n"
	"  JOIN StringIds s ON s.value = comm;";

/* clang-format off */
static const char faults[] =
	"INSERT INTO CUDA_UM_CPU_PAGE_FAULT_EVENTS"
	"  SELECT start, " GLOBAL_PID ", addr, ip, " STRING_ID("sym") ", " STRING_ID("dso") ","
	"    unresolved, " STRING_ID("file") ", line, fault_bytes, demanded_bytes,"
	"    migrated_bytes, size_source, fault_id FROM cpu_faults g;"
	"INSERT INTO CUDA_UM_GPU_PAGE_FAULT_EVENTS"
	"  SELECT start, end, " GLOBAL_PID ", device, addr, fault_groups, " NUMBER(ACCESSES, "access")
	"  FROM gpu_events WHERE kind = 'gpu_fault';";

static const char copies[] =
	"INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, contextId, streamId,"
	"    correlationId, globalPid, bytes, copyKind, srcKind, dstKind, srcDeviceId,"
	"    dstDeviceId, migrationCause, virtualAddress, graphNodeId)"
	"  SELECT start, end, device, ifnull(context, 0), ifnull(stream, 0),"
	"    ifnull(correlation, 0), " GLOBAL_PID ", bytes,"
	     NUMBER(COPIES, "ifnull(direction, 'um ' || kind)") ","
	     NUMBER(MEMORIES, "ifnull(from_memory, 'unknown')") ","
	     NUMBER(MEMORIES, "ifnull(to_memory, 'unknown')") ","
	"    CASE kind WHEN 'dtod' THEN from_device END, CASE kind WHEN 'dtod' THEN to_device END,"
	     NUMBER(CAUSES, "cause") ", addr, graph_node"
	"  FROM gpu_events WHERE kind IN ('copy', 'htod', 'dtoh', 'dtod');";

static const char kernels[] =
	"INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, contextId, streamId,"
	"    correlationId, globalPid, demangledName, shortName, mangledName,"
	"    gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread,"
	"    staticSharedMemory, dynamicSharedMemory, graphId, graphNodeId)"
	"  SELECT start, end, device, context, stream, correlation, " GLOBAL_PID ","
	     STRING_ID("kernel") "," STRING_ID("short_name") "," STRING_ID("mangled") ","
	"    grid_x, grid_y, grid_z, block_x, block_y, block_z, registers,"
	"    static_shared_bytes, dynamic_shared_bytes, graph, graph_node"
	"  FROM gpu_events g WHERE kind = 'kernel';";

/* An event's class is 0 for a call of the runtime, and 1 for one of the driver. */
static const char calls[] =
	"INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME"
	"  SELECT start, end, api = 'driver', " GLOBAL_PID " | (SELECT tid FROM threads t"
	"    WHERE t.id = thread_id), correlation, " STRING_ID("name") ", result, NULL"
	"  FROM gpu_events g WHERE kind = 'call';"
	"INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET"
	"  SELECT start, end, device, context, NULL, stream, correlation, " GLOBAL_PID ","
	"    value, bytes, graph_node, " NUMBER(MEMORIES, "memory")
	"  FROM gpu_events WHERE kind = 'memset';"
	"INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"
	"  SELECT start, end, NULL, context, NULL, ifnull(stream, 4294967295), correlation,"
	     GLOBAL_PID "," NUMBER(SYNCS, "sync") ", ifnull(event, 4294967295)"
	"  FROM gpu_events WHERE kind = 'sync';"
	"INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS"
	"  SELECT start, " GLOBAL_PID ", device, context, addr, 0, bytes,"
	     NUMBER(MEMORIES, "memory") "," NUMBER(OPERATIONS, "kind") ", NULL, correlation, NULL"
	"  FROM gpu_events WHERE kind IN ('memory_alloc', 'memory_free');";

/* Processes can number the GPUs differently, and nothing recorded tells two of a kind apart. */
static const char devices[] =
	"INSERT INTO TARGET_INFO_GPU"
	"  SELECT 0, device, name, NULL, memory_bytes, memory_bytes_per_s, multiprocessors, NULL,"
	"    NULL, device, compute_major, compute_minor FROM gpu_devices GROUP BY device;"
	"INSERT INTO TARGET_INFO_CUDA_DEVICE"
	"  SELECT DISTINCT device, device, pid, NULL, multiprocessors FROM gpu_devices;";
/* clang-format on */

/* 34 is a mark, 59 a range that was pushed and popped, and 60 one that was started and ended. */
static const char ranges[] =
	"INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId)"
	"  SELECT start, end, CASE WHEN end IS NULL THEN 34 WHEN scope = 'thread' THEN 59"
	"    ELSE 60 END, name, " GLOBAL_PID " | tid, 0"
	"  FROM markers JOIN threads t ON t.id = thread_id WHERE kind != 'counter';";

struct constant {
	const char *name, *label;
};

static const struct constant copy_kinds[] = {
	{ "UNKNOWN", "Unknown" },
	{ "HTOD", "Host-to-Device" },
	{ "DTOH", "Device-to-Host" },
	{ "HTOA", "Host-to-Array" },
	{ "ATOH", "Array-to-Host" },
	{ "ATOA", "Array-to-Array" },
	{ "ATOD", "Array-to-Device" },
	{ "DTOA", "Device-to-Array" },
	{ "DTOD", "Device-to-Device" },
	{ "HTOH", "Host-to-Host" },
	{ "PTOP", "Peer-to-Peer" },
	{ "UVM_HTOD", "Unified Host-to-Device" },
	{ "UVM_DTOH", "Unified Device-to-Host" },
	{ "UVM_DTOD", "Unified Device-to-Device" },
};

static const struct constant memory_kinds[] = {
	{ "PAGEABLE", "Pageable" },
	{ "PINNED", "Pinned" },
	{ "DEVICE", "Device" },
	{ "ARRAY", "Array" },
	{ "MANAGED", "Managed" },
	{ "DEVICE_STATIC", "Device Static" },
	{ "MANAGED_STATIC", "Managed Static" },
	{ "UNKNOWN", "Unknown" },
};

static const struct constant causes[UM_CAUSES] = {
	{ "UNKNOWN", "Unknown" },      { "USER", "User prefetch" },
	{ "COHERENCE", "Page fault" }, { "PREFETCH", "Speculative prefetch" },
	{ "EVICTION", "Eviction" },    { "ACCESS_COUNTERS", "Access counters" },
};

static const struct constant accesses[] = {
	{ "UNKNOWN", "Unknown" }, { "READ", "Read" },	      { "WRITE", "Write" },
	{ "ATOMIC", "Atomic" },	  { "PREFETCH", "Prefetch" },
};

static const struct constant sync_kinds[] = {
	{ "UNKNOWN", "Unknown" },
	{ "EVENT_SYNCHRONIZE", "Event sync" },
	{ "STREAM_WAIT_EVENT", "Stream wait sync" },
	{ "STREAM_SYNCHRONIZE", "Stream sync" },
	{ "CONTEXT_SYNCHRONIZE", "Context sync" },
};

static const struct constant operations[] = { { "ALLOCATION", "Allocation" },
					      { "DEALLOCATION", "Deallocation" } };

static const char *operation_word(uint64_t id)
{
	return id ? "memory_free" : "memory_alloc";
}

static const char *copy_word(uint64_t id)
{
	static const char *const migrations[] = { "um htod", "um dtoh", "um dtod" };

	return id < FIRST_MIGRATION ? copy_kind_name(id) : migrations[id - FIRST_MIGRATION];
}

/* CUPTI's start with the unknown kind, and Nsight's end with it. */
static const char *memory_word(uint64_t id)
{
	return gpu_memory_name(id + 1);
}

static const struct enumeration {
	const char *table, *prefix;
	const struct constant *constants;
	size_t count;
	const char *(*word)(uint64_t id); /* what gpu_events calls it */
} enumerations[] = {
	{ COPIES, "CUDA_MEMCPY_KIND_", copy_kinds, ARRAY_LEN(copy_kinds), copy_word },
	{ MEMORIES, "CUDA_MEMOPR_MEMORY_KIND_", memory_kinds, ARRAY_LEN(memory_kinds),
	  memory_word },
	{ CAUSES, "CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_", causes, ARRAY_LEN(causes),
	  um_cause_name },
	{ ACCESSES, "CUDA_UNIFIED_MEMORY_ACCESS_TYPE_", accesses, ARRAY_LEN(accesses),
	  um_access_name },
	{ SYNCS, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_", sync_kinds, ARRAY_LEN(sync_kinds),
	  sync_kind_name },
	{ OPERATIONS, "CUDA_DEV_MEM_EVENT_OPR_", operations, ARRAY_LEN(operations),
	  operation_word },
};

static void add_enumeration(struct insert *words, const struct enumeration *e)
{
	struct buffer text = { 0 };
	struct insert *row;

	buffer_printf(&text, "CREATE TABLE %s (id INTEGER PRIMARY KEY, name TEXT, label TEXT)",
		      e->table);
	database_run(words->db, buffer_string(&text));
	row = database_insert(words->db, e->table);
	for (size_t id = 0; id < e->count; id++) {
		text.len = 0;
		buffer_printf(&text, "%s%s", e->prefix, e->constants[id].name);
		set_count(row, "id", id);
		set_text(row, "name", buffer_string(&text));
		set_text(row, "label", e->constants[id].label);
		insert_row(row);
		set_text(words, "list", e->table);
		set_text(words, "word", e->word(id));
		set_count(words, "id", id);
		insert_row(words);
	}
	buffer_free(&text);
}

void nsight_derive(struct database *db, bool with_markers)
{
	struct insert *words;

	database_run(db, tables);
	database_run(db, "CREATE TEMP TABLE words (list, word, id, PRIMARY KEY (list, word))");
	words = database_insert(db, "words");
	for (size_t i = 0; i < ARRAY_LEN(enumerations); i++)
		add_enumeration(words, &enumerations[i]);
	database_run(db, strings);
	database_run(db, names);
	database_run(db, faults);
	database_run(db, copies);
	database_run(db, kernels);
	database_run(db, calls);
	database_run(db, devices);
	if (with_markers)
		database_run(db, ranges);
}
