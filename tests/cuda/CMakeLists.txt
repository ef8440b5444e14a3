set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(nvml_double SHARED nvml_double.c)
set_target_properties(nvml_double PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

if(NOT TARGET umrec-cuda)
  return()
endif()
file(STRINGS ${UMREC_CUPTI_INCLUDE}/cupti_version.h version REGEX "define CUPTI_API_VERSION")
string(REGEX MATCH "[0-9]+" version "${version}")
if(version LESS 26)
  return()
endif()

function(cupti_double name soversion folder)
  add_library(${name} SHARED double.c)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME cupti SOVERSION ${soversion}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(${name} SYSTEM PUBLIC ${cuda_includes})
  target_compile_definitions(${name} PRIVATE UMREC_CUPTI_PATH="${UMREC_CUPTI_LIBRARY}")
  target_link_libraries(${name} PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

cupti_double(cupti_double 13 "")
# As a Python package brings its own, in a place that nothing searches.
cupti_double(bundled_cupti_double 12 bundled)

add_library(driver_double SHARED driver_double.c)
set_target_properties(driver_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)

add_library(gpu_double SHARED gpu/driver.c gpu/managed.c gpu/nvtx.c)
set_target_properties(gpu_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/gpu)
target_link_libraries(gpu_double PRIVATE cupti_double)

add_executable(puppet puppet.c streams.c)
target_compile_options(puppet PRIVATE -O1 -g)
target_link_libraries(puppet PRIVATE cupti_double)
set_target_properties(puppet PROPERTIES ENABLE_EXPORTS ON)
