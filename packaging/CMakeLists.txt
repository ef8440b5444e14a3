# What is installed beside the program and its libraries, and the Debian package.
install(TARGETS umrec)
install(FILES umrec.bash RENAME umrec DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

# Under the name umrec-perf, the program has perf's defaults. Bash looks for completions by name.
file(CREATE_LINK umrec ${CMAKE_BINARY_DIR}/umrec-perf SYMBOLIC)
install(FILES ${CMAKE_BINARY_DIR}/umrec-perf TYPE BIN)
install(FILES ${CMAKE_BINARY_DIR}/umrec-perf
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

install(FILES ../README.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC)

configure_file(umrec.1.in umrec.1 @ONLY)
configure_file(umrec-perf.1.in umrec-perf.1 @ONLY)
configure_file(libumrec.3.in libumrec.3 @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/umrec.1 ${CMAKE_CURRENT_BINARY_DIR}/umrec-perf.1
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libumrec.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)

# The program writes its subcommands' pages, so it must be able to run where it is built.
if(NOT UMREC_SANITIZE AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  foreach(command record report diff top stats script export pack mark bench workload list doctor
                  selftest)
    set(page ${CMAKE_CURRENT_BINARY_DIR}/umrec-${command}.1)
    add_custom_command(OUTPUT ${page} COMMAND umrec ${command} --help=man > ${page} DEPENDS umrec)
    list(APPEND pages ${page})
  endforeach()
  add_custom_target(manual ALL DEPENDS ${pages})
  add_dependencies(product manual)
  install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The umrec project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "recorder of page faults that accounts for every loss")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "umrec records page faults, precise memory samples and CUDA unified memory,
and says which process, code and data structure they belong to.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libpfm4, libdebuginfod1, bash-completion")
set(CPACK_STRIP_FILES ON)
include(CPack)
