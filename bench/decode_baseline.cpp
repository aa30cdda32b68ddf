// The baseline: decodes every instruction with LLVM's disassembler, and does nothing else.
//
// That is the first step of Comgr's rewriter, and so a lower bound on its time. It calls LLVM
// directly, so that none of restep's own decoding is counted against the baseline.
#include "formats/elf/code_object.h"
#include "support/input_file.h"

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

namespace {

using namespace restep;

Error decodeFile(const llvm::MCDisassembler &disassembler, StringRef path, uint64_t &count) {
  TRY_ASSIGN(InputFile file, InputFile::open(path));
  TRY_ASSIGN(object::CodeObject object, object::CodeObject::parse(file.bytes()));
  for (const object::Section &section : object.sections) {
    for (uint64_t at = 0, size = 0; section.isCode() && at < section.size; at += size, ++count) {
      llvm::MCInst instruction;
      if (!disassembler.getInstruction(instruction, size, section.bytes.drop_front(at),
                                       section.address + at, llvm::nulls()))
        size = 4;
    }
  }
  return Error::success();
}

} // namespace

int main(int argc, char **argv) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  llvm::Triple triple("amdgcn-amd-amdhsa");
  std::string why;
  const llvm::Target &target = *llvm::TargetRegistry::lookupTarget(triple, why);
  std::unique_ptr<llvm::MCRegisterInfo> registers(target.createMCRegInfo(triple));
  std::unique_ptr<llvm::MCAsmInfo> syntax(target.createMCAsmInfo(*registers, triple, {}));
  std::unique_ptr<llvm::MCSubtargetInfo> gpu(target.createMCSubtargetInfo(triple, "gfx1250", ""));
  llvm::MCContext context(triple, syntax.get(), registers.get(), gpu.get());
  std::unique_ptr<llvm::MCDisassembler> disassembler(target.createMCDisassembler(*gpu, context));

  uint64_t count = 0;
  for (const char *path : ArrayRef(argv, argc).drop_front()) {
    if (Error error = within(path, decodeFile(*disassembler, path, count))) {
      llvm::errs() << takeFailure(std::move(error)).message() << '\n';
      return 2;
    }
  }
  llvm::outs() << count << " instructions\n";
}
