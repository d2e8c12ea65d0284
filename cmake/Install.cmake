# `cmake --install`, and the Debian packages hone and hone-agent from `cpack`.
include(GNUInstallDirs)

# Otherwise CMake leaves room to change it with an empty entry, which means the current folder.
function(hone_keep_search_path program)
  set_target_properties(${program} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# hone_install(PROGRAM) installs it as the component of its name, with each shell's completion.
function(hone_install program)
  install(TARGETS ${program} COMPONENT ${program})
  hone_keep_search_path(${program})
  set(shells bash zsh fish)
  set(places bash-completion/completions/${program} zsh/vendor-completions/_${program}
    fish/vendor_completions.d/${program}.fish)
  foreach(shell place IN ZIP_LISTS shells places)
    configure_file(deploy/completion/${shell}.in share/${place} @ONLY)
    cmake_path(GET place PARENT_PATH folder)
    install(FILES "${PROJECT_BINARY_DIR}/share/${place}" DESTINATION "${CMAKE_INSTALL_DATADIR}/${folder}"
      COMPONENT ${program})
  endforeach()
endfunction()

hone_install(hone-agent)
hone_keep_search_path(hone-runner)
install(TARGETS hone-runner COMPONENT hone-agent)
install(FILES deploy/hone-agent.service DESTINATION lib/systemd/system COMPONENT hone-agent)
if(NOT HONE_AGENT_ONLY)
  hone_install(hone)
  install(FILES deploy/hone-builder.service deploy/hone-server.service DESTINATION lib/systemd/system
    COMPONENT hone)
  install(FILES README.md DESTINATION "${CMAKE_INSTALL_DOCDIR}" COMPONENT hone)
  install(DIRECTORY docs examples DESTINATION "${CMAKE_INSTALL_DOCDIR}" COMPONENT hone)
  install(PROGRAMS deploy/slurm-agents.sh deploy/slurm-builders.sh DESTINATION "${CMAKE_INSTALL_DOCDIR}"
    COMPONENT hone)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The hone project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Auto-tuning compiler for neural networks")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "adb, libc6-arm64-cross, qemu-user")
set(CPACK_DEBIAN_HONE_PACKAGE_NAME hone)
set(CPACK_DEBIAN_HONE_PACKAGE_DEPENDS "hone-agent (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_HONE_DESCRIPTION "The compiler, the tuner and the server.")
set(CPACK_DEBIAN_HONE-AGENT_PACKAGE_NAME hone-agent)
set(CPACK_DEBIAN_HONE-AGENT_DESCRIPTION "Checks and times candidates for a hone server. It needs no LLVM.")
# So that packaging builds no tests.
set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON)
include(CPack)
