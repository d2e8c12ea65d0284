#include "compiler/codegen/compile_unit.h"

#include <fmt/format.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/InitializePasses.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/PassRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include <array>
#include <mutex>

#include "compiler/codegen/fatal_errors.h"
#include "compiler/codegen/llvm_versions.h"
#include "compiler/codegen/translate_function.h"
#include "support/error.h"

namespace hone {

// The runtime's bitcode, embedded by this folder's CMakeLists.txt.
std::string_view android_runtime();
std::string_view arm64_cuda_runtime();
std::string_view arm64_runtime();
std::string_view hexagon_runtime();
std::string_view stub_runtime();
std::string_view x86_cuda_runtime();
std::string_view x86_runtime();

namespace codegen {
namespace {

#define HONE_INITIALIZE(backend)         \
  LLVMInitialize##backend##TargetInfo(); \
  LLVMInitialize##backend##Target();     \
  LLVMInitialize##backend##TargetMC();   \
  LLVMInitialize##backend##AsmPrinter()

void initialize_llvm() {
  HONE_INITIALIZE(AArch64);
  HONE_INITIALIZE(Hexagon);
  HONE_INITIALIZE(NVPTX);
  HONE_INITIALIZE(X86);
  LLVMInitializeAArch64AsmParser();
  LLVMInitializeHexagonAsmParser();
  LLVMInitializeX86AsmParser();
  llvm::initializeScalarOpts(*llvm::PassRegistry::getPassRegistry());
}

// Called before each unit, because lld resets LLVM's options whenever it links.
void set_options(const Target& target) {
  llvm::cl::ResetAllOptionOccurrences();
  // The families emit a tile's steps in the order that fits the registers. LLVM's schedulers would hoist an
  // unrolled reduction's loads and spill, and an out-of-order core needs no help from them.
  std::vector options{"hone", "-enable-misched=false", "-pre-RA-sched=source"};
  if (target.is_hexagon()) {
    // Hexagon keeps the schedulers, to fill its VLIW packets. LLVM's own lowering of partial vectors is off,
    // because it would access memory past the last 128-byte line that they occupy.
    options = {"hone", "-hexagon-vector-combine=false", "-hexagon-masked-vmem=false"};
    // These optimisations gain 1% at most, and take minutes on a large kernel.
    options.insert(options.end(), {"-window-sched=off", "-hexagon-bit=false", "-hexagon-loop-resched=false",
                                   "-hexagon-insert=false", "-rdf-opt=false", "-disable-hexagon-amodeopt"});
    // A packet that stores to an address and then loads it can read the old value under qemu.
    options.push_back("-slot1-store-slot0-load=false");
  }
  if (target.is_gpu()) options = {"hone", "-nvptx-short-ptr", "-nvptx-fma-level=0"};
  llvm::cl::ParseCommandLineOptions(static_cast<int>(options.size()), options.data());
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  if (target.is_hexagon() && !kCompilesForHexagon)
    throw bad_input(target.name +
                    " needs a hone that is built with LLVM 22, because LLVM 19 makes wrong code for it");
  const auto triple = triple_argument(target.triple);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) throw failure("LLVM cannot compile for " + target.name + ": " + error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  if (target.architecture == Architecture::x86_64) use_intel_syntax(options);
  // Use the oldest PTX version that has the GPU's instructions, so that older drivers can load it.
  const char* ptx = cuda_version_for(target) >= 11080 ? "+ptx78" : "+ptx74";
  const char* features = target.is_gpu() ? ptx : target.is_hexagon() ? "+hvxv66,+hvx-length128b" : "";
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, *features != '\0' ? target.cpu : "", features, options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

std::string_view runtime_for(const Unit& unit, const Target& target) {
  if (unit.runtime == Runtime::dsp_stub) return stub_runtime();
  if (unit.runtime == Runtime::gpu)
    return target.architecture == Architecture::x86_64 ? x86_cuda_runtime() : arm64_cuda_runtime();
  if (target.is_hexagon()) return hexagon_runtime();
  if (target.architecture == Architecture::x86_64) return x86_runtime();
  return target.is_android() ? android_runtime() : arm64_runtime();
}

std::unique_ptr<llvm::Module> start_module(const Unit& unit, const Target& target,
                                           llvm::LLVMContext& context) {
  if (unit.runtime == Runtime::none) return std::make_unique<llvm::Module>("", context);
  auto runtime = llvm::parseBitcodeFile({runtime_for(unit, target), "runtime"}, context);
  if (!runtime) throw failure("the embedded runtime is unreadable: " + llvm::toString(runtime.takeError()));
  return std::move(*runtime);
}

void add_global(llvm::Module& module, const std::string& name, llvm::Type* type,
                llvm::Constant* contents = nullptr) {
  auto* global = new llvm::GlobalVariable(module, type, true, llvm::GlobalValue::ExternalLinkage, contents);
  if (llvm::GlobalVariable* declared = module.getGlobalVariable(name)) {
    declared->replaceAllUsesWith(global);
    declared->eraseFromParent();
  }
  global->setName(name);
  global->setAlignment(llvm::Align(8));
  global->setDSOLocal(true);
}

// Reserves the weights' section, which takes no space in the object file. It is linked after all code and
// data, so those stay within reach of 32-bit offsets however large the weights are.
void add_weights(llvm::Module& module, int64_t bytes) {
  const char* flags = llvm::Triple(module.getTargetTriple()).isX86() ? "al" : "a";
  module.appendModuleInlineAsm(
      fmt::format(".pushsection {0}.empty,\"{1}\",@progbits\n"
                  ".section {0},\"{1}\",@nobits\n"
                  ".p2align 12\n{2}:\n.zero {3}\n.popsection",
                  kWeightsSection, flags, kWeights, bytes));
  add_global(module, kWeights, llvm::Type::getInt8Ty(module.getContext()));
}

llvm::Constant* constant_of(const Field& field, llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  if (const auto* whole = std::get_if<int64_t>(&field)) {
    return llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(context), *whole);
  }
  if (const auto* real = std::get_if<double>(&field)) {
    return llvm::ConstantFP::get(llvm::Type::getDoubleTy(context), *real);
  }
  const std::string& name = std::get<Symbol>(field).name;
  if (name.empty()) return llvm::ConstantPointerNull::get(llvm::PointerType::getUnqual(context));
  ensure(module.getNamedValue(name) != nullptr, "a table names only what is in its unit");
  return module.getNamedValue(name);
}

void add_data(const Unit& unit, llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  if (unit.weight_bytes) add_weights(module, *unit.weight_bytes);
  for (const auto& [name, text] : unit.texts) {
    llvm::Constant* bytes = llvm::ConstantDataArray::getString(context, text);
    add_global(module, name, bytes->getType(), bytes);
  }
  // Tables point at each other in any order, so all are declared first.
  for (const auto& table : unit.tables) add_global(module, table.first, llvm::Type::getInt8Ty(context));
  for (const auto& [name, fields] : unit.tables) {
    std::vector<llvm::Constant*> constants;
    for (const Field& field : fields) constants.push_back(constant_of(field, module));
    // The definition replaces the declaration, which the table's own fields may point at.
    llvm::Constant* contents = llvm::ConstantStruct::getAnon(context, constants);
    add_global(module, name, contents->getType(), contents);
  }
}

void hide_all_but_exports(const Unit& unit, llvm::Module& module) {
  for (llvm::GlobalValue& value : module.global_values()) {
    if (!value.isDeclaration() && !value.hasLocalLinkage())
      value.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  // An export's public name may already belong to an internal symbol, which is then renamed. So all exports
  // are looked up before any renaming.
  std::vector<llvm::GlobalValue*> exported;
  for (const auto& names : unit.exports) exported.push_back(module.getNamedValue(names.first));
  auto value = exported.begin();
  for (const auto& names : unit.exports) {
    ensure(*value != nullptr, "each export is in its unit");
    if (llvm::GlobalValue* holder = module.getNamedValue(names.second)) {
      if (holder->isDeclaration())
        throw bad_input(names.second + " is a function of the C library; use --name");
      holder->setName(names.second + ".hidden");
    }
    (*value)->setName(names.second);
    (*value)->setLinkage(llvm::GlobalValue::ExternalLinkage);
    (*value++)->setDSOLocal(true);
  }
}

}  // namespace

std::string compile_unit(const Unit& unit, const Target& target, Form form) {
  const InsideLlvm inside;
  static std::once_flag initialized;
  std::call_once(initialized, initialize_llvm);
  set_options(target);
  llvm::LLVMContext context;
  terminate_on_errors(context);
  context.setDiscardValueNames(form != Form::llvm_ir);
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(target);
  const std::unique_ptr<llvm::Module> module = start_module(unit, target, context);
  module->setModuleIdentifier("hone");
  module->setSourceFileName("hone");
  module->setTargetTriple(triple_argument(target.triple));
  module->setDataLayout(machine->createDataLayout());

  llvm::legacy::FunctionPassManager tidy(module.get());
  tidy.add(llvm::createSROAPass());
  tidy.add(llvm::createEarlyCSEPass());
  tidy.add(llvm::createDeadCodeEliminationPass());
  tidy.add(llvm::createLICMPass());
  tidy.doInitialization();
  for (const auto& [name, function] : unit.functions) {
    const Target& own = unit.targets.contains(name) ? unit.targets.at(name) : target;
    // The functions made for its Action::call statements follow it in the module.
    llvm::Function* first = translate_function(function, name, own, *module);
    for (llvm::Function& translated : llvm::make_range(first->getIterator(), module->end())) {
      if (translated.isDeclaration()) continue;
      std::string complaint;
      llvm::raw_string_ostream complaints(complaint);
      if (llvm::verifyFunction(translated, &complaints))
        throw failure("internal error: invalid code: " + complaint);
      tidy.run(translated);
    }
  }
  tidy.doFinalization();
  add_data(unit, *module);
  hide_all_but_exports(unit, *module);

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (form == Form::llvm_ir) {
    module->print(stream, nullptr);
  } else {
    llvm::legacy::PassManager emit;
    const auto kind =
        form == Form::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    ensure(!machine->addPassesToEmitFile(emit, stream, nullptr, kind), "LLVM can write the target's code");
    emit.run(*module);
  }
  return std::string(bytes);
}

}  // namespace codegen
}  // namespace hone
