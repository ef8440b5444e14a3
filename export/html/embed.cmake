# Joins the page's scripts into one, and gives assets.c the files to embed. The page's policy
# admits its script and its style by their hashes, so those are worked out here too.
set(page_source ${CMAKE_CURRENT_LIST_DIR}/page)
set(page_script ${CMAKE_BINARY_DIR}/page.js)
set(page_inputs ${page_source}/body.html ${page_source}/style.css)

set(page_text "\"use strict\";\n")
foreach(part text data widgets view stacks cubes sums timeline loss marks rates bands heat flame
             tables gpu selection facts main)
  file(READ ${page_source}/${part}.js page_part)
  string(APPEND page_text "${page_part}")
  list(APPEND page_inputs ${page_source}/${part}.js)
endforeach()
file(WRITE ${page_script} "${page_text}")
file(SHA256 ${page_script} page_script_hash)
file(SHA256 ${page_source}/style.css page_style_hash)

set(page_definitions PAGE_SOURCE="${page_source}" PAGE_SCRIPT="${page_script}"
    PAGE_SCRIPT_SHA256="${page_script_hash}" PAGE_STYLE_SHA256="${page_style_hash}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_inputs})
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/assets.c PROPERTIES
                            OBJECT_DEPENDS "${page_inputs}"
                            COMPILE_DEFINITIONS "${page_definitions}")
