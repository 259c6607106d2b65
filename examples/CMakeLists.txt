# Each example checks its own result, so each is a test too, on the host and on the simulated GPU.
foreach(name image_preprocessing paged_rotary stencil_halos)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE tvjit)
  foreach(device cpu cuda)
    add_test(NAME example_${name}_${device} COMMAND ${name} ${device})
    tvjit_test_environment(example_${name}_${device})
  endforeach()
endforeach()
