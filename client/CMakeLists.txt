# Code that runs inside other programs. It exports only what it must.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(-Wmissing-prototypes -fasynchronous-unwind-tables)
# musl loads the hooks too, and it has none of the checked functions of glibc.
add_compile_options(-U_FORTIFY_SOURCE)
# A trap needs no runtime library, so this much of a sanitizer works inside any program.
if(UMREC_SANITIZE MATCHES undefined)
  add_compile_options(-fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
add_library(client_core STATIC ${core_sources} ../ringbuf/client_ring.c ../ringbuf/handover.c
            ../ringbuf/process.c)
target_link_libraries(client_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_custom_target(product DEPENDS umrec)

# Threads that outlive a dlclose() still run a helper's destructors, so none is ever unloaded.
function(helper name core)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(umrec-${name} MODULE ${sources})
  target_link_libraries(umrec-${name} PRIVATE ${core})
  target_link_options(umrec-${name} PRIVATE -Wl,-z,now,-z,nodelete,--no-undefined
                      -Wl,-Bsymbolic-functions,--wrap=memcpy)
  add_dependencies(umrec umrec-${name})
  install(TARGETS umrec-${name} DESTINATION ${helper_dir})
endfunction()

helper(markers client_core)
helper(alloc client_core)
target_compile_options(umrec-alloc PRIVATE -fno-builtin-malloc -fno-builtin-calloc)

if(has_cupti)
  # The driver loads this library late, when a program may have no room left for static TLS.
  get_target_property(sources client_core SOURCES)
  add_library(late_client_core STATIC ${sources})
  target_compile_definitions(late_client_core PUBLIC THREAD_LOCAL=__thread)
  target_link_libraries(late_client_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
  helper(cuda late_client_core)
  target_include_directories(umrec-cuda SYSTEM PRIVATE ${cuda_includes})
  target_compile_definitions(umrec-cuda PRIVATE UMREC_CUPTI_PATH="${UMREC_CUPTI_LIBRARY}")
endif()

file(GLOB library_sources CONFIGURE_DEPENDS library/*.c)
foreach(shared base/alloc base/buffer base/cpumask base/error base/file base/text base/units
        ringbuf/perf_ring
        events/branches events/configure events/event events/memory events/open events/regs
        events/sample
        events/syntax/generic events/syntax/pmu events/syntax/precise events/syntax/terms)
  list(APPEND library_sources ../${shared}.c)
endforeach()
add_library(libumrec SHARED ${library_sources})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
set_target_properties(libumrec PROPERTIES OUTPUT_NAME umrec EXPORT_NAME umrec SOVERSION 1
                      VERSION 1.${PROJECT_VERSION_MINOR} C_VISIBILITY_PRESET default
                      LINK_DEPENDS ${exports})
target_compile_options(libumrec PRIVATE -ffunction-sections -fdata-sections)
target_link_options(libumrec PRIVATE -Wl,--version-script=${exports}
                    -Wl,--gc-sections,-z,now,-z,nodelete,--no-undefined)
target_link_libraries(libumrec PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(product libumrec)

add_library(markers INTERFACE)
target_include_directories(markers INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(libumrec INTERFACE markers)

if(BUILD_TESTING)
  include(../tests/sanitized_clients.cmake)
endif()

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/umrec)
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(package/umrec.pc.in umrec.pc @ONLY)
write_basic_package_version_file(umrecConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS libumrec markers EXPORT umrec DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(EXPORT umrec FILE umrecConfig.cmake NAMESPACE umrec:: DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/umrecConfigVersion.cmake DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/umrec.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES include/umrec.h TYPE INCLUDE)
