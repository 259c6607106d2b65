# Holds tvjit-run and tvjit-dump against NumPy, on short seeded runs of tools/reference/check.py.
if(NOT TARGET tvjit-run OR NOT TARGET tvjit-dump)
  return()
endif()

find_program(python python3 HINTS ${PROJECT_BINARY_DIR}/venv/bin NO_CACHE)
execute_process(COMMAND ${python} -c "import einops, ml_dtypes, numpy" RESULT_VARIABLE status ERROR_QUIET)
if(NOT status EQUAL 0)
  message(WARNING "The tests against NumPy are left out: run tools/dev test, or install tools/requirements/test.txt")
  return()
endif()

# Runs check.py with the remaining arguments. The simulated GPU is the CUDA driver.
function(tvjit_check name)
  add_test(NAME programs_${name} COMMAND ${python} ${PROJECT_SOURCE_DIR}/tools/reference/check.py ${ARGN}
                                         --bin $<TARGET_FILE_DIR:tvjit-run>)
  tvjit_test_environment(programs_${name})
endfunction()

foreach(device cpu cuda)
  tvjit_check(cases_${device} cases ${CMAKE_CURRENT_SOURCE_DIR}/cases.txt --device ${device})
  foreach(level basic affine pieces movement compute folds)
    tvjit_check(${level}_${device} values --level ${level} --count 25 --device ${device})
  endforeach()
  tvjit_check(candidates_${device} values --level stress --count 12 --elements 50000 --candidates --device ${device})
  tvjit_check(fold_candidates_${device} values --level folds --count 8 --seed 100 --elements 50000 --candidates
              --device ${device})
endforeach()
tvjit_check(devices devices --level inexact --count 25)
tvjit_check(forms forms --level affine --count 200)
