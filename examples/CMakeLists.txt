add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE feedline)

add_executable(make_samples make_samples.c)
target_link_libraries(make_samples PRIVATE PkgConfig::jpeg m)

set(FEEDLINE_GGML "" CACHE PATH "Where ggml is installed, to build examples/train_ggml.c")
if(EXISTS "${FEEDLINE_GGML}")
  find_package(ggml CONFIG REQUIRED PATHS "${FEEDLINE_GGML}" NO_DEFAULT_PATH)
  add_executable(train_ggml train_ggml.c)
  target_link_libraries(train_ggml PRIVATE feedline ggml::ggml)
  set_target_properties(train_ggml PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
