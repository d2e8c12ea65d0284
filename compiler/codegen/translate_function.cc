#include "compiler/codegen/translate_function.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "compiler/codegen/instructions.h"
#include "compiler/codegen/llvm_versions.h"
#include "compiler/codegen/translate_expr.h"
#include "compiler/loop/tiles.h"
#include "runtime/cuda/kernel.h"

namespace hone::codegen {
namespace {

using loop::Action;
using loop::Statement;

constexpr int64_t kStackAlignment = 64;

// The positions of a HonePhase's parameters.
constexpr unsigned kOperands = 0;
constexpr unsigned kDims = 1;
constexpr unsigned kShared = 2;
constexpr unsigned kLocal = 3;
constexpr unsigned kPart = 4;
constexpr unsigned kParts = 5;

// The positions of a GPU kernel's parameters, which precede its operands.
constexpr unsigned kGpuShared = 0;
constexpr unsigned kGpuStatus = 1;
constexpr unsigned kGpuCounters = 2;

std::unique_ptr<Instructions> instructions_for(llvm::IRBuilder<>& ir, const Target& target) {
  if (target.is_gpu()) return cuda_instructions(ir, target);
  if (target.is_hexagon()) return hexagon_instructions(ir, target);
  return target.architecture == Architecture::aarch64 ? arm64_instructions(ir, target)
                                                      : x86_instructions(ir, target);
}

// The block's dynamic shared memory, whose size is given at launch.
llvm::GlobalVariable* block_memory(llvm::Module& module) {
  constexpr const char* kName = "block_memory";
  if (llvm::GlobalVariable* known = module.getGlobalVariable(kName)) return known;
  auto* memory =
      new llvm::GlobalVariable(module, llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), 0),
                               false, llvm::GlobalValue::ExternalLinkage, nullptr, kName, nullptr,
                               llvm::GlobalValue::NotThreadLocal, kSharedMemory);
  memory->setAlignment(llvm::Align(HONE_ALIGNMENT));
  return memory;
}

llvm::Function* declare_entry(const loop::Function& function, const std::string& name, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  const loop::Grid& grid = *function.grid;
  std::vector<llvm::Type*> parameters(HONE_GPU_FIRST_OPERAND + grid.operands, types.getPtrTy(kGlobalMemory));
  parameters.resize(parameters.size() + loop::count_dimensions(function), types.getInt64Ty());
  auto* entry = llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                                       llvm::GlobalValue::ExternalLinkage, name, module);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  bound_launches(*entry, grid.threads, grid.resident_blocks);
  entry->addFnAttr(llvm::Attribute::NoUnwind);
  entry->setConvergent();
  return entry;
}

llvm::Function* declare_phase(const std::string& name, const Target& target, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::Type* address = types.getPtrTy();
  llvm::Type* count = types.getInt64Ty();
  auto* signature =
      llvm::FunctionType::get(types.getInt32Ty(), {address, address, address, address, count, count}, false);
  auto* result = llvm::Function::Create(signature, llvm::GlobalValue::ExternalLinkage, name, module);
  const std::string width = std::to_string(8 * target.vector_bytes);
  result->addFnAttr("target-cpu", target.cpu);
  result->addFnAttr("prefer-vector-width", width);
  result->addFnAttr("min-legal-vector-width", width);
  result->addFnAttr("no-builtins");
  result->addFnAttr(llvm::Attribute::NoUnwind);
  result->setAlignment(llvm::Align(64));
  return result;
}

class StatementTranslator {
 public:
  StatementTranslator(llvm::Function& function, const Target& target)
      : function_(function),
        target_(target),
        ir_(function.getContext()),
        instructions_(instructions_for(ir_, target)),
        exprs_(ir_, function.getArg(kDims), target, *instructions_) {}

  void translate(const loop::Function& source) {
    if (const std::string features = instructions_->features(); !features.empty())
      function_.addFnAttr("target-features", features);
    ir_.SetInsertPoint(new_block("entry"));
    if (source.grid) return translate_thread(source.body, *source.grid);
    exprs_.bind(loop::shared_parameter(), function_.getArg(kShared), HONE_ALIGNMENT);
    exprs_.bind(loop::local_parameter(), function_.getArg(kLocal), HONE_ALIGNMENT);
    exprs_.bind(loop::part_parameter(), function_.getArg(kPart));
    exprs_.bind(loop::parts_parameter(), function_.getArg(kParts));
    aligned_ = source.aligned_operands;
    status_ = stack_slot(ir_.getInt32Ty(), "status");
    ir_.CreateStore(ir_.getInt32(HONE_OK), status_);
    if (!source.likely_aligned_operands.empty()) add_aligned_version(source);
    block(source.body);
    ir_.CreateRet(status());
  }

