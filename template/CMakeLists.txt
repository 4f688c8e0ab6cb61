cmake_minimum_required(VERSION 3.20)
project(saxpy C)
find_package(gpuc 2.0 REQUIRED)

add_library(saxpy STATIC saxpy.c)
target_link_libraries(saxpy PUBLIC gpuc::gpuc)
gpuc_embed_kernels(saxpy kernel.cu)

add_executable(main main.c)
target_link_libraries(main saxpy)

enable_testing()
add_executable(test-saxpy test.c)
target_link_libraries(test-saxpy saxpy)
add_test(NAME saxpy COMMAND gpuc::sim $<TARGET_FILE:test-saxpy>)
