# Writes OUTPUT, a C file that names the commit of the checkout at ROOT. It is left alone if it already does.
set(commit unknown)
if(EXISTS "${ROOT}/.git")
  execute_process(COMMAND git -C "${ROOT}" describe --always --dirty --abbrev=12 --exclude=*
                  OUTPUT_VARIABLE described OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(described)
    set(commit "${described}")
  endif()
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "const char BUILD_COMMIT[] = \"${commit}\";\n")
