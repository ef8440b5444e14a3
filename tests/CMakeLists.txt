set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB benchmark_workloads ${PROJECT_SOURCE_DIR}/perf-bench/workloads/*.c)
add_executable(workload workloads/workload.c ${benchmark_workloads})
target_include_directories(workload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(workload PRIVATE -O1 -g -fno-omit-frame-pointer)
target_link_libraries(workload PRIVATE markers Threads::Threads)

# The tests and the portable build compile these themselves.
# They are built here so that the linters see them.
file(GLOB programs CONFIGURE_DEPENDS programs/*.c ../packaging/*.c)
add_library(programs OBJECT ${programs})
target_include_directories(programs PRIVATE ${PROJECT_SOURCE_DIR} ../client/include)

add_library(slow_stop MODULE workloads/slow_stop.c)
target_include_directories(slow_stop PRIVATE ${PROJECT_SOURCE_DIR})
add_library(old_kernel MODULE workloads/old_kernel.c)
target_link_libraries(old_kernel PRIVATE ${CMAKE_DL_LIBS})
add_library(pmu_double MODULE workloads/pmu_double.c)
target_link_libraries(pmu_double PRIVATE ${CMAKE_DL_LIBS})
add_library(lbr_double MODULE workloads/lbr_double.c)
target_link_libraries(lbr_double PRIVATE ${CMAKE_DL_LIBS})
add_library(short_writes MODULE workloads/short_writes.c)
add_library(sabotage MODULE workloads/sabotage.c)
target_link_libraries(sabotage PRIVATE ${CMAKE_DL_LIBS})

# All that a sanitizer's build needs. The tests take the programs that they record from the plain one.
add_custom_target(sanitized_programs)
add_dependencies(sanitized_programs product)

add_subdirectory(cuda)
include(fuzz/fuzz.cmake)

pkg_check_modules(cmocka QUIET IMPORTED_TARGET cmocka)
if(NOT cmocka_FOUND)
  message(STATUS "cmocka is missing, so the unit tests are not built")
  return()
endif()

add_library(test_support STATIC unit/support.c)
target_link_libraries(test_support PUBLIC record report export PkgConfig::cmocka)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_dependencies(sanitized_programs ${name})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_sources(test_clients PRIVATE ../client/library/history.c)
