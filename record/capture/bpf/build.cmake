# Compiles the BPF program for program.c to embed. Without the tools, program_absent.c stands in.
option(UMREC_BPF "Build BPF capture, where clang and libbpf are found" ON)
find_program(UMREC_CLANG clang)
pkg_check_modules(libbpf QUIET IMPORTED_TARGET libbpf>=1.0)

set(bpf_dir ${CMAKE_CURRENT_LIST_DIR})
get_target_property(record_sources record SOURCES)
list(REMOVE_ITEM record_sources ${bpf_dir}/kernel/capture.bpf.c)
if(UMREC_BPF AND UMREC_CLANG AND libbpf_FOUND AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(REMOVE_ITEM record_sources ${bpf_dir}/program_absent.c)
  file(GLOB bpf_inputs ${bpf_dir}/kernel/* ${bpf_dir}/abi.h ${bpf_dir}/../stacks/rule_cache.h
       ${PROJECT_SOURCE_DIR}/events/chain.h)
  foreach(variant 0 1 2)
    set(object ${CMAKE_BINARY_DIR}/capture${variant}.bpf.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${bpf_inputs} COMMAND_EXPAND_LISTS
      COMMAND ${UMREC_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra
              $<$<BOOL:${UMREC_WERROR}>:-Werror> -fdebug-prefix-map=${PROJECT_SOURCE_DIR}/=
              -D__x86_64__ -DVARIANT=${variant} -I${PROJECT_SOURCE_DIR} ${libbpf_CFLAGS}
              -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
              -c ${bpf_dir}/kernel/capture.bpf.c -o ${object})
    list(APPEND bpf_objects ${object})
  endforeach()
  set_source_files_properties(${bpf_dir}/program.c PROPERTIES OBJECT_DEPENDS "${bpf_objects}"
                              COMPILE_DEFINITIONS BPF_OBJECTS="${CMAKE_BINARY_DIR}")
  target_link_libraries(record PUBLIC PkgConfig::libbpf)
else()
  list(REMOVE_ITEM record_sources ${bpf_dir}/program.c)
  message(STATUS "BPF capture is left out: it needs x86-64, clang and libbpf 1.0")
endif()
set_target_properties(record PROPERTIES SOURCES "${record_sources}")
