#include "compiler/codegen/translate_function.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "compiler/codegen/instructions.h"
#include "compiler/codegen/translate_expr.h"
#include "runtime/kernel_abi.h"

namespace hone::codegen {
namespace {

using loop::Action;
using loop::Statement;

// Instruction selection issues up to four neighbouring vector loads together, which spills a register tile.
// It leaves volatile ones where they are.
llvm::Value* kept_in_place(llvm::Value* value) {
  auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
  if (load != nullptr && load->getType()->isVectorTy()) load->setVolatile(true);
  return value;
}

class StatementTranslator {
 public:
  StatementTranslator(llvm::Function& function, const Target& target)
      : function_(function),
        target_(target),
        ir_(function.getContext()),
        exprs_(ir_, function.getArg(1), target) {}

  void translate(const loop::Function& source) {
    ir_.SetInsertPoint(new_block("entry"));
    exprs_.bind(loop::operands_parameter(), function_.getArg(0));
    exprs_.bind(loop::shared_parameter(), function_.getArg(2));
    exprs_.bind(loop::local_parameter(), function_.getArg(3));
    exprs_.bind(loop::part_parameter(), function_.getArg(4));
    exprs_.bind(loop::parts_parameter(), function_.getArg(5));
    block(source.body);
    ir_.CreateRet(ir_.getInt32(HONE_OK));
  }

 private:
  llvm::BasicBlock* new_block(const char* name) {
    return llvm::BasicBlock::Create(function_.getContext(), name, &function_);
  }

  void enter(llvm::BasicBlock* next) {
    next->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(next);
  }

  llvm::AllocaInst* stack_slot(llvm::Type* type, const Expr& variable) {
    llvm::BasicBlock& entry = function_.getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type, nullptr, variable->name);
  }

  void block(const std::vector<Statement>& statements) {
    for (const Statement& next : statements) {
      exprs_.start_statement();
      statement(next);
    }
  }

  // Tested at its end, which is the form that LLVM's loop passes want.
  void counted_loop(const Statement& loop) {
    llvm::Value* begin = exprs_.value(loop.args[0]);
    llvm::Value* end = exprs_.value(loop.args[1]);
    llvm::BasicBlock* before = ir_.GetInsertBlock();
    llvm::BasicBlock* body = new_block("loop");
    llvm::BasicBlock* after = new_block("done");
    if ((loop.args[0] < loop.args[1]).is(1)) {
      ir_.CreateBr(body);
    } else {
      ir_.CreateCondBr(ir_.CreateICmpSLT(begin, end), body, after);
    }
    enter(body);
    llvm::PHINode* index = ir_.CreatePHI(ir_.getInt64Ty(), 2, loop.variable->name);
    index->addIncoming(begin, before);
    exprs_.bind(loop.variable, index);
    block(loop.body);
    llvm::Value* next = ir_.CreateNSWAdd(index, ir_.getInt64(1));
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

  void return_if(llvm::Value* condition, llvm::Value* status) {
    llvm::BasicBlock* failed = new_block("failed");
    llvm::BasicBlock* after = new_block("valid");
    ir_.CreateCondBr(condition, failed, after);
    llvm::IRBuilder<>(failed).CreateRet(status);
    enter(after);
  }

  void fail_if(const Expr& condition) {
    llvm::Value* any = exprs_.value(condition);
    return_if(condition->type.lanes > 1 ? ir_.CreateOrReduce(any) : any, ir_.getInt32(HONE_BAD_INPUT));
  }

  // Never inlined: what the callee takes as invariant changes between calls.
  void call(const Statement& call) {
    const std::string name = function_.getName().str() + "_" + std::to_string(calls_++);
    std::vector<llvm::Value*> arguments;
    for (const Expr& argument : call.args) arguments.push_back(exprs_.value(argument));
    arguments.insert(arguments.begin() + 1, function_.getArg(1));
    llvm::Value* status =
        ir_.CreateCall(translate_function({call.body}, name, target_, *function_.getParent()), arguments);
    return_if(ir_.CreateIsNotNull(status), status);
  }

  void statement(const Statement& it) {
    const std::vector<Expr>& args = it.args;
    switch (it.action) {
      case Action::let: return exprs_.bind(it.variable, kept_in_place(exprs_.value(args[0])));
      case Action::declare:
        exprs_.bind_slot(it.variable, stack_slot(exprs_.type_of(it.variable->type), it.variable));
        [[fallthrough]];
      case Action::assign: ir_.CreateStore(exprs_.value(args[0]), exprs_.slot_of(it.variable)); return;
      case Action::allocate: {
        llvm::AllocaInst* bytes =
            stack_slot(llvm::ArrayType::get(ir_.getInt8Ty(), args[0]->integer), it.variable);
        bytes->setAlignment(llvm::Align(64));
        return exprs_.bind(it.variable, bytes);
      }
      case Action::store: return exprs_.store(args[0], args[1], args.size() > 2 ? args[2] : Expr());
      case Action::prefetch:
        ir_.CreateIntrinsic(
            llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
            {exprs_.value(args[0]), ir_.getInt32(0), ir_.getInt32(4 - args[1]->integer), ir_.getInt32(1)});
        return;
      case Action::loop: return counted_loop(it);
      case Action::branch: return branch(it);
      case Action::call: return call(it);
      case Action::fail_if: return fail_if(args[0]);
    }
  }

  llvm::Function& function_;
  const Target& target_;
  llvm::IRBuilder<> ir_;
  ExprTranslator exprs_;
  int64_t calls_ = 0;
};

}  // namespace

llvm::Function* translate_function(const loop::Function& function, const std::string& name,
                                   const Target& target, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::Type* address = types.getPtrTy();
  llvm::Type* count = types.getInt64Ty();
  auto* signature =
      llvm::FunctionType::get(types.getInt32Ty(), {address, address, address, address, count, count}, false);
  auto* result = llvm::Function::Create(signature, llvm::GlobalValue::ExternalLinkage, name, module);
  const std::string width = std::to_string(8 * target.vector_bytes);
  result->addFnAttr("target-cpu", target.cpu);
  if (!target.features.empty()) result->addFnAttr("target-features", llvm_features(target));
  result->addFnAttr("prefer-vector-width", width);
  result->addFnAttr("min-legal-vector-width", width);
  result->addFnAttr("no-builtins");
  result->addFnAttr(llvm::Attribute::NoUnwind);
  result->setAlignment(llvm::Align(64));
  StatementTranslator(*result, target).translate(function);
  return result;
}

}  // namespace hone::codegen
