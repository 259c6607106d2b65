# The components are Runtime (the two libraries), Tools and Development. Every path is relative, so the installed
# tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Sets `variable` to the way between two of GNUInstallDirs' folders.
function(tvjit_relative_folder variable from to)
  file(RELATIVE_PATH path ${CMAKE_INSTALL_FULL_${from}} ${CMAKE_INSTALL_FULL_${to}})
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

install(TARGETS tvjit EXPORT tvjit LIBRARY COMPONENT Runtime NAMELINK_COMPONENT Development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS tvjit_host LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT Runtime)

if(TVJIT_BUILD_TOOLS)
  tvjit_relative_folder(libraries BINDIR LIBDIR)
  set_target_properties(tvjit-run tvjit-dump PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
  install(TARGETS tvjit-run tvjit-dump RUNTIME COMPONENT Tools)
endif()

install(DIRECTORY include/tvjit TYPE INCLUDE COMPONENT Development)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tvjit)
install(EXPORT tvjit NAMESPACE tvjit:: FILE tvjit-targets.cmake DESTINATION ${package_folder} COMPONENT Development)
tvjit_relative_folder(tools LIBDIR BINDIR)
configure_file(tools/cmake/tvjit-config.cmake.in package/tvjit-config.cmake @ONLY)
write_basic_package_version_file(package/tvjit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/tvjit-config.cmake ${PROJECT_BINARY_DIR}/package/tvjit-config-version.cmake
              tools/cmake/standalone.cmake DESTINATION ${package_folder} COMPONENT Development)

tvjit_relative_folder(headers LIBDIR INCLUDEDIR)
configure_file(tools/cmake/tvjit.pc.in package/tvjit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/tvjit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT Development)
