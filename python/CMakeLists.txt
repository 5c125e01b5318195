# The package, with the library inside it. pip installs the component `python`; see pyproject.toml.
if(SKBUILD)
  set_property(TARGET gradpipe_library PROPERTY VERSION) # a wheel cannot hold links
  set_property(TARGET gradpipe_library PROPERTY SOVERSION)
  install(TARGETS gradpipe_library gradpipe_symbols LIBRARY DESTINATION gradpipe COMPONENT python)
  install(TARGETS gradpipe RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
  return()
endif()

# In any other build, BUILD/python can be put on PYTHONPATH. It has links, so edits show at once.
set(package "${CMAKE_CURRENT_BINARY_DIR}/gradpipe")
file(GLOB modules CONFIGURE_DEPENDS gradpipe/*.py*)
file(REMOVE_RECURSE "${package}")
file(MAKE_DIRECTORY "${package}")
foreach(file IN LISTS modules ITEMS "${PROJECT_BINARY_DIR}/libgradpipe.so" "${PROJECT_BINARY_DIR}/libgradpipe_symbols.so")
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
endforeach()
