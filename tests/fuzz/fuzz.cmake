# In the ASan build, which clang makes, these are libFuzzer programs: see tools/fuzz.sh. In any other
# build, each replays the inputs that it is given.
add_library(fuzz_support STATIC fuzz/fields.c fuzz/loose.c fuzz/round_trip.c fuzz/views.c
            ../cli/main.c)
set_source_files_properties(../cli/main.c PROPERTIES
                            COMPILE_OPTIONS "-Dmain=umrec_main;-Wno-missing-prototypes")
target_link_libraries(fuzz_support PUBLIC cli)
if(UMREC_SANITIZE MATCHES fuzzer-no-link)
  target_link_options(fuzz_support PUBLIC -fsanitize=fuzzer)
  # Tracing comparisons finds magic numbers. Where there are none, it only costs time.
  get_directory_property(layers DIRECTORY .. BUILDSYSTEM_TARGETS)
  foreach(layer ${layers})
    get_target_property(sources ${layer} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.c$")
    list(FILTER sources EXCLUDE REGEX "/(events/syntax|read/file/perfdata|record/clients/sources)/")
    set_property(SOURCE ${sources} DIRECTORY .. APPEND PROPERTY
                 COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls)
  endforeach()
else()
  target_sources(fuzz_support PRIVATE fuzz/replay.c)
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
