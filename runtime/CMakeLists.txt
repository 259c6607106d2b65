tvjit_sources(sources tensor program inspect npy cache cuda host dlpack c)
file(GLOB top_sources CONFIGURE_DEPENDS *.cpp)
add_library(tvjit_runtime OBJECT ${top_sources} ${sources})
target_link_libraries(tvjit_runtime PUBLIC tvjit_internal Threads::Threads ${CMAKE_DL_LIBS})

add_library(tvjit SHARED)
add_library(tvjit::tvjit ALIAS tvjit)
target_link_libraries(tvjit PRIVATE tvjit_compiler tvjit_runtime)
target_include_directories(tvjit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tvjit PUBLIC cxx_std_20)
# Worker threads and fork handlers run its code for as long as the process lives.
target_link_options(tvjit PRIVATE LINKER:-z,nodelete)

add_subdirectory(llvm_module)
add_dependencies(tvjit tvjit_host)
