// Inside this folder: a letter for the part that a task can play in a chain.
//
//   M  a matmul of two results    P  a pointwise convolution      S  a softmax
//   W  a matmul by few weights    D  a depthwise convolution      N  a layer norm
//   E  an elementwise kernel      C  another small convolution    X  a max pool
#pragma once

#include "compiler/tasks/task.h"

namespace hone {

// '-' for none.
char role_of(const Task& task);

}  // namespace hone
