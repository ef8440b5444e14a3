# Code that runs inside other programs. It is never sanitized, and exports only what it must.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(-Wmissing-prototypes -fasynchronous-unwind-tables)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
add_library(client_core STATIC ${core_sources} ../ringbuf/client_ring.c ../ringbuf/handover.c)
target_link_libraries(client_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_custom_target(product DEPENDS umrec)

# Threads that outlive a dlclose() still run a helper's destructors, so none is ever unloaded.
function(helper name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(umrec-${name} MODULE ${sources})
  target_link_libraries(umrec-${name} PRIVATE client_core)
  target_link_options(umrec-${name} PRIVATE -Wl,-z,now,-z,nodelete,--no-undefined)
  add_dependencies(umrec umrec-${name})
  install(TARGETS umrec-${name} DESTINATION ${helper_dir})
endfunction()

helper(markers)
helper(alloc)
target_compile_options(umrec-alloc PRIVATE -fno-builtin-malloc -fno-builtin-calloc)
set_source_files_properties(alloc/operators.c PROPERTIES COMPILE_OPTIONS -fexceptions)

if(UMREC_CUDA AND UMREC_CUPTI_LIBRARY AND UMREC_CUPTI_INCLUDE AND UMREC_CUDA_INCLUDE)
  helper(cuda)
  target_include_directories(umrec-cuda SYSTEM PRIVATE ${UMREC_CUPTI_INCLUDE} ${UMREC_CUDA_INCLUDE})
  target_compile_definitions(umrec-cuda PRIVATE UMREC_CUPTI_PATH="${UMREC_CUPTI_LIBRARY}")
endif()
