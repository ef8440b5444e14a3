# Settings for tools/portable.sh, which has CMake read them right after project(). The libraries go
# into the programs, so umrec still runs when `umrec bench` copies it, and needs no search path.
set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)

# libdw and libelf use these to read compressed debug information.
foreach(name z lzma bz2)
  find_library(UMREC_STATIC_${name} lib${name}.a)
  list(APPEND last_libraries ${UMREC_STATIC_${name}})
endforeach()

if(UMREC_OLD_GLIBC)
  add_library(old_glibc STATIC ${CMAKE_CURRENT_LIST_DIR}/old_glibc.c)
  set_target_properties(old_glibc PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden
                        COMPILE_DEFINITIONS _GNU_SOURCE)
  link_libraries($<BUILD_INTERFACE:old_glibc>)
  add_link_options(--sysroot=${UMREC_OLD_GLIBC} -B${UMREC_OLD_GLIBC}/usr/lib64
                   -L${UMREC_OLD_GLIBC}/usr/lib64)
endif()

# In a group, the order of the archives does not matter.
add_link_options(-Wl,--as-needed,--start-group)
list(APPEND last_libraries -lm -lpthread -ldl -lrt -Wl,--end-group)
list(JOIN last_libraries " " CMAKE_C_STANDARD_LIBRARIES)
