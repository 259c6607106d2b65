# tvjit_add_standalone(TARGET PROGRAM.tv [NAME name] [ARCH sm_90] [ANY_BATCH])
#
# Compiles a .tv program ahead of time into TARGET, which needs the CUDA language but nothing from tvjit. The target's
# sources get the launcher from "NAME.h". NAME is by default that of the file.
function(tvjit_add_standalone target program)
  cmake_parse_arguments(PARSE_ARGV 2 given ANY_BATCH "NAME;ARCH" "")
  if(given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tvjit_add_standalone: unknown arguments: ${given_UNPARSED_ARGUMENTS}")
  endif()
  cmake_path(ABSOLUTE_PATH program)
  cmake_path(GET program STEM name)
  string(MAKE_C_IDENTIFIER "${name}" name)
  if(given_NAME)
    set(name ${given_NAME})
  endif()
  set(options --stage standalone --name ${name})
  if(given_ARCH)
    list(APPEND options --arch ${given_ARCH})
  endif()
  if(given_ANY_BATCH)
    list(APPEND options --any-batch)
  endif()
  if(TARGET tvjit-dump)
    set(TVJIT_DUMP tvjit-dump)
  elseif(NOT EXISTS "${TVJIT_DUMP}")
    message(FATAL_ERROR "tvjit_add_standalone needs tvjit-dump: build tvjit with TVJIT_BUILD_TOOLS=ON")
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_tvjit)
  file(CONFIGURE OUTPUT ${folder}/${name}.h @ONLY
       CONTENT "#pragma once\n#define TVJIT_DECLARATIONS_ONLY\n#include \"@name@.cu\"\n#undef TVJIT_DECLARATIONS_ONLY\n")
  add_custom_command(OUTPUT ${folder}/${name}.cu COMMAND ${TVJIT_DUMP} ${program} ${options} > ${folder}/${name}.cu
                     DEPENDS ${program} ${TVJIT_DUMP} VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${name}.cu)
  # Contraction would change the rounding.
  set_source_files_properties(${folder}/${name}.cu TARGET_DIRECTORY ${target} PROPERTIES COMPILE_OPTIONS --fmad=false)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}>)
endfunction()
