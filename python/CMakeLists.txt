# A wheel has the programs in hone_programs/bin. In a checkout, PYTHONPATH=build/python gives the same layout.
if(SKBUILD)
  install(TARGETS hone hone-agent hone-runner DESTINATION hone_programs/bin COMPONENT wheel)
  return()
endif()

set(programs "${CMAKE_CURRENT_BINARY_DIR}/hone_programs")
file(MAKE_DIRECTORY "${programs}")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/hone" "${CMAKE_CURRENT_BINARY_DIR}/hone" SYMBOLIC)
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/hone_programs/__init__.py" "${programs}/__init__.py" SYMBOLIC)
file(CREATE_LINK "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${programs}/bin" SYMBOLIC)
