# Copies of the client libraries with ASan and UBSan, or with TSan, in build/clients-address and
# build/clients-thread. Such a library loads only into a program that has the same sanitizer, so the
# ordinary ones cannot be built this way. client/CMakeLists.txt includes this file.
add_custom_target(clients-address)
add_custom_target(clients-thread)

function(sanitized_copy original folder)
  set(copy ${original}-${folder})
  get_target_property(type ${original} TYPE)
  string(REPLACE _LIBRARY "" type ${type})
  add_library(${copy} ${type} EXCLUDE_FROM_ALL)
  set_target_properties(${copy} PROPERTIES OUTPUT_NAME ${original}
                        ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/clients-${folder}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/clients-${folder})
  foreach(name SOURCES COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_OPTIONS
          LINK_LIBRARIES OUTPUT_NAME SOVERSION C_VISIBILITY_PRESET)
    get_target_property(value ${original} ${name})
    if(value)
      list(TRANSFORM value REPLACE "^client_core$" client_core-${folder})
      set_target_properties(${copy} PROPERTIES ${name} "${value}")
    endif()
  endforeach()
  # clang-tidy would check a file once for each command that compiles it.
  set_target_properties(${copy} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(${copy} PRIVATE -O1 -g1 -fno-sanitize-recover=all ${ARGN})
  target_link_options(${copy} PRIVATE ${ARGN})
  add_dependencies(clients-${folder} ${copy})
endfunction()

get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^(client_core|libumrec|umrec-.*)$")
# A sanitizer calls malloc() before it is ready, so the hooks have only the traps of UBSan.
list(REMOVE_ITEM targets umrec-alloc)
foreach(target ${targets})
  sanitized_copy(${target} address -fsanitize=address,undefined)
  sanitized_copy(${target} thread -fsanitize=thread)
endforeach()
