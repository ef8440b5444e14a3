# With UMREC_FUZZ and clang, these are libFuzzer programs: see tools/fuzz.sh. Otherwise each replays
# the inputs that it is given.
option(UMREC_FUZZ "Build the fuzz targets with libFuzzer, ASan and UBSan" OFF)

add_library(fuzz_support STATIC fuzz/fields.c fuzz/loose.c fuzz/round_trip.c fuzz/views.c)
if(UMREC_FUZZ)
  # Only what the targets reach, because compiling takes most of a short run.
  file(GLOB_RECURSE fuzzed CONFIGURE_DEPENDS ../base/*.c ../events/*.c ../format/*.c ../symbols/*.c
       ../read/*.c ../report/*.c ../writer/file_writer.c ../ringbuf/client_*.c
       ../record/clients/sources/line_parser.c)
  target_sources(fuzz_support PRIVATE ${fuzzed})
  # Tracing comparisons finds magic numbers. Where there are none, it only costs time.
  list(FILTER fuzzed EXCLUDE REGEX "/(events/syntax|read/file/perfdata|record/clients/sources)/[^/]*$")
  set_source_files_properties(${fuzzed} PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
  target_compile_options(fuzz_support PUBLIC -fsanitize=fuzzer-no-link,address,undefined
                         -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(fuzz_support PUBLIC -fsanitize=fuzzer,address,undefined)
  target_link_libraries(fuzz_support PUBLIC common PkgConfig::libxxhash PkgConfig::liblz4
                        PkgConfig::libzstd PkgConfig::libdw PkgConfig::libelf
                        PkgConfig::libtraceevent Threads::Threads ${CMAKE_DL_LIBS})
else()
  target_sources(fuzz_support PRIVATE fuzz/replay.c)
  target_link_libraries(fuzz_support PUBLIC record report export)
endif()

add_custom_target(fuzzers)
foreach(name recording perfdata events ring lines)
  add_executable(fuzz_${name} fuzz/fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  add_dependencies(fuzzers fuzz_${name})
endforeach()

# Made-up sysfs trees, so that event syntax is fuzzed the same way on any machine.
set(machines ${CMAKE_CURRENT_BINARY_DIR}/fuzz-machines)
target_compile_definitions(fuzz_events PRIVATE FUZZ_MACHINES="${machines}")

function(put_core_pmu machine name type)
  set(pmu ${machines}/${machine}/bus/event_source/devices/${name})
  file(WRITE ${pmu}/type "${type}\n")
  file(WRITE ${pmu}/format/event "config:0-7,32-35\n")
  file(WRITE ${pmu}/format/umask "config:8-15\n")
  file(WRITE ${pmu}/format/edge "config:18\n")
  file(WRITE ${pmu}/format/ldlat "config1:0-15\n")
  file(WRITE ${pmu}/format/wide "config2:0-63\n")
  file(WRITE ${pmu}/events/mem-loads "event=0xcd,umask=0x1,ldlat=3\n")
  if(ARGN)
    file(WRITE ${pmu}/cpus "${ARGN}\n")
  endif()
endfunction()

put_core_pmu(plain cpu 4)
put_core_pmu(hybrid cpu_core 4 0-3)
put_core_pmu(hybrid cpu_atom 10 4-7)
foreach(machine plain hybrid)
  file(WRITE ${machines}/${machine}/kernel/tracing/events/sched/sched_switch/id "300\n")
  file(WRITE ${machines}/${machine}/kernel/tracing/events/sched/sched_waking/id "301\n")
endforeach()

# The seeds' programs. tests/golden/make.py compiles them itself; this shows them to the linters.
add_library(golden_programs OBJECT golden/scenes.c golden/plain_uname.c)
target_include_directories(golden_programs PRIVATE ../client/include)