 private:
  void translate_thread(const std::vector<Statement>& body, const loop::Grid& grid) {
    const auto special = [&](const char* name) {
      llvm::FunctionCallee read = function_.getParent()->getOrInsertFunction(
          std::string("llvm.nvvm.read.ptx.sreg.") + name, ir_.getInt32Ty());
      return ir_.CreateSExt(ir_.CreateCall(read), ir_.getInt64Ty());
    };
    if (grid.block()->op == Op::variable) exprs_.bind(grid.block(), special("ctaid.x"));
    exprs_.bind(grid.thread(), special("tid.x"));
    exprs_.bind(loop::shared_parameter(), function_.getArg(kGpuShared), HONE_GPU_ALIGNMENT);
    exprs_.bind(loop::counters_parameter(), function_.getArg(kGpuCounters), HONE_GPU_ALIGNMENT);
    exprs_.bind(loop::local_parameter(), block_memory(*function_.getParent()), HONE_GPU_ALIGNMENT);
    std::vector<llvm::Value*> dimensions;
    for (size_t k = HONE_GPU_FIRST_OPERAND + grid.operands; k < function_.arg_size(); ++k)
      dimensions.push_back(function_.getArg(k));
    exprs_.bind_dimensions(std::move(dimensions));
    block(body);
    ir_.CreateRetVoid();
  }

  void add_aligned_version(const loop::Function& source) {
    llvm::Value* bits = ir_.getInt32(0);
    for (const int64_t position : source.likely_aligned_operands) {
      llvm::Value* slot = ir_.CreateConstGEP1_32(ir_.getPtrTy(), function_.getArg(kOperands), position);
      bits = ir_.CreateOr(ir_.CreatePtrToInt(ir_.CreateLoad(ir_.getPtrTy(), slot), ir_.getInt32Ty()), bits);
      aligned_.insert(position);
    }
    llvm::BasicBlock* aligned = new_block("aligned");
    llvm::BasicBlock* unaligned = new_block("unaligned");
    ir_.CreateCondBr(ir_.CreateIsNull(ir_.CreateAnd(bits, HONE_ALIGNMENT - 1)), aligned, unaligned);
    enter(aligned);
    block(source.body);
    ir_.CreateRet(status());
    enter(unaligned);
    aligned_ = source.aligned_operands;
  }

  llvm::BasicBlock* new_block(const char* name) {
    return llvm::BasicBlock::Create(function_.getContext(), name, &function_);
  }

  void enter(llvm::BasicBlock* next) {
    next->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(next);
  }

