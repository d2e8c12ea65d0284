# With libraries that were built with `--name model` and `--name head`:
#
#   cmake -S examples -B examples-build -Dmodel_DIR=$PWD/out -Dhead_DIR=$PWD/out && cmake --build examples-build
cmake_minimum_required(VERSION 3.16)
project(hone_examples LANGUAGES C)

find_package(model CONFIG REQUIRED)
# A decoder's header gives its context.
file(STRINGS "${model_DIR}/model.h" context REGEX "^#define MODEL_CONTEXT ")
if(context)
  set(example generate)
else()
  set(example classify)
endif()
add_executable(${example} ${example}.c)
target_link_libraries(${example} PRIVATE model::model)

find_package(head CONFIG)
if(head_FOUND)
  add_executable(two_models two_models.c)
  target_link_libraries(two_models PRIVATE model::static head::static)
endif()
