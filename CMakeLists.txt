cmake_minimum_required(VERSION 3.16)
project(umrec VERSION 0.1.0 LANGUAGES C)

set(UMREC_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(UMREC_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

include(CTest)
include(GNUInstallDirs)
set(helper_dir ${CMAKE_INSTALL_LIBDIR}/umrec)
file(RELATIVE_PATH helpers_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/umrec)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(library liburing numa liblz4 libzstd libxxhash libdw libelf liblzma libdebuginfod
                libtraceevent sqlite3 ncursesw json-c zlib)
  pkg_check_modules(${library} QUIET IMPORTED_TARGET ${library})
  if(NOT ${library}_FOUND)
    message(FATAL_ERROR "${library} is missing. On Debian and Ubuntu, ./dev build installs it.")
  endif()
endforeach()

# libiberty has the demanglers, and comes without a file for pkg-config.
find_library(UMREC_IBERTY_LIBRARY iberty)
find_path(UMREC_IBERTY_INCLUDE demangle.h PATH_SUFFIXES libiberty)
if(NOT UMREC_IBERTY_LIBRARY OR NOT UMREC_IBERTY_INCLUDE)
  message(FATAL_ERROR "libiberty is missing. On Debian and Ubuntu, ./dev build installs it.")
endif()

# The shared libarchive would load libxml2 and ICU into every run of umrec, for the sake of one tar file.
find_library(UMREC_ARCHIVE_LIBRARY NAMES libarchive.a archive)
find_path(UMREC_ARCHIVE_INCLUDE archive_entry.h)
if(NOT UMREC_ARCHIVE_LIBRARY OR NOT UMREC_ARCHIVE_INCLUDE)
  message(FATAL_ERROR "libarchive is missing. On Debian and Ubuntu, ./dev build installs it.")
endif()

# Not FindCUDAToolkit: it wants nvcc and the runtime, and before CMake 3.17 it does not exist.
option(UMREC_CUDA "Build the library behind --cuda, where the CUDA toolkit is found" ON)
if(UMREC_CUDA)
  find_program(UMREC_NVCC nvcc)
  get_filename_component(beside_nvcc "${UMREC_NVCC}/../.." ABSOLUTE)
  set(roots ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH ENV CUDA_HOME ${beside_nvcc}
            /usr/local/cuda /opt/cuda)
  set(target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
  # NVIDIA's wheels, which PyTorch brings, have a folder for each part or for each release.
  execute_process(COMMAND python3 -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
                  OUTPUT_VARIABLE wheel_homes ERROR_QUIET)
  foreach(home IN LISTS wheel_homes)
    file(GLOB wheels ${home}/cu[0-9]* ${home}/cuda_cupti ${home}/cuda_runtime ${home}/cuda_nvcc)
    list(APPEND roots ${wheels})
  endforeach()
  find_path(UMREC_CUDA_CRT_INCLUDE crt/host_defines.h HINTS ${roots}
            PATH_SUFFIXES include ${target}/include)
  find_path(UMREC_CUDA_INCLUDE cuda.h HINTS ${roots} PATH_SUFFIXES include ${target}/include)
  find_path(UMREC_CUPTI_INCLUDE cupti.h HINTS ${roots}
            PATH_SUFFIXES include extras/CUPTI/include ${target}/include)
  find_library(UMREC_CUPTI_LIBRARY NAMES cupti libcupti.so.13 libcupti.so.12 libcupti.so.11.8
               NAMES_PER_DIR HINTS ${roots}
               PATH_SUFFIXES lib64 lib extras/CUPTI/lib64 ${target}/lib)
  set(cuda_includes ${UMREC_CUPTI_INCLUDE} ${UMREC_CUDA_INCLUDE} ${UMREC_CUDA_CRT_INCLUDE})
  if(UMREC_CUPTI_LIBRARY AND NOT cuda_includes MATCHES NOTFOUND)
    set(has_cupti ON)
    message(STATUS "Building --cuda with ${UMREC_CUPTI_LIBRARY}")
  else()
    string(REGEX MATCHALL "UMREC_[A-Z_]+" missing "${cuda_includes};${UMREC_CUPTI_LIBRARY}")
    message(STATUS "Leaving out --cuda: found no ${missing}. To have it, set CUDA_HOME to a toolkit "
                   "with CUPTI, or install NVIDIA's wheels of CUPTI, the runtime and nvcc.")
  endif()
endif()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat-security
                    -Wno-missing-field-initializers $<$<BOOL:${UMREC_WERROR}>:-Werror>)

# Everything but the tests' workloads, whose faults a sanitizer would change.
add_library(common INTERFACE)
target_include_directories(common INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(common INTERFACE UMREC_VERSION="${PROJECT_VERSION}"
                           UMREC_HELPERS_FROM_BIN="${helpers_from_bin}")
target_compile_options(common INTERFACE -Wmissing-prototypes)
if(UMREC_SANITIZE)
  set(sanitize -fsanitize=${UMREC_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(common INTERFACE ${sanitize})
  target_link_options(common INTERFACE ${sanitize})
endif()

# One library for each folder. Its arguments are what it may use; ./dev lint holds it to them.
function(layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC common ${ARGN})
endfunction()

layer(base PkgConfig::libxxhash)
layer(ringbuf)
layer(events base)
target_link_libraries(events PUBLIC ${CMAKE_DL_LIBS})
layer(format base events PkgConfig::liblz4 PkgConfig::libzstd)
layer(writer base format PkgConfig::liburing PkgConfig::numa Threads::Threads)
layer(symbols base events format PkgConfig::libdw PkgConfig::libelf PkgConfig::liblzma
      ${UMREC_IBERTY_LIBRARY} Threads::Threads)
target_include_directories(symbols SYSTEM PRIVATE ${UMREC_IBERTY_INCLUDE})
layer(read base events format writer symbols PkgConfig::libtraceevent)
layer(record base ringbuf events format writer symbols read)
include(record/capture/bpf/build.cmake)
layer(report base events format symbols read ${ncursesw_LINK_LIBRARIES})
layer(export base events format writer symbols read report PkgConfig::sqlite3)
include(export/html/embed.cmake)
layer(perf-bench base ringbuf events format writer read record report)
target_link_libraries(perf-bench PRIVATE markers)
layer(selftest base writer PkgConfig::json-c ${UMREC_ARCHIVE_LIBRARY} PkgConfig::zlib ${CMAKE_DL_LIBS})
target_include_directories(selftest SYSTEM PRIVATE ${UMREC_ARCHIVE_INCLUDE})
# libarchive calls that function only for a file that is not regular, which the archive never has.
# Its object would link in every other format, with their libraries.
target_link_options(selftest INTERFACE -Wl,--wrap=__archive_write_entry_filetype_unsupported
                    -Wl,--defsym=__wrap___archive_write_entry_filetype_unsupported=0
                    -Wl,--dynamic-list=${PROJECT_SOURCE_DIR}/selftest/programs/exports.list)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
list(REMOVE_ITEM cli_sources ${PROJECT_SOURCE_DIR}/cli/main.c)
add_library(cli STATIC ${cli_sources})
# In this order base comes before libiberty, which also defines xcalloc() and its like.
target_link_libraries(cli PUBLIC selftest record report export perf-bench)
add_executable(umrec cli/main.c)
target_link_libraries(umrec PRIVATE cli)

add_subdirectory(client)

add_executable(pool examples/pool.c)
target_link_libraries(pool PRIVATE libumrec)
set_target_properties(pool PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples)

add_subdirectory(packaging)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
