# With libraries that were built with `--name model` and `--name head`:
#
#   cmake -S examples -B examples-build -Dmodel_DIR=$PWD/out -Dhead_DIR=$PWD/out && cmake --build examples-build
cmake_minimum_required(VERSION 3.16)
project(hone_examples LANGUAGES C)

find_package(model CONFIG REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE model::model)

find_package(head CONFIG)
if(head_FOUND)
  add_executable(two_models two_models.c)
  target_link_libraries(two_models PRIVATE model::static head::static)
endif()