  llvm::AllocaInst* stack_slot(llvm::Type* type, const std::string& name) {
    llvm::BasicBlock& entry = function_.getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type, nullptr, name);
  }

  void block(const std::vector<Statement>& statements) {
    for (const Statement& next : statements) {
      exprs_.start_statement();
      statement(next);
    }
  }

  // Emits a bottom-tested loop, which is the form that LLVM's loop passes expect.
  void counted_loop(const Statement& loop) {
    const bool low = exprs_.narrows(loop.args[0]) && exprs_.narrows(loop.args[1]);
    llvm::Value* begin = low ? exprs_.low_half(loop.args[0]) : exprs_.value(loop.args[0]);
    llvm::Value* end = low ? exprs_.low_half(loop.args[1]) : exprs_.value(loop.args[1]);
    llvm::BasicBlock* before = ir_.GetInsertBlock();
    llvm::BasicBlock* body = new_block("loop");
    llvm::BasicBlock* after = new_block("done");
    if ((loop.args[0] < loop.args[1]).is(1)) {
      ir_.CreateBr(body);
    } else {
      ir_.CreateCondBr(ir_.CreateICmpSLT(begin, end), body, after);
    }
    enter(body);
    llvm::PHINode* index = ir_.CreatePHI(begin->getType(), 2, loop.variable->name);
    index->addIncoming(begin, before);
    exprs_.bind(loop.variable, ir_.CreateSExt(index, ir_.getInt64Ty()));
    block(loop.body);
    llvm::Value* next = ir_.CreateNSWAdd(index, llvm::ConstantInt::get(index->getType(), 1));
    index->addIncoming(next, ir_.GetInsertBlock());
    ir_.CreateCondBr(ir_.CreateICmpNE(next, end), body, after);
    enter(after);
  }

  void branch(const Statement& branch) {
    llvm::BasicBlock* then = new_block("then");
    llvm::BasicBlock* otherwise = new_block("else");
    llvm::BasicBlock* after = new_block("joined");
    ir_.CreateCondBr(exprs_.value(branch.args[0]), then, otherwise);
    enter(then);
    block(branch.body);
    ir_.CreateBr(after);
    enter(otherwise);
    block(branch.otherwise);
    ir_.CreateBr(after);
    enter(after);
  }

  llvm::Value* status() { return ir_.CreateLoad(ir_.getInt32Ty(), status_); }

  void fail_if(llvm::Value* lanes) {
    llvm::Value* any = instructions_->any(lanes);
    if (!target_.is_gpu()) {
      ir_.CreateStore(ir_.CreateSelect(any, ir_.getInt32(HONE_BAD_INPUT), status()), status_);
      return;
    }
    llvm::BasicBlock* failed = new_block("failed");
    llvm::BasicBlock* after = new_block("checked");
    ir_.CreateCondBr(any, failed, after);
    enter(failed);
    ir_.CreateStore(ir_.getInt32(HONE_BAD_INPUT), function_.getArg(kGpuStatus));
    ir_.CreateBr(after);
    enter(after);
  }

  // The callee is never inlined, because memory that it loads as invariant may change between calls.
  void call(const Statement& call) {
    constexpr size_t kFirstOperand = 4;  // After shared, local, part and parts.
    const std::string name = function_.getName().str() + "_" + std::to_string(calls_++);
    llvm::AllocaInst* table =
        stack_slot(llvm::ArrayType::get(ir_.getPtrTy(), call.args.size() - kFirstOperand), "operands");
    std::vector<llvm::Value*> arguments{table, function_.getArg(kDims)};
    for (size_t k = 0; k < call.args.size(); ++k) {
      llvm::Value* argument = exprs_.value(call.args[k]);
      if (k < kFirstOperand) {
        arguments.push_back(argument);
      } else {
        ir_.CreateStore(argument, ir_.CreateConstGEP1_64(ir_.getPtrTy(), table, k - kFirstOperand));
      }
    }
    llvm::Value* own =
        ir_.CreateCall(translate_function({call.body}, name, target_, *function_.getParent()), arguments);
    fail_if(ir_.CreateIsNotNull(own));
  }

  void let(const Expr& variable, const Expr& value) {
    llvm::Value* translated = exprs_.value(value);
    instructions_->named(translated);
    exprs_.bind(variable, translated, exprs_.multiple_of(value));
  }

  void bind_operand(const Expr& variable, int64_t position) {
    if (target_.is_gpu())
      return exprs_.bind(variable, function_.getArg(HONE_GPU_FIRST_OPERAND + position), HONE_GPU_ALIGNMENT);
    llvm::LoadInst* address = ir_.CreateLoad(
        ir_.getPtrTy(), ir_.CreateConstGEP1_64(ir_.getPtrTy(), function_.getArg(kOperands), position));
    mark_invariant(address);
    exprs_.bind(variable, address, aligned_.contains(position) ? HONE_ALIGNMENT : 1);
  }

  void statement(const Statement& it) {
    const std::vector<Expr>& args = it.args;
    switch (it.action) {
      case Action::let: return let(it.variable, args[0]);
      case Action::operand: return bind_operand(it.variable, args[0]->integer);
      case Action::declare:
        exprs_.bind_slot(it.variable, stack_slot(exprs_.type_of(it.variable->type), it.variable->name));
        [[fallthrough]];
      case Action::assign: ir_.CreateStore(exprs_.value(args[0]), exprs_.slot_of(it.variable)); return;
      case Action::allocate: {
        llvm::AllocaInst* bytes =
            stack_slot(llvm::ArrayType::get(ir_.getInt8Ty(), args[0]->integer), it.variable->name);
        bytes->setAlignment(llvm::Align(kStackAlignment));
        return exprs_.bind(it.variable, bytes, kStackAlignment);
      }
      case Action::store: return exprs_.store(args[0], args[1], args.size() > 2 ? args[2] : Expr());
      case Action::prefetch:
        return instructions_->prefetch(exprs_.value(args[0]), args[1]->integer, args[2]->integer);
      case Action::loop: return counted_loop(it);
      case Action::branch: return branch(it);
      case Action::call: return call(it);
      case Action::fail_if: return fail_if(exprs_.value(args[0]));
      case Action::tile:
      case Action::barrier:
      case Action::start_copy:
      case Action::commit_copies:
      case Action::await_copies: {
        std::vector<llvm::Value*> values;
        for (const Expr& arg : args) values.push_back(exprs_.value(arg));
        if (it.action == Action::tile) return instructions_->tile_statement(values);
        return instructions_->gpu_statement(it.action, values);
      }
    }
  }

  llvm::Function& function_;
  const Target& target_;
  llvm::IRBuilder<> ir_;
  std::unique_ptr<Instructions> instructions_;
  ExprTranslator exprs_;
  std::set<int64_t> aligned_;      // The operands that are known to be aligned.
  llvm::Value* status_ = nullptr;  // The status's stack slot. A GPU kernel writes to global memory instead.
  int64_t calls_ = 0;
};

}  // namespace

llvm::Function* translate_function(const loop::Function& function, const std::string& name,
                                   const Target& target, llvm::Module& module) {
  llvm::Function* result =
      function.grid ? declare_entry(function, name, module) : declare_phase(name, target, module);
  StatementTranslator translator(*result, target);
  target.has_tiles && !target.has("amx") ? translator.translate(loop::write_out_tiles(function))
                                         : translator.translate(function);
  return result;
}

}  // namespace hone::codegen
